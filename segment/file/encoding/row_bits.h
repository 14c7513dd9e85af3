/* row_bits.h: a set of rows as plain bits, 64 in a word with the first row lowest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t row_bits_word_count(size_t row_count)
{
    return (row_count + 63) / 64;
}

/* Unless told that the processor has an instruction for it, a compiler makes its own builtin a call. */
static inline uint32_t row_bits_in_word(uint64_t word)
{
    const uint64_t ones = UINT64_MAX / 0xFF;
    word -= word >> 1 & ones * 0x55;
    word = (word & ones * 0x33) + (word >> 2 & ones * 0x33);
    return (uint32_t)((((word + (word >> 4)) & ones * 0x0F) * ones) >> 56);
}

/* Sets all the words, to the rows that hold the id. */
void row_bits_find(const uint32_t *ids, size_t row_count, uint32_t id, uint64_t *words);

/* Whether all the rows [first, end) are in the set. There is one at least. */
bool row_bits_hold(const uint64_t *words, size_t first, size_t end);
size_t row_bits_count(const uint64_t *words, size_t word_count);
/* Replaces each of the rows by how many of the set come before it. */
void row_bits_rank(const uint64_t *words, size_t word_count, uint32_t *rows, size_t count);
/* The rows, ascending. The caller frees them. */
uint32_t *row_bits_list(const uint64_t *words, size_t word_count, size_t *count);

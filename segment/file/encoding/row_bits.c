#include "segment/file/encoding/row_bits.h"

#include "common/cpu.h"
#include "common/memory.h"

enum {
    LISTED_AT_ONCE = 4
};

#ifdef __x86_64__
#include <immintrin.h>

WITH_AVX2 static void find_with_avx2(const uint32_t *ids, size_t word_count, uint32_t id, uint64_t *words)
{
    __m256i wanted = _mm256_set1_epi32((int)id);
    for (size_t w = 0; w < word_count; w++) {
        uint64_t word = 0;
        for (size_t at = 0; at < 64; at += 8) {
            __m256i equal = _mm256_cmpeq_epi32(_mm256_loadu_si256((const void *)(ids + 64 * w + at)), wanted);
            word |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(equal)) << at;
        }
        words[w] = word;
    }
}
#endif

static void find_plainly(const uint32_t *ids, size_t row_count, uint32_t id, uint64_t *words)
{
    for (size_t first = 0; first < row_count; first += 64) {
        uint64_t word = 0;
        for (size_t at = 0, count = MIN_OF(row_count - first, 64); at < count; at++)
            word |= (uint64_t)(ids[first + at] == id) << at;
        words[first / 64] = word;
    }
}

void row_bits_find(const uint32_t *ids, size_t row_count, uint32_t id, uint64_t *words)
{
    size_t done_words = 0;
#ifdef __x86_64__
    if (cpu_has(CPU_AVX2)) {
        done_words = row_count / 64;
        find_with_avx2(ids, done_words, id, words);
    }
#endif
    find_plainly(ids + 64 * done_words, row_count - 64 * done_words, id, words + done_words);
}

bool row_bits_hold(const uint64_t *words, size_t first, size_t end)
{
    uint64_t wanted = UINT64_MAX << first % 64, missing = 0;
    size_t last = (end - 1) / 64;
    for (size_t w = first / 64; w < last; w++, wanted = UINT64_MAX)
        missing |= wanted & ~words[w];
    return (missing | (wanted & ~words[last] & UINT64_MAX >> (63 - (end - 1) % 64))) == 0;
}

/* Here and below, for the instruction that counts bits, which compilers use where they may. */
VECTORIZED(count_bits, (const uint64_t *words, size_t word_count, size_t *total), (words, word_count, total))
{
    size_t count = 0;
    for (size_t w = 0; w < word_count; w++)
        count += row_bits_in_word(words[w]);
    *total = count;
}

size_t row_bits_count(const uint64_t *words, size_t word_count)
{
    size_t count;
    count_bits(words, word_count, &count);
    return count;
}

VECTORIZED(rank_rows, (const uint64_t *words, size_t word_count, uint32_t *rows, size_t count),
           (words, word_count, rows, count))
{
    uint32_t *before = mem_resize(NULL, word_count, sizeof *before);
    for (uint32_t w = 0, total = 0; w < word_count; total += row_bits_in_word(words[w++]))
        before[w] = total;
    for (size_t i = 0; i < count; i++)
        rows[i] = before[rows[i] / 64] + row_bits_in_word(words[rows[i] / 64] & ~(UINT64_MAX << rows[i] % 64));
    mem_free(before);
}

void row_bits_rank(const uint64_t *words, size_t word_count, uint32_t *rows, size_t count)
{
    rank_rows(words, word_count, rows, count);
}

/* Where a word's bits end can't be predicted, so a few are listed at once and the next word overwrites the excess. */
VECTORIZED(list_bits, (const uint64_t *words, size_t word_count, uint32_t *rows), (words, word_count, rows))
{
    for (size_t w = 0; w < word_count; w++) {
        uint64_t word = words[w];
        uint32_t *next = rows;
        rows += row_bits_in_word(word);
        do {
#pragma GCC unroll 4
            for (size_t i = 0; i < LISTED_AT_ONCE; i++, word &= word - 1)
                *next++ = (uint32_t)(64 * w) + (uint32_t)__builtin_ctzll(word | UINT64_C(1) << 63);
        } while (word != 0);
    }
}

uint32_t *row_bits_list(const uint64_t *words, size_t word_count, size_t *count)
{
    *count = row_bits_count(words, word_count);
    uint32_t *rows = mem_resize(NULL, *count + LISTED_AT_ONCE, sizeof *rows);
    list_bits(words, word_count, rows);
    return rows;
}

/* murmur.h: Austin Appleby's MurmurHash3, in the two widths that Druid uses. */
#pragma once

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The x86 32-bit hash, with seed 0, of bytes that come in parts. Start with a zeroed one. */
struct murmur32 {
    uint32_t hash;
    uint32_t tail; /* the last size % 4 bytes */
    uint32_t size;
};

static inline uint32_t murmur32_scramble(uint32_t word)
{
    word *= 0xcc9e2d51;
    return (word << 15 | word >> 17) * 0x1b873593;
}

static inline uint32_t murmur32_step(uint32_t hash, uint32_t word)
{
    hash ^= murmur32_scramble(word);
    return (hash << 13 | hash >> 19) * 5 + 0xe6546b64;
}

/* Inline, as most parts are a few constant bytes. */
static inline __attribute__((always_inline)) void murmur32_add(struct murmur32 *state, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint32_t hash = state->hash, word;
    uint64_t tail = state->tail, rest = 0;
    unsigned tail_bits = state->size % 4 * 8, rest_bits = size % 4 * 8;
    for (size_t done = 0; done + sizeof word <= size; done += sizeof word) {
        memcpy(&word, at + done, sizeof word);
        tail |= (uint64_t)le32toh(word) << tail_bits;
        hash = murmur32_step(hash, (uint32_t)tail);
        tail >>= 32;
    }
    if (size >= sizeof word) { /* then one load that overlaps the last word gives the rest */
        memcpy(&word, at + size - sizeof word, sizeof word);
        rest = (uint64_t)le32toh(word) >> (32 - rest_bits);
    } else {
        for (size_t i = 0; i < size; i++)
            rest |= (uint64_t)at[i] << 8 * i;
    }
    tail |= rest << tail_bits;
    /* A mask, since a branch on the size could not be predicted. */
    uint32_t if_full = -(uint32_t)(tail_bits + rest_bits >= 32);
    hash ^= (hash ^ murmur32_step(hash, (uint32_t)tail)) & if_full;
    *state = (struct murmur32){hash, (uint32_t)(tail >> (32 & if_full)), state->size + (uint32_t)size};
}

static inline uint32_t murmur32_mix(uint32_t hash)
{
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

static inline uint32_t murmur32_finish(const struct murmur32 *state)
{
    return murmur32_mix(state->hash ^ murmur32_scramble(state->tail) ^ state->size);
}

struct murmur128 {
    uint64_t low;
    uint64_t high;
};

/* The x64 128-bit hash. */
struct murmur128 murmur128_hash(const void *bytes, size_t size, uint32_t seed);

/* The last step of the 128-bit hash: a one-to-one scramble in which every bit moves every other. */
static inline uint64_t murmur_mix(uint64_t value)
{
    value = (value ^ value >> 33) * UINT64_C(0xff51afd7ed558ccd);
    value = (value ^ value >> 33) * UINT64_C(0xc4ceb9fe1a85ec53);
    return value ^ value >> 33;
}

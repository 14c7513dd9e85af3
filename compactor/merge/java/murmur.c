#include "compactor/merge/java/murmur.h"

#include <endian.h>
#include <string.h>

static uint32_t rotate32(uint32_t value, int bits)
{
    return value << bits | value >> (32 - bits);
}

static uint64_t rotate64(uint64_t value, int bits)
{
    return value << bits | value >> (64 - bits);
}

static uint32_t scramble32(uint32_t word)
{
    return rotate32(word * 0xcc9e2d51, 15) * 0x1b873593;
}

static uint32_t step32(uint32_t hash, uint32_t word)
{
    return rotate32(hash ^ scramble32(word), 13) * 5 + 0xe6546b64;
}

void murmur32_add(struct murmur32 *state, const void *bytes, size_t size)
{
    const uint8_t *at = bytes, *end = at + size;
    uint32_t hash = state->hash;
    uint64_t tail = state->tail;
    unsigned tail_bits = state->size % 4 * 8;
    for (; end - at >= 4; at += 4) {
        uint32_t word;
        memcpy(&word, at, sizeof word);
        tail |= (uint64_t)le32toh(word) << tail_bits;
        hash = step32(hash, (uint32_t)tail);
        tail >>= 32;
    }
    for (; at < end; at++, tail_bits += 8)
        tail |= (uint64_t)*at << tail_bits;
    if (tail_bits >= 32) {
        hash = step32(hash, (uint32_t)tail);
        tail >>= 32;
    }
    *state = (struct murmur32){hash, (uint32_t)tail, state->size + (uint32_t)size};
}

uint32_t murmur32_finish(const struct murmur32 *state)
{
    uint32_t hash = state->hash ^ scramble32(state->tail) ^ state->size;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

struct murmur128 murmur128_hash(const void *bytes, size_t size, uint32_t seed)
{
    const uint64_t first = UINT64_C(0x87c37b91114253d5), second = UINT64_C(0x4cf5ad432745937f);
    uint64_t low = seed, high = seed;
    for (size_t at = 0; at < size; at += 16) {
        uint64_t words[2] = {0, 0};
        size_t count = size - at < sizeof words ? size - at : sizeof words;
        memcpy(words, (const uint8_t *)bytes + at, count);
        low ^= rotate64(le64toh(words[0]) * first, 31) * second;
        if (count == sizeof words)
            low = (rotate64(low, 27) + high) * 5 + 0x52dce729;
        high ^= rotate64(le64toh(words[1]) * second, 33) * first;
        if (count == sizeof words)
            high = (rotate64(high, 31) + low) * 5 + 0x38495ab5;
    }
    low = (low ^ size) + (high ^ size);
    high = murmur_mix((high ^ size) + low);
    low = murmur_mix(low) + high;
    return (struct murmur128){low, high + low};
}

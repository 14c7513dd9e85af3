/* murmur.h: Austin Appleby's MurmurHash3, in the two widths that Druid uses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The x86 32-bit hash, with seed 0, of bytes that come in parts. Start with a zeroed one. */
struct murmur32 {
    uint32_t hash;
    uint32_t tail; /* the last size % 4 bytes */
    uint32_t size;
};

void murmur32_add(struct murmur32 *state, const void *bytes, size_t size);
uint32_t murmur32_finish(const struct murmur32 *state);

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

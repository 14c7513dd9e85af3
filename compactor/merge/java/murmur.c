#include "compactor/merge/java/murmur.h"

static uint64_t rotate64(uint64_t value, int bits)
{
    return value << bits | value >> (64 - bits);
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

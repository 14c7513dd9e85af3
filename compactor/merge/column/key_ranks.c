#include "compactor/merge/column/key_ranks.h"

#include "common/cpu.h"
#include "common/memory.h"

static void find_ranks(const uint64_t *keys, size_t count, uint8_t *ranks)
{
    for (size_t i = 0; i < count; i++) {
        size_t rank = 0;
        for (size_t other = 0; other < i; other++)
            rank += keys[other] <= keys[i];
        for (size_t other = i + 1; other < count; other++)
            rank += keys[other] < keys[i];
        ranks[i] = (uint8_t)rank;
    }
}

#ifdef __x86_64__
#include <immintrin.h>

enum {
    LANES = 8,
    VECTORS = KEY_RANKS_MAX / LANES,
};

/* Equal keys take the first free place from their common rank on. */
static inline uint8_t take_place(uint32_t *taken, unsigned lesser_count)
{
    uint32_t free_places = ~*taken & UINT32_MAX << lesser_count;
    *taken |= free_places & -free_places;
    return (uint8_t)__builtin_ctz(free_places);
}

/* AVX2 compares only signed numbers, so the top bits are flipped. */
WITH_AVX2 static inline __m256i load_signed(const uint64_t *keys, size_t first, size_t count)
{
    __m256i used =
        _mm256_cmpgt_epi64(_mm256_set1_epi64x((long long)count - (long long)first), _mm256_setr_epi64x(0, 1, 2, 3));
    return _mm256_maskload_epi64((const void *)(keys + MIN_OF(first, count)), used) ^ _mm256_set1_epi64x(INT64_MIN);
}

WITH_AVX2 static void find_ranks_with_avx2(const uint64_t *keys, size_t count, uint8_t *ranks)
{
    __m256i lesser_counts[KEY_RANKS_MAX / 4];
    for (size_t first = 0; first < count; first += LANES) {
        __m256i low = load_signed(keys, first, count), high = load_signed(keys, first + 4, count);
        __m256i below_low = _mm256_setzero_si256(), below_high = below_low;
        for (size_t other = 0; other < count; other++) {
            __m256i key = _mm256_set1_epi64x((long long)keys[other]) ^ _mm256_set1_epi64x(INT64_MIN);
            below_low = _mm256_sub_epi64(below_low, _mm256_cmpgt_epi64(low, key));
            below_high = _mm256_sub_epi64(below_high, _mm256_cmpgt_epi64(high, key));
        }
        lesser_counts[first / 4] = below_low;
        lesser_counts[first / 4 + 1] = below_high;
    }
    for (uint32_t i = 0, taken = 0; i < count; i++)
        ranks[i] = take_place(&taken, (unsigned)lesser_counts[i / 4][i % 4]);
}

WITH_AVX512 static void find_ranks_with_avx512(const uint64_t *keys, size_t count, uint8_t *ranks)
{
    uint32_t used = _bzhi_u32(UINT32_MAX, (unsigned)count);
    __m512i all[VECTORS];
#pragma GCC unroll 4
    for (size_t v = 0; v < VECTORS; v++)
        all[v] = _mm512_maskz_loadu_epi64((__mmask8)(used >> LANES * v), keys + MIN_OF(LANES * v, count));
    for (uint32_t i = 0, taken = 0; i < count; i++) {
        __m512i key = _mm512_set1_epi64((long long)keys[i]);
        uint32_t less = 0;
#pragma GCC unroll 4
        for (size_t v = 0; v < VECTORS; v++)
            less |= (uint32_t)_mm512_cmplt_epu64_mask(all[v], key) << LANES * v;
        ranks[i] = take_place(&taken, (unsigned)__builtin_popcount(less & used));
    }
}
#endif

void key_ranks_find(const uint64_t *keys, size_t count, uint8_t *ranks)
{
    CPU_CHOOSE(find_ranks)(keys, count, ranks);
}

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
        /* Equal keys take the first free place from their common rank on. */
        uint32_t free_places = ~taken & UINT32_MAX << __builtin_popcount(less & used);
        ranks[i] = (uint8_t)__builtin_ctz(free_places);
        taken |= free_places & -free_places;
    }
}
#endif

void key_ranks_find(const uint64_t *keys, size_t count, uint8_t *ranks)
{
    CPU_CHOOSE(find_ranks)(keys, count, ranks);
}

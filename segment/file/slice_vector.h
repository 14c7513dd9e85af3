/* slice_vector.h: the bytes of a slice in vectors, for functions WITH_AVX512 or WITH_AVX2. */
#pragma once

#include "common/cpu.h"
#include "common/mapping.h"
#include "segment/file/bytes.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Those from `at` on, which is within the slice or 0, and then zeros. No byte past its end is touched. */
WITH_AVX512 static inline __m512i slice_load_vector(struct slice slice, size_t at)
{
    size_t count = slice.size - at < sizeof(__m512i) ? slice.size - at : sizeof(__m512i);
    return _mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, (unsigned)count), at == 0 ? slice.data : slice.data + at);
}

struct vector_pair {
    __m256i low, high;
};

/* C allows no load that passes an object's end, which the processor does within a page. */
WITH_AVX2 static inline __m256i load_within_page(const uint8_t *at)
{
    __m256i bytes;
    __asm__("vmovdqu %1, %0" : "=x"(bytes) : "m"(*(const uint8_t(*)[sizeof bytes])at));
    return bytes;
}

/* The same 64 bytes. AVX2 can't mask single bytes of a load, so what follows the slice is loaded too, and cleared. */
WITH_AVX2 static inline struct vector_pair slice_load_pair(struct slice slice, size_t at)
{
    static const uint64_t masks[16] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX,
                                       UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    size_t count = MIN_OF(slice.size - at, sizeof(struct vector_pair));
    if (__builtin_expect(count == 0 || ((uintptr_t)slice.data + at) % LEAST_PAGE_BYTES >
                                           LEAST_PAGE_BYTES - sizeof(struct vector_pair),
                         false)) {
        struct vector_pair copy = {0};
        if (count > 0)
            memcpy(&copy, slice.data + at, count);
        return copy;
    }
    const uint8_t *bytes = slice.data + at, *mask = (const uint8_t *)masks + sizeof(struct vector_pair) - count;
    return (struct vector_pair){load_within_page(bytes) & _mm256_loadu_si256((const void *)mask),
                                load_within_page(bytes + sizeof(__m256i)) &
                                    _mm256_loadu_si256((const void *)(mask + sizeof(__m256i)))};
}

/* The top bit of each byte. */
WITH_AVX2 static inline uint64_t mask_of_pair(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}
#endif

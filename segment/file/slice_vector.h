/* slice_vector.h: the bytes of a slice in vectors, for functions WITH_AVX512 or WITH_AVX2. */
#pragma once

#include "common/cpu.h"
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

/* `tail` takes the place of the first word that is not loaded. */
WITH_AVX2 static inline __m256i load_words_and_tail(const uint8_t *words, int count, uint64_t tail)
{
    __m256i places = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), end = _mm256_set1_epi32(count);
    return _mm256_maskload_epi32((const void *)words, _mm256_cmpgt_epi32(end, places)) |
           (_mm256_set1_epi32((int)tail) & _mm256_cmpeq_epi32(end, places));
}

/* The same 64 bytes. AVX2 masks only words of four, so the rest comes from a load that ends with the last byte. */
WITH_AVX2 static inline struct vector_pair slice_load_pair(struct slice slice, size_t at)
{
    if (slice.size < 4) {
        int word = 0;
        for (size_t i = 0; i < slice.size; i++)
            word |= slice.data[i] << 8 * i;
        return (struct vector_pair){_mm256_setr_epi32(word, 0, 0, 0, 0, 0, 0, 0), _mm256_setzero_si256()};
    }
    const uint8_t *bytes = slice.data + at;
    size_t count = MIN_OF(slice.size - at, sizeof(struct vector_pair));
    uint64_t tail = load_le(bytes + count - 4, 4) >> (32 - count % 4 * 8);
    return (struct vector_pair){load_words_and_tail(bytes, (int)count / 4, tail),
                                load_words_and_tail(bytes + MIN_OF(count, sizeof(__m256i)), (int)count / 4 - 8, tail)};
}

/* The top bit of each byte. */
WITH_AVX2 static inline uint64_t mask_of_pair(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}
#endif

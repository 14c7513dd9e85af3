/* slice_vector.h: the bytes of a slice in a vector, for functions WITH_AVX512. */
#pragma once

#include "common/cpu.h"
#include "segment/file/slice.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Those from `at` on, which is within the slice or 0, and then zeros. No byte past its end is touched. */
WITH_AVX512 static inline __m512i slice_load_vector(struct slice slice, size_t at)
{
    size_t count = slice.size - at < sizeof(__m512i) ? slice.size - at : sizeof(__m512i);
    return _mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, (unsigned)count), at == 0 ? slice.data : slice.data + at);
}
#endif

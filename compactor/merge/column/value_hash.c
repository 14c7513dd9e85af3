/* Bytes are hashed as in UMAC's NH: each word is changed by a key for its place, its halves are multiplied, and the
 * products are added. No word waits for another, so a vector takes eight at once, and most strings need no loop. */
#include "compactor/merge/column/value_hash.h"

#include "common/cpu.h"
#include "common/memory.h"
#include "segment/file/bytes.h"
#include "segment/file/slice_sweep.h"
#include "segment/file/slice_vector.h"

#define KEY_STEP UINT64_C(0x9E3779B97F4A7C15) /* from one round of the keys to the next */

enum {
    PREFETCH_VALUES = 32
};

/* The fractions of the cube roots of the first primes. */
static const uint64_t keys[] = {
    UINT64_C(0x428A2F98D728AE22), UINT64_C(0x7137449123EF65CD), UINT64_C(0xB5C0FBCFEC4D3B2F),
    UINT64_C(0xE9B5DBA58189DBBC), UINT64_C(0x3956C25BF348B538), UINT64_C(0x59F111F1B605D019),
    UINT64_C(0x923F82A4AF194F9B), UINT64_C(0xAB1C5ED5DA6D8118),
};

/* The word itself is added too, or a half that its key makes 0 would hide the other. */
static inline uint64_t weigh_word(uint64_t word, size_t place)
{
    uint64_t keyed = word ^ (keys[place % COUNT_OF(keys)] + place / COUNT_OF(keys) * KEY_STEP);
    return (keyed & UINT32_MAX) * (keyed >> 32) + word;
}

static inline uint64_t finish(struct slice value, uint64_t sum, uint64_t seed)
{
    return value.data == NULL ? HASH_OF_NULL : murmur_mix((sum ^ seed) + (value.size + 1) * KEY_STEP);
}

/* The one to seven bytes after the last whole word. Overlapping loads spare a loop whose end can't be predicted. */
static inline uint64_t load_rest(struct slice value)
{
    const uint8_t *at = value.data;
    size_t size = value.size;
    if (size >= 8)
        return load_le(at + size - 8, 8) >> (64 - size % 8 * 8);
    if (size >= 4)
        return load_le(at, 4) | load_le(at + size - 4, 4) << 8 * (size - 4);
    return at[0] | (uint64_t)at[size / 2] << 8 * (size / 2) | (uint64_t)at[size - 1] << 8 * (size - 1);
}

static void hash_each(const struct slice *values, size_t count, uint64_t seed, uint64_t *hashes)
{
    for (const struct slice *value = values; value < values + count; value++) {
        uint64_t sum = value->size % 8 != 0 ? weigh_word(load_rest(*value), value->size / 8) : 0;
        for (size_t place = 0; place < value->size / 8; place++)
            sum += weigh_word(load_le(value->data + 8 * place, 8), place);
        *hashes++ = finish(*value, sum, seed);
    }
}

#ifdef __x86_64__
/* Without `always_inline`, gcc takes it for a function with no effect and drops the call. */
static inline __attribute__((always_inline)) void prefetch_later(const struct slice *value, const struct slice *end)
{
    if (end - value > PREFETCH_VALUES && value[PREFETCH_VALUES].size > 0) {
        __builtin_prefetch(value[PREFETCH_VALUES].data);
        __builtin_prefetch(value[PREFETCH_VALUES].data + value[PREFETCH_VALUES].size - 1);
    }
}

/* The library's own reduction ends in a signed addition, which may overflow. */
WITH_AVX2 static inline uint64_t sum_lanes(__m256i four)
{
    __m128i two = _mm_add_epi64(_mm256_castsi256_si128(four), _mm256_extracti128_si256(four, 1));
    return (uint64_t)_mm_cvtsi128_si64(_mm_add_epi64(two, _mm_srli_si128(two, 8)));
}

/* Only those that begin within `size` bytes. */
WITH_AVX2 static inline __m256i weigh_words(__m256i words, __m256i round_keys, long long size)
{
    __m256i keyed =
        (words ^ round_keys) & _mm256_cmpgt_epi64(_mm256_set1_epi64x(size), _mm256_setr_epi64x(0, 8, 16, 24));
    return _mm256_add_epi64(_mm256_mul_epu32(keyed, _mm256_srli_epi64(keyed, 32)), words);
}

WITH_AVX2 static void hash_each_with_avx2(const struct slice *values, size_t count, uint64_t seed, uint64_t *hashes)
{
    const __m256i step = _mm256_set1_epi64x((long long)KEY_STEP);
    for (const struct slice *value = values; value < values + count; value++) {
        prefetch_later(value, values + count);
        __m256i low_keys = _mm256_loadu_si256((const void *)keys),
                high_keys = _mm256_loadu_si256((const void *)(keys + 4));
        __m256i sums = _mm256_setzero_si256();
        size_t at = 0;
        do {
            struct vector_pair words = slice_load_pair(*value, at);
            long long size = (long long)(value->size - at);
            sums = _mm256_add_epi64(sums, weigh_words(words.low, low_keys, size));
            sums = _mm256_add_epi64(sums, weigh_words(words.high, high_keys, size - (long long)sizeof sums));
            low_keys = _mm256_add_epi64(low_keys, step);
            high_keys = _mm256_add_epi64(high_keys, step);
            at += sizeof keys;
        } while (at < value->size);
        *hashes++ = finish(*value, sum_lanes(sums), seed);
    }
}

WITH_AVX512 static void hash_each_with_avx512(const struct slice *values, size_t count, uint64_t seed, uint64_t *hashes)
{
    for (const struct slice *value = values; value < values + count; value++) {
        prefetch_later(value, values + count);
        __m512i round_keys = _mm512_loadu_si512(keys), sums = _mm512_setzero_si512();
        size_t at = 0;
        do {
            __m512i words = slice_load_vector(*value, at), keyed = _mm512_xor_si512(words, round_keys);
            __mmask8 used = (__mmask8)_bzhi_u32(UINT8_MAX, (unsigned)(MIN_OF(value->size - at, sizeof keys) + 7) / 8);
            __m512i products = _mm512_maskz_mul_epu32(used, keyed, _mm512_srli_epi64(keyed, 32));
            sums = _mm512_add_epi64(sums, _mm512_add_epi64(products, words));
            round_keys = _mm512_add_epi64(round_keys, _mm512_set1_epi64((long long)KEY_STEP));
            at += sizeof keys;
        } while (at < value->size);
        __m256i four = _mm256_add_epi64(_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64(sums, 1));
        *hashes++ = finish(*value, sum_lanes(four), seed);
    }
}
#endif

void hash_slices(const struct slice *values, size_t count, uint64_t seed, uint64_t *hashes)
{
    for (size_t first = 0, step; first < count; first += step) {
        step = slice_sweep_step(values + first, count - first);
        CPU_CHOOSE(hash_each)(values + first, step, seed, hashes + first);
    }
}

uint64_t hash_of_slice(struct slice value, uint64_t seed)
{
    uint64_t hash;
    hash_slices(&value, 1, seed, &hash);
    return hash;
}

VECTORIZED(add_numbers,
           (enum column_type type, const union number *numbers, const uint8_t *nulls, size_t count, uint64_t seed,
            uint64_t *sums),
           (type, numbers, nulls, count, seed, sums))
{
    const uint64_t *bits = &numbers->bits; /* gcc makes no vectors of unions */
    if (nulls == NULL) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            sums[i] += hash_of_number(type, (union number){.bits = bits[i]}, seed);
        return;
    }
    _Static_assert(HASH_OF_NULL == 0, "a mask makes it");
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        sums[i] += hash_of_number(type, (union number){.bits = bits[i]}, seed) & -(uint64_t)(nulls[i] == 0);
}

void hash_add_numbers(enum column_type type, const union number *numbers, const uint8_t *nulls, size_t count,
                      uint64_t seed, uint64_t *sums)
{
    add_numbers(type, numbers, nulls, count, seed, sums);
}

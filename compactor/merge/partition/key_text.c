#include "compactor/merge/partition/key_text.h"

#include "common/cpu.h"
#include "common/memory.h"
#include "common/text.h"
#include "compactor/merge/java/murmur.h"
#include "segment/file/bytes.h"
#include "segment/file/slice_sweep.h"
#include "segment/file/slice_vector.h"

#define OPENING "[[\""
#define CLOSING "\"]]"

enum {
    AFFIX_BYTES = sizeof OPENING - 1,
    LANES = 16, /* words of 32 bits in the widest vector */
};

/* Adds an escape for the character that starts `text`, and returns its length. */
static size_t add_escape(struct buffer *out, struct slice text)
{
    static const char plain[] = "\"\\\b\t\n\f\r", letters[] = "\"\\btnfr";
    const uint8_t *at = text.data;
    const char *known = memchr(plain, at[0], sizeof plain - 1);
    if (known != NULL) {
        buffer_add(out, (char[]){'\\', letters[known - plain]}, 2);
    } else if (at[0] < 0x20) {
        buffer_printf(out, "\\u%04X", at[0]);
    } else if (text_utf8_length((const char *)at, text.size) == 4) {
        unsigned point = (at[0] & 0x07u) << 18 | (at[1] & 0x3Fu) << 12 | (at[2] & 0x3Fu) << 6 | (at[3] & 0x3Fu);
        buffer_printf(out, "\\u%04X\\u%04X", 0xD800 + ((point - 0x10000) >> 10), 0xDC00 + (point & 0x3FF));
        return 4;
    } else {
        buffer_add(out, at, 1);
    }
    return 1;
}

/* Each byte of the word is tested at once: for being below 0x20, from 0xF0 on, a quote or a backslash. */
static bool may_need_escape(uint64_t word)
{
    const uint64_t ones = UINT64_MAX / 0xFF;
    uint64_t quotes = word ^ ones * '"', backslashes = word ^ ones * '\\';
    uint64_t found = ((word - ones * 0x20) & ~word) | ((~word - ones * 0x10) & word) | ((quotes - ones) & ~quotes) |
                     ((backslashes - ones) & ~backslashes);
    return (found & ones * 0x80) != 0;
}

/* False may also mean that it is too short to tell quickly. */
static bool needs_no_escape(struct slice text)
{
    if (text.size < 8)
        return false;
    bool may_need = may_need_escape(load_le(text.data + text.size - 8, 8));
    for (size_t at = 0; at + 8 < text.size; at += 8)
        may_need |= may_need_escape(load_le(text.data + at, 8));
    return !may_need;
}

void key_text_add_string(struct buffer *out, struct slice text)
{
    if (text.data == NULL) {
        buffer_add_text(out, "null");
        return;
    }
    put_u8(out, '"');
    for (size_t at = 0; at < text.size;) {
        size_t end = at == 0 && needs_no_escape(text) ? text.size : at;
        while (end < text.size && text.data[end] >= 0x20 && text.data[end] < 0xF0 && text.data[end] != '"' &&
               text.data[end] != '\\')
            end++;
        put_slice(out, (struct slice){text.data + at, end - at});
        at = end < text.size ? end + add_escape(out, (struct slice){text.data + end, text.size - end}) : end;
    }
    put_u8(out, '"');
}

/* `text` is scratch space. */
static uint32_t hash_key(struct slice value, struct buffer *text)
{
    struct murmur32 key = {0};
    if (needs_no_escape(value)) {
        murmur32_add(&key, OPENING, AFFIX_BYTES);
        murmur32_add(&key, value.data, value.size);
        murmur32_add(&key, CLOSING, AFFIX_BYTES);
        return murmur32_finish(&key);
    }
    buffer_set_size(text, 0);
    put_slice(text, slice_of_text("[["));
    if (value.data != NULL)
        key_text_add_string(text, value);
    put_slice(text, slice_of_text("]]"));
    murmur32_add(&key, text->data, text->size);
    return murmur32_finish(&key);
}

static void hash_keys(const struct slice *values, size_t count, uint32_t *hashes, struct buffer *text)
{
    for (size_t i = 0; i < count; i++)
        hashes[i] = hash_key(values[i], text);
}

#ifdef __x86_64__
union key_words {
    __m512i vectors[LANES];
    uint32_t words[LANES][LANES]; /* by place, and then by key */
};

/* A hash is a chain of steps that each wait for the last, so those of sixteen keys go side by side in vectors. `others`
 * has a bit for each value whose key is not among them. */
static inline __attribute__((always_inline)) void hash_side_by_side(const struct slice *values,
                                                                    const union key_words *keys, uint32_t others,
                                                                    uint32_t *hashes, struct buffer *text)
{
    uint32_t sizes[LANES], running[LANES] = {0}, longest = 0;
    for (size_t lane = 0; lane < LANES; lane++) {
        sizes[lane] = (uint32_t)values[lane].size + 2 * AFFIX_BYTES;
        longest = MAX_OF(longest, sizes[lane]);
    }
    for (uint32_t w = 0, end = MIN_OF(longest / 4 + 1, LANES); w < end; w++) {
#pragma omp simd simdlen(16)
        for (size_t lane = 0; lane < LANES; lane++) {
            uint32_t word = keys->words[w][lane], stepped = murmur32_step(running[lane], word);
            running[lane] = w < sizes[lane] / 4 ? stepped : running[lane] ^ murmur32_scramble(word);
        }
    }
#pragma omp simd simdlen(16)
    for (size_t lane = 0; lane < LANES; lane++)
        hashes[lane] = murmur32_mix(running[lane] ^ sizes[lane]);
    for (; others != 0; others &= others - 1)
        hashes[__builtin_ctz(others)] = hash_key(values[__builtin_ctz(others)], text);
}

/* Sets `key` to the value between its affixes, and zeros. False if that is not its key, or does not fit. */
WITH_AVX512 static inline bool make_key(struct slice value, __m512i *key)
{
    __m512i bytes = slice_load_vector(value, 0);
    uint64_t special = _mm512_cmplt_epu8_mask(bytes, _mm512_set1_epi8(0x20)) |
                       _mm512_cmpge_epu8_mask(bytes, _mm512_set1_epi8((char)0xF0)) |
                       _mm512_cmpeq_epu8_mask(bytes, _mm512_set1_epi8('"')) |
                       _mm512_cmpeq_epu8_mask(bytes, _mm512_set1_epi8('\\'));
    unsigned size = (unsigned)MIN_OF(value.size, sizeof bytes - 2 * (size_t)AFFIX_BYTES);
    bytes = _mm512_mask_set1_epi8(bytes, UINT64_C(1) << size, CLOSING[0]);
    bytes = _mm512_mask_set1_epi8(bytes, UINT64_C(6) << size, CLOSING[1]);
    /* Each word takes the last three bytes of the one before it. */
    __m512i opening = _mm512_set1_epi32((int)load_le((const uint8_t *)" " OPENING, 4));
    *key = _mm512_or_si512(_mm512_slli_epi32(bytes, 8 * AFFIX_BYTES),
                           _mm512_srli_epi32(_mm512_alignr_epi32(bytes, opening, LANES - 1), 8));
    return (value.data != NULL) & (size == value.size) & (_bzhi_u64(special, size) == 0);
}

/* Four perfect shuffles. Afterwards each vector has one word of every key. */
WITH_AVX512 static inline void transpose(__m512i *keys)
{
    __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(LANES / 2));
    for (size_t step = 1; step < LANES; step *= 2) {
        __m512i before[LANES];
        memcpy(before, keys, sizeof before);
#pragma GCC unroll 8
        for (size_t i = 0; i < LANES / 2; i++) {
            keys[2 * i] = _mm512_permutex2var_epi32(before[i], low, before[i + LANES / 2]);
            keys[2 * i + 1] = _mm512_permutex2var_epi32(before[i], high, before[i + LANES / 2]);
        }
    }
}

WITH_AVX512 static void hash_keys_with_avx512(const struct slice *values, size_t count, uint32_t *hashes,
                                              struct buffer *text)
{
    for (; count >= LANES; values += LANES, hashes += LANES, count -= LANES) {
        union key_words keys;
        uint32_t others = 0;
        for (unsigned lane = 0; lane < LANES; lane++)
            others |= (uint32_t)!make_key(values[lane], &keys.vectors[lane]) << lane;
        transpose(keys.vectors);
        hash_side_by_side(values, &keys, others, hashes, text);
    }
    hash_keys(values, count, hashes, text);
}

/* Adding 16 puts the bytes from 0xF0 on next to those below 0x20. */
WITH_AVX2 static inline __m256i find_special(__m256i bytes)
{
    __m256i shifted = _mm256_add_epi8(bytes, _mm256_set1_epi8(0x10));
    return _mm256_cmpeq_epi8(_mm256_min_epu8(shifted, _mm256_set1_epi8(0x2F)), shifted) |
           _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"')) | _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\'));
}

/* As make_key(), but it overwrites the word after the key too. */
WITH_AVX2 static inline bool store_key(struct slice value, uint8_t *key)
{
    struct vector_pair bytes = slice_load_pair(value, 0);
    uint64_t special = mask_of_pair(find_special(bytes.low), find_special(bytes.high));
    size_t size = MIN_OF(value.size, sizeof bytes - 2 * (size_t)AFFIX_BYTES);
    memcpy(key, OPENING, sizeof OPENING);
    _mm256_storeu_si256((void *)(key + AFFIX_BYTES), bytes.low);
    _mm256_storeu_si256((void *)(key + AFFIX_BYTES + sizeof bytes.low), bytes.high);
    memcpy(key + AFFIX_BYTES + size, CLOSING, sizeof CLOSING);
    return (value.data != NULL) & (size == value.size) & ((special & ((UINT64_C(1) << size) - 1)) == 0);
}

/* Four words of eight keys, from `first` on: each half of a vector is one 4 by 4 matrix. */
WITH_AVX2 static inline void transpose_words(uint32_t (*keys)[LANES + 1], size_t lane, size_t first,
                                             union key_words *out)
{
    __m256i rows[4], pairs[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        rows[i] = _mm256_loadu2_m128i((const void *)&keys[lane + i + 4][first], (const void *)&keys[lane + i][first]);
#pragma GCC unroll 2
    for (size_t i = 0; i < 4; i += 2) {
        pairs[i] = _mm256_unpacklo_epi32(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_epi32(rows[i], rows[i + 1]);
    }
#pragma GCC unroll 2
    for (size_t i = 0; i < 2; i++) {
        _mm256_storeu_si256((void *)&out->words[first + 2 * i][lane], _mm256_unpacklo_epi64(pairs[i], pairs[i + 2]));
        _mm256_storeu_si256((void *)&out->words[first + 2 * i + 1][lane],
                            _mm256_unpackhi_epi64(pairs[i], pairs[i + 2]));
    }
}

WITH_AVX2 static void hash_keys_with_avx2(const struct slice *values, size_t count, uint32_t *hashes,
                                          struct buffer *text)
{
    for (; count >= LANES; values += LANES, hashes += LANES, count -= LANES) {
        uint32_t stored[LANES][LANES + 1], others = 0;
        for (unsigned lane = 0; lane < LANES; lane++)
            others |= (uint32_t)!store_key(values[lane], (uint8_t *)stored[lane]) << lane;
        union key_words keys;
        for (size_t lane = 0; lane < LANES; lane += 8)
            for (size_t first = 0; first < LANES; first += 4)
                transpose_words(stored, lane, first, &keys);
        hash_side_by_side(values, &keys, others, hashes, text);
    }
    hash_keys(values, count, hashes, text);
}
#endif

void key_text_hash_strings(const struct slice *values, size_t count, uint32_t *hashes)
{
    struct buffer text = {0};
    for (size_t first = 0, step; first < count; first += step) {
        step = slice_sweep_step(values + first, count - first);
        CPU_CHOOSE(hash_keys)(values + first, step, hashes + first, &text);
    }
    buffer_free(&text);
}

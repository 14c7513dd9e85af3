#include "segment/file/encoding/string_dictionary.h"

#include "common/cpu.h"
#include "segment/file/limit.h"
#include "segment/file/slice_sweep.h"
#include "segment/file/slice_vector.h"

enum {
    ENCODING_FOLLOWS = 0x7F, /* in place of a list's version */
    ENCODING_PLAIN = 0,
    ENCODING_FRONT_CODED = 1,
    USUAL_EXPANSION = 3, /* of front-coded text */
    PREFETCH_VALUES = 48,
};

static bool parse_encoding(struct cursor *in, uint8_t *encoding, struct error *err)
{
    uint8_t first;
    *encoding = ENCODING_PLAIN;
    return cursor_peek(in, &first, err) &&
           (first != ENCODING_FOLLOWS || (cursor_u8(in, &first, err) && cursor_u8(in, encoding, err)));
}

bool string_list_parse(struct cursor *in, const struct parse_context *context, struct string_dictionary *stored,
                       struct error *err)
{
    *stored = (struct string_dictionary){0};
    uint8_t encoding;
    if (!parse_encoding(in, &encoding, err))
        return false;
    if (encoding == ENCODING_PLAIN) {
        if (!indexed_parse(in, context, &stored->plain, err))
            return false;
        stored->count = (uint32_t)stored->plain.count;
    } else if (encoding == ENCODING_FRONT_CODED) {
        if (!front_coded_parse(in, &stored->coded, err))
            return false;
        stored->is_front_coded = true;
        stored->count = (uint32_t)stored->coded.text_count + stored->coded.has_null;
        stored->heap_bytes = USUAL_EXPANSION * (int64_t)cursor_left(&stored->coded.body);
    } else {
        return error_set(err, ERROR_UNSUPPORTED, "its dictionary has the unknown encoding %u", encoding);
    }
    stored->heap_bytes += (int64_t)(stored->count * sizeof(struct slice));
    return true;
}

bool string_dictionary_parse(struct cursor *in, const struct parse_context *context, struct string_dictionary *stored,
                             struct error *err)
{
    return string_list_parse(in, context, stored, err) &&
           (stored->count > 0 || cursor_fail(in, err, "the dictionary is empty"));
}

static bool read_values(const struct string_dictionary *stored, size_t max_bytes, struct dictionary *dictionary,
                        struct error *err)
{
    if (!limit_take(&max_bytes, stored->count, sizeof *dictionary->values, err))
        return false;
    dictionary->count = stored->count;
    dictionary->values = mem_resize(NULL, stored->count, sizeof *dictionary->values);
    return stored->is_front_coded ? front_coded_read(&stored->coded, max_bytes, dictionary, err)
                                  : indexed_get_range(&stored->plain, 0, stored->count, dictionary->values, err);
}

/* The order's check is the first look at a mapped file's values, and the processor's own prefetcher stops at each page.
 */
static inline void prefetch_value(const struct dictionary *dictionary, uint32_t id)
{
    if (id + PREFETCH_VALUES < dictionary->count)
        __builtin_prefetch(dictionary->values[id + PREFETCH_VALUES].data);
}

/* The first id whose value is not above the one before, or else the count. */
static uint32_t find_disorder(const struct dictionary *dictionary)
{
    uint32_t id = 1;
    for (; id < dictionary->count && slice_compare(dictionary->values[id - 1], dictionary->values[id]) < 0; id++)
        prefetch_value(dictionary, id);
    return id;
}

#ifdef __x86_64__
/* Most pairs differ within a vector, and in a byte that is its own rank. Those need no branch on their sizes. */
WITH_AVX512 static uint32_t find_disorder_with_avx512(const struct dictionary *dictionary)
{
    const struct slice *values = dictionary->values;
    __m512i before = slice_load_vector(values[0], 0);
    uint32_t id = 1;
    for (; id < dictionary->count; id++) {
        prefetch_value(dictionary, id);
        __m512i value = slice_load_vector(values[id], 0);
        uint64_t differ = _mm512_cmpneq_epu8_mask(before, value);
        uint64_t rise = _mm512_mask_cmplt_epu8_mask(_mm512_cmplt_epu8_mask(before, value), value,
                                                    _mm512_set1_epi8((char)SLICE_FIRST_RANKED_BYTE));
        if ((differ & -differ & rise) == 0 && slice_compare(values[id - 1], values[id]) >= 0)
            break;
        before = value;
    }
    return id;
}

WITH_AVX2 static inline __m256i find_equal_bytes(const uint8_t *a, const uint8_t *b)
{
    return _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)a), _mm256_loadu_si256((const void *)b));
}

/* False may also mean that two vectors can't tell. That many bytes are read, however short the values are. */
WITH_AVX2 static inline bool surely_rises(struct slice a, struct slice b)
{
    uint64_t equal = mask_of_pair(find_equal_bytes(a.data, b.data),
                                  find_equal_bytes(a.data + sizeof(__m256i), b.data + sizeof(__m256i)));
    size_t at = (size_t)__builtin_ctzll(~equal | UINT64_C(1) << 63);
    at = MIN_OF(at, MIN_OF(a.size, b.size));
    unsigned left = (a.data[at] + 1U) & -(unsigned)(at < a.size), right = (b.data[at] + 1U) & -(unsigned)(at < b.size);
    return (left < right) & (right <= SLICE_FIRST_RANKED_BYTE);
}

/* AVX2 can't mask single bytes of a load, so this reads on into the following values. All must lie in one block. */
WITH_AVX2 static uint32_t find_disorder_with_avx2(const struct dictionary *dictionary)
{
    const struct slice *values = dictionary->values;
    uintptr_t last = (uintptr_t)values[dictionary->count - 1].data + values[dictionary->count - 1].size;
    last -= MIN_OF(last, sizeof(struct vector_pair));
    uint32_t id = 1;
    for (; id < dictionary->count; id++) {
        prefetch_value(dictionary, id);
        struct slice before = values[id - 1], value = values[id];
        bool have_room = MAX_OF((uintptr_t)before.data - 1, (uintptr_t)value.data - 1) < last; /* null has none */
        if (!(have_room && surely_rises(before, value)) && slice_compare(before, value) >= 0)
            break;
    }
    return id;
}
#endif

static bool check_order(const struct string_dictionary *stored, const struct dictionary *dictionary, struct error *err)
{
    if (stored->is_checked)
        return true;
    bool is_one_block = stored->is_front_coded || stored->plain.parts == NULL;
    for (uint32_t first = 1, count; first < dictionary->count; first += count) {
        count = (uint32_t)slice_sweep_step(dictionary->values + first, dictionary->count - first);
        struct dictionary step = {.values = dictionary->values + first - 1, .count = count + 1};
        uint32_t id = (is_one_block ? CPU_CHOOSE(find_disorder) : find_disorder)(&step);
        if (id < step.count)
            return error_set(err, ERROR_CORRUPT, "value %u is out of order", first - 1 + id);
    }
    return true;
}

bool string_dictionary_read(const struct string_dictionary *stored, size_t max_bytes, struct dictionary *dictionary,
                            struct error *err)
{
    return read_values(stored, max_bytes, dictionary, err) && check_order(stored, dictionary, err);
}

static bool pick_front_coded(const struct string_dictionary *stored, const uint32_t *ids, uint32_t count,
                             size_t max_bytes, struct dictionary *dictionary, struct error *err)
{
    if (!read_values(stored, max_bytes, dictionary, err))
        return false;
    for (uint32_t i = 0; i < count; i++)
        dictionary->values[i] = dictionary->values[ids[i]];
    dictionary->count = count;
    dictionary->values = mem_resize(dictionary->values, count, sizeof *dictionary->values);
    return true;
}

static bool pick_plain(const struct string_dictionary *stored, const uint32_t *ids, uint32_t count, size_t max_bytes,
                       struct dictionary *dictionary, struct error *err)
{
    if (!limit_take(&max_bytes, count, sizeof *dictionary->values, err))
        return false;
    dictionary->count = count;
    dictionary->values = mem_resize(NULL, count, sizeof *dictionary->values);
    return indexed_get_some(&stored->plain, ids, count, dictionary->values, err);
}

bool string_dictionary_read_some(const struct string_dictionary *stored, const uint32_t *ids, uint32_t count,
                                 size_t max_bytes, struct dictionary *dictionary, struct error *err)
{
    return (stored->is_front_coded ? pick_front_coded : pick_plain)(stored, ids, count, max_bytes, dictionary, err) &&
           check_order(stored, dictionary, err);
}

void string_dictionary_write(const struct dictionary *dictionary, struct dictionary_spec spec, struct buffer *out)
{
    if (spec.bucket_size == 0) {
        indexed_write(out, dictionary->values, dictionary->count, true);
        return;
    }
    put_u8(out, ENCODING_FOLLOWS);
    put_u8(out, ENCODING_FRONT_CODED);
    front_coded_write(dictionary, spec, out);
}

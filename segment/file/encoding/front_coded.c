#include "segment/file/encoding/front_coded.h"

#include "common/pager.h"
#include "segment/file/bytes.h"
#include "segment/file/limit.h"

enum {
    OFFSET_BYTES = 4
};

/* The first bucket has no offset. */
static size_t offset_table_bytes(size_t text_count, struct dictionary_spec spec)
{
    return text_count == 0 ? 0 : (text_count - 1) / spec.bucket_size * OFFSET_BYTES;
}

/* The position of the value that value `index` takes its prefix from. */
static size_t prefix_source(size_t index, struct dictionary_spec spec)
{
    return spec.version == 0 ? index & ~(size_t)(spec.bucket_size - 1) : index - 1;
}

static bool starts_bucket(size_t index, struct dictionary_spec spec)
{
    return (index & (size_t)(spec.bucket_size - 1)) == 0;
}

bool front_coded_parse(struct cursor *in, struct front_coded *coded, struct error *err)
{
    struct dictionary_spec *spec = &coded->spec;
    uint8_t has_null;
    size_t size;
    if (!cursor_u8(in, &spec->version, err) || !cursor_u8(in, &spec->bucket_size, err) ||
        !cursor_u8(in, &has_null, err) || !cursor_count_vbyte(in, &coded->text_count, err) ||
        !cursor_count_vbyte(in, &size, err))
        return false;
    if (spec->version > 1 || __builtin_popcount(spec->bucket_size) != 1 || has_null > 1 || coded->text_count > size)
        return cursor_fail(in, err, "a front-coded dictionary has a damaged header");
    coded->has_null = has_null;
    return cursor_split(in, size, &coded->body, err);
}

/* Walks all values. Without `storage` it sets only their sizes; with it, it copies them there. */
static bool walk_values(const struct front_coded *coded, struct slice *texts, uint8_t *storage, struct error *err)
{
    struct cursor in = coded->body;
    struct cursor offsets;
    if (!cursor_split(&in, offset_table_bytes(coded->text_count, coded->spec), &offsets, err))
        return false;
    for (size_t i = 0, buckets_at = in.offset; i < coded->text_count; i++) {
        bool is_first = starts_bucket(i, coded->spec);
        size_t offset = in.offset - buckets_at;
        if (is_first && i > 0 && !cursor_count_le(&offsets, &offset, err))
            return false;
        if (offset != in.offset - buckets_at)
            return cursor_fail(&in, err, "the bucket of value %zu is not where its offset says", i);

        size_t prefix = 0;
        size_t size;
        struct slice rest;
        if ((!is_first && !cursor_count_vbyte(&in, &prefix, err)) || !cursor_count_vbyte(&in, &size, err) ||
            !cursor_take(&in, size, &rest, err))
            return false;
        struct slice source = is_first ? rest : texts[prefix_source(i, coded->spec)];
        if (prefix > source.size)
            return cursor_fail(&in, err, "value %zu shares %zu bytes with a value of %zu", i, prefix, source.size);
        texts[i] = (struct slice){storage, prefix + size};
        if (storage != NULL)
            storage = mempcpy(mempcpy(storage, source.data, prefix), rest.data, size);
    }
    return true;
}

bool front_coded_read(const struct front_coded *coded, size_t max_bytes, struct dictionary *dictionary,
                      struct error *err)
{
    struct slice *texts = dictionary->values + coded->has_null;
    if (coded->has_null)
        dictionary->values[0] = (struct slice){0};
    if (!walk_values(coded, texts, NULL, err))
        return false;
    size_t size = 0;
    for (size_t i = 0; i < coded->text_count; i++)
        size += texts[i].size;
    if (!limit_take(&max_bytes, size, 1, err))
        return false;
    dictionary->storage = paged_piece(size);
    return walk_values(coded, texts, dictionary->storage, err);
}

void front_coded_write(const struct dictionary *dictionary, struct dictionary_spec spec, struct buffer *out)
{
    bool has_null = dictionary->values[0].data == NULL;
    const struct slice *texts = dictionary->values + has_null;
    size_t count = dictionary->count - has_null;
    struct buffer offsets = {0};
    struct buffer buckets = {.pager = out->pager};
    for (size_t i = 0; i < count; i++) {
        size_t prefix = 0;
        if (!starts_bucket(i, spec)) {
            prefix = slice_common_prefix(texts[prefix_source(i, spec)], texts[i]);
            put_vbyte(&buckets, prefix);
        } else if (i > 0) {
            put_le(&offsets, buckets.size, OFFSET_BYTES);
        }
        put_vbyte(&buckets, texts[i].size - prefix);
        put_slice(&buckets, (struct slice){texts[i].data + prefix, texts[i].size - prefix});
    }
    put_u8(out, spec.version);
    put_u8(out, spec.bucket_size);
    put_u8(out, has_null);
    put_vbyte(out, count);
    put_vbyte(out, offsets.size + buckets.size);
    put_slice(out, slice_of_buffer(&offsets));
    put_slice(out, slice_of_buffer(&buckets));
    buffer_free(&offsets);
    buffer_free(&buckets);
}

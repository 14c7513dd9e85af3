#include "segment/file/cursor.h"

#include "segment/file/bytes.h"

enum {
    VBYTE_MAX_BITS = 35,
    JSON_MAX_BYTES = 1024 * 1024, /* column descriptors have a few hundred */
};

bool cursor_take(struct cursor *in, size_t count, struct slice *bytes, struct error *err)
{
    if (count > cursor_left(in))
        return cursor_fail(in, err, "need %zu bytes, %zu left", count, cursor_left(in));
    *bytes = (struct slice){in->base + in->offset, count};
    in->offset += count;
    return true;
}

bool cursor_split(struct cursor *in, size_t count, struct cursor *part, struct error *err)
{
    struct slice bytes;
    if (!cursor_take(in, count, &bytes, err))
        return false;
    *part = (struct cursor){.base = in->base, .size = in->offset, .offset = in->offset - count};
    return true;
}

bool cursor_peek(const struct cursor *in, uint8_t *value, struct error *err)
{
    struct cursor ahead = *in;
    return cursor_u8(&ahead, value, err);
}

bool cursor_u8(struct cursor *in, uint8_t *value, struct error *err)
{
    struct slice bytes;
    if (!cursor_take(in, 1, &bytes, err))
        return false;
    *value = bytes.data[0];
    return true;
}

bool cursor_version(struct cursor *in, uint8_t version, const char *what, struct error *err)
{
    uint8_t found;
    if (!cursor_u8(in, &found, err))
        return false;
    return found == version || cursor_fail(in, err, "%s has version %u, not %u", what, found, version);
}

bool cursor_be(struct cursor *in, size_t width, uint64_t *value, struct error *err)
{
    struct slice bytes;
    if (!cursor_take(in, width, &bytes, err))
        return false;
    *value = load_be(bytes.data, width);
    return true;
}

bool cursor_le(struct cursor *in, size_t width, uint64_t *value, struct error *err)
{
    struct slice bytes;
    if (!cursor_take(in, width, &bytes, err))
        return false;
    *value = load_le(bytes.data, width);
    return true;
}

static bool to_count(const struct cursor *in, uint64_t value, size_t *count, struct error *err)
{
    if (value > INT32_MAX)
        return cursor_fail(in, err, "a count or size is negative");
    *count = (size_t)value;
    return true;
}

bool cursor_count_be(struct cursor *in, size_t *count, struct error *err)
{
    uint64_t value;
    return cursor_be(in, 4, &value, err) && to_count(in, value, count, err);
}

bool cursor_count_le(struct cursor *in, size_t *count, struct error *err)
{
    uint64_t value;
    return cursor_le(in, 4, &value, err) && to_count(in, value, count, err);
}

bool cursor_count_vbyte(struct cursor *in, size_t *count, struct error *err)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < VBYTE_MAX_BITS; shift += 7) {
        uint8_t byte;
        if (!cursor_u8(in, &byte, err))
            return false;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte & 0x80)
            return to_count(in, value, count, err);
    }
    return cursor_fail(in, err, "a variable-length number does not end");
}

bool cursor_sized(struct cursor *in, struct slice *bytes, struct error *err)
{
    size_t size;
    return cursor_count_be(in, &size, err) && cursor_take(in, size, bytes, err);
}

struct json *cursor_json(struct cursor *in, struct error *err)
{
    size_t offset = in->offset;
    struct slice text;
    if (!cursor_sized(in, &text, err))
        return NULL;
    struct json *json = NULL;
    if (text.size > JSON_MAX_BYTES)
        error_fill(err, ERROR_CORRUPT, "%zu bytes are too many", text.size);
    else
        json = json_parse((const char *)text.data, text.size, err);
    if (json == NULL) {
        err->kind = ERROR_CORRUPT;
        error_add_prefix(err, "offset %zu: JSON", offset);
    }
    return json;
}

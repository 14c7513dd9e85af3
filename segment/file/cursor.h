/* cursor.h: reads bytes in order, with one bounds check under every read. Failures are ERROR_CORRUPT with an offset. */
#pragma once

#include "common/json.h"
#include "segment/file/slice.h"

struct cursor {
    const uint8_t *base;
    size_t size;
    size_t offset;
};

static inline struct cursor cursor_over(struct slice bytes)
{
    return (struct cursor){.base = bytes.data, .size = bytes.size};
}

static inline size_t cursor_left(const struct cursor *in)
{
    return in->size - in->offset;
}

/* An error about what was just read. It is false, like error_set(). */
#define cursor_fail(in, err, ...)                                                                                      \
    (error_fill(err, ERROR_CORRUPT, __VA_ARGS__), error_wrap(err, "offset %zu", (in)->offset))

bool cursor_take(struct cursor *in, size_t count, struct slice *bytes, struct error *err);
/* Steps over `count` bytes, and gives a cursor that is confined to them and reports the same offsets. */
bool cursor_split(struct cursor *in, size_t count, struct cursor *part, struct error *err);

bool cursor_peek(const struct cursor *in, uint8_t *value, struct error *err);
bool cursor_u8(struct cursor *in, uint8_t *value, struct error *err);
/* One byte that must be `version`; `what` names the structure that it starts. */
bool cursor_version(struct cursor *in, uint8_t version, const char *what, struct error *err);
bool cursor_be(struct cursor *in, size_t width, uint64_t *value, struct error *err);
bool cursor_le(struct cursor *in, size_t width, uint64_t *value, struct error *err);

/* A count or a size: a Java int that must not be negative. */
bool cursor_count_be(struct cursor *in, size_t *count, struct error *err);
bool cursor_count_le(struct cursor *in, size_t *count, struct error *err);
bool cursor_count_vbyte(struct cursor *in, size_t *count, struct error *err);

/* A big-endian size, and that many bytes. */
bool cursor_sized(struct cursor *in, struct slice *bytes, struct error *err);
/* The same, holding JSON. The caller owns the tree. */
struct json *cursor_json(struct cursor *in, struct error *err);

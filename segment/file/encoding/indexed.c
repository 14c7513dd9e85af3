#include "segment/file/encoding/indexed.h"

#include "common/pager.h"
#include "common/pool.h"

#include <stdio.h>

enum {
    MAX_PART_SHIFT = 31,
    MAX_PARTS = 256,        /* of up to 2 GiB each */
    PREFETCH_DISTANCE = 32, /* in items */
    NOTED_ITEMS = 256,
    STREAM_STEP_ITEMS = 2048,
    STREAM_STEP_BYTES = 1 << 20,
};

static bool parse_version_1(struct cursor *in, struct indexed *list, struct error *err)
{
    size_t size;
    struct cursor body;
    struct slice ends;
    if (!cursor_count_be(in, &size, err) || !cursor_split(in, size, &body, err) ||
        !cursor_count_be(&body, &list->count, err) || !cursor_take(&body, list->count * INDEXED_END_BYTES, &ends, err))
        return false;
    list->ends = ends.data;
    list->size_bytes = cursor_left(&body);
    return cursor_take(&body, list->size_bytes, &list->items, err);
}

static bool parse_version_2(struct cursor *in, const struct parse_context *context, struct indexed *list,
                            struct error *err)
{
    size_t shift;
    struct slice base;
    struct slice ends;
    if (!cursor_count_be(in, &shift, err) || !cursor_count_be(in, &list->count, err) || !cursor_sized(in, &base, err) ||
        !container_need(context->container, base, "_header", &ends, err))
        return false;
    if (shift > MAX_PART_SHIFT || ends.size / INDEXED_END_BYTES < list->count)
        return cursor_fail(in, err, "a list's header does not match its %zu items", list->count);
    size_t part_count = (list->count + ((size_t)1 << shift) - 1) >> shift;
    if (part_count > MAX_PARTS)
        return cursor_fail(in, err, "a list can't have %zu parts", part_count);

    struct slice *parts = arena_alloc(context->arena, part_count, sizeof *parts);
    for (size_t i = 0; i < part_count; i++) {
        char suffix[32];
        snprintf(suffix, sizeof suffix, "_value_%zu", i);
        if (!container_need(context->container, base, suffix, &parts[i], err))
            return false;
        list->size_bytes += parts[i].size;
    }
    list->ends = ends.data;
    list->parts = parts;
    list->part_shift = (unsigned)shift;
    return true;
}

bool indexed_parse(struct cursor *in, const struct parse_context *context, struct indexed *list, struct error *err)
{
    *list = (struct indexed){0};
    uint8_t version;
    uint8_t is_sorted;
    if (!cursor_u8(in, &version, err) || !cursor_u8(in, &is_sorted, err))
        return false;
    if (version == 1)
        return parse_version_1(in, list, err);
    if (version == 2)
        return parse_version_2(in, context, list, err);
    return cursor_fail(in, err, "a list has the unknown version %u", version);
}

/* The item whose marker starts at `start`. */
static inline bool cut_item(struct slice area, size_t index, size_t start, size_t end, struct slice *item,
                            struct error *err)
{
    if (end > area.size || end < start + INDEXED_MARKER_BYTES)
        return error_set(err, ERROR_CORRUPT, "item %zu of a list spans offsets %zu to %zu of %zu", index, start, end,
                         area.size);
    *item = (struct slice){area.data + start + INDEXED_MARKER_BYTES, end - start - INDEXED_MARKER_BYTES};
    if (item->size == 0 && load_be(area.data + start, INDEXED_MARKER_BYTES) == INDEXED_NULL_MARKER)
        item->data = NULL;
    return true;
}

static inline __attribute__((always_inline)) bool get_item(const struct indexed *list, size_t index, struct slice *item,
                                                           struct error *err)
{
    const uint8_t *end = list->ends + index * INDEXED_END_BYTES;
    if (list->parts == NULL) {
        size_t start = index == 0 ? 0 : load_be(end - INDEXED_END_BYTES, INDEXED_END_BYTES);
        return cut_item(list->items, index, start, load_be(end, INDEXED_END_BYTES), item, err);
    }
    size_t part = index >> list->part_shift;
    size_t start = index == part << list->part_shift ? 0 : load_le(end - INDEXED_END_BYTES, INDEXED_END_BYTES);
    return cut_item(list->parts[part], index, start, load_le(end, INDEXED_END_BYTES), item, err);
}

bool indexed_get(const struct indexed *list, size_t index, struct slice *item, struct error *err)
{
    return get_item(list, index, item, err);
}

bool indexed_get_range(const struct indexed *list, size_t first, size_t count, struct slice *items, struct error *err)
{
    const struct indexed own = *list; /* which can stay in registers while items are stored */
    for (size_t i = 0; i < count; i++) {
        if (!get_item(&own, first + i, &items[i], err))
            return false;
    }
    return true;
}

bool indexed_get_some(const struct indexed *list, const uint32_t *indexes, size_t count, struct slice *items,
                      struct error *err)
{
    const struct indexed own = *list;
    for (size_t i = 0; i < count; i++) {
        if (!get_item(&own, indexes[i], &items[i], err))
            return false;
    }
    return true;
}

/* `bytes` are those that follow it. Returns the place for put_size_end(), which sets them again. */
static size_t put_header(struct buffer *out, size_t count, size_t bytes, bool is_sorted)
{
    put_u8(out, 1);
    put_u8(out, is_sorted);
    put_be(out, 4 + bytes, 4);
    put_be(out, count, 4);
    return out->size - 4;
}

struct indexed_writer indexed_begin(struct buffer *out, size_t count, bool is_sorted)
{
    struct indexed_writer writer = {.out = out, .size_at = put_header(out, count, 0, is_sorted)};
    writer.next_end_at = out->size;
    put_space(out, count * INDEXED_END_BYTES);
    writer.items_at = out->size;
    return writer;
}

void indexed_end(struct indexed_writer *writer)
{
    put_size_end(writer->out, writer->size_at);
}

size_t indexed_bytes(const struct slice *items, size_t count)
{
    size_t size = count * (INDEXED_END_BYTES + INDEXED_MARKER_BYTES);
    for (size_t i = 0; i < count; i++)
        size += items[i].size;
    return size;
}

/* Returns where the last ends. */
static size_t put_ends(struct buffer *out, const struct slice *items, size_t count, size_t start)
{
    uint8_t *ends = put_space(out, count * INDEXED_END_BYTES);
    for (size_t i = 0; i < count; i++) {
        start += INDEXED_MARKER_BYTES + items[i].size;
        store_be(ends + i * INDEXED_END_BYTES, start, INDEXED_END_BYTES);
    }
    return start;
}

static void put_items(struct buffer *out, const struct slice *items, size_t count, size_t bytes)
{
    uint8_t *at = put_space(out, bytes);
    for (size_t i = 0; i < count; i++) {
        /* The values of a merged dictionary lie scattered over its inputs, and each may bring in a page. */
        if (i % NOTED_ITEMS == NOTED_ITEMS - 1)
            pager_note_jumps((int64_t)NOTED_ITEMS * LEAST_PAGE_BYTES);
        if (i + PREFETCH_DISTANCE < count && items[i + PREFETCH_DISTANCE].size > 0) {
            struct slice ahead = items[i + PREFETCH_DISTANCE];
            __builtin_prefetch(ahead.data);
            __builtin_prefetch(ahead.data + ahead.size - 1);
        }
        store_be(at, items[i].data == NULL ? INDEXED_NULL_MARKER : 0, INDEXED_MARKER_BYTES);
        if (items[i].data != NULL)
            memcpy(at + INDEXED_MARKER_BYTES, items[i].data, items[i].size);
        at += INDEXED_MARKER_BYTES + items[i].size;
    }
}

void indexed_write(struct buffer *out, const struct slice *items, size_t count, bool is_sorted)
{
    size_t size_at = put_header(out, count, 0, is_sorted);
    put_items(out, items, count, put_ends(out, items, count, 0));
    put_size_end(out, size_at);
}

/* One step is made while the one before is flushed. */
struct streaming {
    const struct indexed_stream *stream;
    struct stream_sink sink;
    size_t end_count, item_count; /* that are made */
    size_t last_end;
    struct buffer making, flushing;
};

static void make_step(struct streaming *streaming)
{
    const struct indexed_stream *stream = streaming->stream;
    struct buffer *out = &streaming->making;
    for (size_t count; out->size < STREAM_STEP_BYTES && streaming->end_count < stream->count;
         streaming->end_count += count) {
        count = MIN_OF(stream->count - streaming->end_count, STREAM_STEP_ITEMS);
        streaming->last_end = put_ends(out, stream->items + streaming->end_count, count, streaming->last_end);
    }
    for (size_t count; out->size < STREAM_STEP_BYTES && streaming->item_count < stream->count;
         streaming->item_count += count) {
        const struct slice *items = stream->items + streaming->item_count;
        count = MIN_OF(stream->count - streaming->item_count, STREAM_STEP_ITEMS);
        put_items(out, items, count, indexed_bytes(items, count) - count * INDEXED_END_BYTES);
    }
}

static bool flush_or_make(void *context, size_t index, struct error *err)
{
    struct streaming *streaming = context;
    if (index == 0)
        return streaming->sink.add(streaming->sink.context, slice_of_buffer(&streaming->flushing), err);
    make_step(streaming);
    return true;
}

bool indexed_stream(const struct indexed_stream *stream, struct pager *pager, struct stream_sink sink,
                    struct error *err)
{
    struct streaming streaming = {stream, sink, .making.pager = pager, .flushing.pager = pager};
    put_header(&streaming.making, stream->count, stream->bytes - INDEXED_HEADER_BYTES, stream->is_sorted);
    make_step(&streaming);
    bool ok = true;
    while (ok && streaming.making.size > 0) {
        struct buffer made = streaming.making;
        streaming.making = streaming.flushing;
        streaming.flushing = made;
        buffer_set_size(&streaming.making, 0);
        ok = pool_for_each(streaming.item_count < stream->count ? 2 : 1, flush_or_make, &streaming, err);
    }
    buffer_free(&streaming.making);
    buffer_free(&streaming.flushing);
    return ok;
}

/* indexed.h: Druid's GenericIndexed, a list of byte strings with a table of where each ends.
 * Version 2, which spreads a list of over 2 GiB across entries, is read but never written. */
#pragma once

#include "segment/file/bytes.h"
#include "segment/file/container/container.h"
#include "segment/file/cursor.h"

#define INDEXED_NULL_MARKER UINT32_MAX

enum {
    INDEXED_MARKER_BYTES = 4, /* before each item: 0, or the marker of null */
    INDEXED_END_BYTES = 4,
    INDEXED_HEADER_BYTES = 10,
};

struct indexed {
    size_t count;
    size_t size_bytes; /* of the items and their markers */
    const uint8_t *ends;
    struct slice items;        /* version 1 */
    const struct slice *parts; /* version 2, else NULL: the entries that hold the items */
    unsigned part_shift;       /* version 2: log2 of the items in each part */
};

/* What parsing needs beside the cursor: where other entries are, and memory that lives as long as they do. */
struct parse_context {
    const struct container *container;
    struct arena *arena;
    const char *prefix; /* what a column's entry has before the column's name: it tells the table */
};

/* Checks the header alone; each item is checked when it is fetched. */
bool indexed_parse(struct cursor *in, const struct parse_context *context, struct indexed *list, struct error *err);
/* `index` is below the count. */
bool indexed_get(const struct indexed *list, size_t index, struct slice *item, struct error *err);
/* Items [first, first + count) at once, which is quicker. */
bool indexed_get_range(const struct indexed *list, size_t first, size_t count, struct slice *items, struct error *err);
/* The same for any items. */
bool indexed_get_some(const struct indexed *list, const uint32_t *indexes, size_t count, struct slice *items,
                      struct error *err);

/* Writes a list whose length is known: begin; then open, append to `out` and close for each item; end. */
struct indexed_writer {
    struct buffer *out;
    size_t size_at;
    size_t next_end_at;
    size_t items_at;
};

struct indexed_writer indexed_begin(struct buffer *out, size_t count, bool is_sorted);
void indexed_end(struct indexed_writer *writer);

static inline void indexed_open_item(struct indexed_writer *writer, bool is_null)
{
    put_be(writer->out, is_null ? INDEXED_NULL_MARKER : 0, INDEXED_MARKER_BYTES);
}

static inline void indexed_close_item(struct indexed_writer *writer)
{
    store_be((uint8_t *)writer->out->data + writer->next_end_at, writer->out->size - writer->items_at,
             INDEXED_END_BYTES);
    writer->next_end_at += INDEXED_END_BYTES;
}

/* What the items take in a list, beside its header. */
size_t indexed_bytes(const struct slice *items, size_t count);
/* Writes a whole list. Items may be null. */
void indexed_write(struct buffer *out, const struct slice *items, size_t count, bool is_sorted);

/* A list that is yet to be written. It borrows the items. */
struct indexed_stream {
    const struct slice *items;
    size_t count;
    size_t bytes; /* with its header */
    bool is_sorted;
};

struct stream_sink {
    bool (*add)(void *context, struct slice bytes, struct error *err);
    void *context;
};

/* Hands it over a megabyte or so at a time, in order but perhaps from several threads. `pager` may be NULL. */
bool indexed_stream(const struct indexed_stream *stream, struct pager *pager, struct stream_sink sink,
                    struct error *err);

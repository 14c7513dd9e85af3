/* manifest.h: what says that a folder is a v9 segment, and which columns it has: the files version.bin and
 * factory.json, and the entries index.drd and metadata.drd. */
#pragma once

#include "segment/file/encoding/indexed.h"
#include "segment/file/index_spec.h"

struct listed_column {
    const char *name;
    bool is_dimension;
    bool is_null_only; /* only for writing */
};

struct manifest {
    int64_t start_ms;
    int64_t end_ms;
    struct {
        struct listed_column *items; /* without __time; when read, the dimensions come first */
        size_t count;
        size_t capacity;
    } columns;
};

/* Reads the two files, and adds their sizes to `size_bytes`. ERROR_UNSUPPORTED for another format or loader. */
bool manifest_check_format(const char *folder, int64_t *size_bytes, struct error *err);
/* The names live in the context's arena. The caller frees `columns.items`, even after a failure. */
bool manifest_read(const struct parse_context *context, struct manifest *manifest, struct error *err);
/* The caller owns `*metadata`, even after a failure; it is NULL if there is none. ERROR_UNSUPPORTED for projections. */
bool manifest_read_metadata(const struct smoosh *smoosh, struct json **metadata, struct error *err);

/* Writes the two files, and adds their sizes to `size_bytes`. */
bool manifest_write_format(const char *folder, int64_t *size_bytes, struct error *err);
/* Sorts by name, as Druid does. */
void manifest_sort_columns(struct manifest *manifest);
/* Writes both entries. The columns are the sorted metrics and then the dimensions. `metadata` may be NULL. */
bool manifest_write(struct smoosh_writer *smoosh, const struct manifest *manifest, enum bitmap_type bitmap,
                    const struct json *metadata, struct error *err);

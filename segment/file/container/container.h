/* container.h: the files of a segment, as a set of named entries. Each format of them is a row of operations, so that
 * the code for columns is the same for all. */
#pragma once

#include "common/arena.h"
#include "common/buffer.h"
#include "common/map.h"
#include "segment/file/container/archive.h"
#include "segment/file/container/file_list.h"
#include "segment/file/container/manifest.h"
#include "segment/file/cursor.h"

/* Entries lie back to back in chunks, and none crosses from one chunk into the next. */
#define CONTAINER_MAX_CHUNK_BYTES ((size_t)INT32_MAX)

enum {
    CONTAINER_MAX_CHUNKS = 1000,
    CONTAINER_FAULT_AROUND_BYTES = 64 * 1024, /* what Linux makes resident when one byte is read */
};

struct container;
struct container_writer;

/* The descriptor that was parsed last, as neighbouring columns mostly have the same. Starts zeroed, and its owner frees
 * the JSON. */
struct last_descriptor {
    struct slice text;
    struct json *json;
};

struct container_format {
    const char *name;        /* "v9" */
    int binary_version;      /* as in a segment's payload */
    const char *marker_file; /* a folder that has it is in this format */
    const char *base_prefix; /* of the names of the base table's entries */

    /* Maps the files, and fills in the entries and the manifest. */
    bool (*open)(struct container *container, const char *folder, struct error *err);
    /* See container_read_descriptor(). */
    const struct json *(*read_descriptor)(const struct container *container, const char *name, struct cursor *entry,
                                          struct last_descriptor *last, struct error *err);

    const char *chunk_suffix; /* of the files that entries are written to */
    bool keeps_chunks;        /* they are the segment's own files, and not copied into those at the end */
    /* See container_begin() and container_finish(). */
    bool (*begin)(struct container_writer *writer, const char *name, const struct json *descriptor, size_t size,
                  struct error *err);
    bool (*finish)(struct container_writer *writer, const struct manifest *manifest, struct error *err);
};

extern const struct container_format container_v9, container_v10;

/* By the `binaryVersion` of a payload. ERROR_UNSUPPORTED if there is no such format. */
const struct container_format *container_format_find(int64_t binary_version, struct error *err);

/* The mapped files. It never changes once open. */
struct container {
    const struct container_format *format;
    struct arena arena;
    const struct unzipped_files *unzipped; /* borrowed; unless NULL, they stand for the folder's */
    struct {
        struct slice *items;
        size_t count;
        size_t capacity;
    } files;                /* those that are mapped */
    struct map entries;     /* name to struct slice */
    struct map descriptors; /* name to struct json, where the format keeps them apart */
    struct manifest manifest;
    struct json *json;      /* what the format has parsed, and the manifest points into */
    int64_t size_bytes;     /* of all the files */
    size_t unclaimed_bytes; /* of the mapped files, by any entry */
};

/* ERROR_UNSUPPORTED for an unknown format, or one that holds something unknown. Close the container either way. */
bool container_open(struct container *container, const char *folder, struct error *err);
/* The same for files in memory; `folder` only names them. */
bool container_open_unzipped(struct container *container, const struct unzipped_files *files, const char *folder,
                             struct error *err);
void container_close(struct container *container);
/* Null if there is no such entry. */
struct slice container_find(const struct container *container, const char *name);
/* The entry whose name is `base` and then `suffix`. ERROR_CORRUPT if it is missing. */
bool container_need(const struct container *container, struct slice base, const char *suffix, struct slice *entry,
                    struct error *err);
/* The descriptor of the column whose own entry is `name`, which lives until `last` changes. `entry` is at the start of
 * that entry, and is left at the column's bytes. */
const struct json *container_read_descriptor(const struct container *container, const char *name, struct cursor *entry,
                                             struct last_descriptor *last, struct error *err);
/* Tells the kernel that the entry's pages need not stay resident. A whole file may be given too. */
void container_release(const struct container *container, struct slice entry);

/* Where an entry was written. */
struct placed_entry {
    const char *name;
    size_t chunk;
    size_t start;
    size_t size;
    struct json *descriptor; /* where the format keeps them apart */
};

struct written_chunk {
    const char *path;
    size_t size;
};

struct container_writer {
    const struct container_format *format;
    struct index_spec spec;
    struct arena arena;
    const char *folder;
    size_t max_chunk_bytes;
    struct {
        struct placed_entry *items;
        size_t count;
        size_t capacity;
    } entries;
    struct {
        struct written_chunk *items;
        size_t count;
        size_t capacity;
    } chunks;
    struct map names;
    int fd;             /* of the last chunk; -1 once that is closed */
    int64_t size_bytes; /* of all the files */
    size_t dirty_bytes; /* written since the disk was last set to work */
};

/* Writes the format that `spec` names into `folder`, which exists. */
struct container_writer *container_writer_new(const char *folder, const struct index_spec *spec);
/* Begins an entry, of which exactly `size` bytes are then written. A column's own entry has a `descriptor`; for any
 * other it is NULL. ERROR_UNSUPPORTED for a name that is taken, or that the format can't hold. */
bool container_begin(struct container_writer *writer, const char *name, const struct json *descriptor, size_t size,
                     struct error *err);
bool container_append(struct container_writer *writer, struct slice bytes, struct error *err);
/* Both at once. */
bool container_add(struct container_writer *writer, const char *name, const struct json *descriptor, struct slice bytes,
                   struct error *err);
/* Maps the entries that were added so far. Its manifest is empty. Close it either way, and before the writer finishes.
 */
bool container_open_written(struct container *container, const struct container_writer *writer, struct error *err);
bool container_finish(struct container_writer *writer, const struct manifest *manifest, struct error *err);
/* Accepts NULL. */
void container_writer_free(struct container_writer *writer);

/* The rest is for the formats. */

/* Maps the file `name` of the folder, and counts its size. */
bool container_map(struct container *container, const char *folder, const char *name, struct slice *file,
                   struct error *err);
/* Reads a small file instead. The text lives in the container's arena, and a NUL follows it. */
bool container_read(struct container *container, const char *folder, const char *name, size_t max_bytes,
                    struct slice *text, struct error *err);
/* As file_list_read(). */
bool container_list_files(const struct container *container, const char *folder, struct file_list *files,
                          struct error *err);
/* Lists an entry, which lies in a mapped file. `name` must live as long as the container. */
bool container_list(struct container *container, const char *name, struct slice entry, struct error *err);
/* ERROR_CORRUPT, naming `what`, unless the text is JSON. */
struct json *container_parse_json(struct slice text, const char *what, struct error *err);
/* Gives an entry its place in the last chunk, or in a new one if that is closed or full. */
bool container_place(struct container_writer *writer, const char *name, size_t size, struct error *err);
bool container_close_chunk(struct container_writer *writer, struct error *err);

/* archive.h: index.zip, which holds a segment's files side by side, with no folders. */
#pragma once

#include "common/error.h"
#include "segment/file/options.h"
#include "segment/file/slice.h"

#include <stdint.h>

enum {
    ARCHIVE_MAX_FILES = 1024
};

struct unzipped_file {
    char *name;
    struct slice bytes;
};

/* A zip's files in memory. Starts zeroed. */
struct unzipped_files {
    struct unzipped_file *items;
    size_t count, capacity;
    int64_t size_bytes;
};

/* Writes them into `folder`, which it creates. */
bool unzipped_files_write(const struct unzipped_files *files, const char *folder, struct error *err);
/* Frees and zeroes. */
void unzipped_files_free(struct unzipped_files *files);

/* Where a segment's files go. */
struct unpack_target {
    const char *folder; /* empty, or yet to be made */
    int64_t max_bytes;
    struct unzipped_files *memory; /* unless NULL, gets a zip's files instead if they take at most the next */
    int64_t max_memory_bytes;
};

/* ERROR_LIMIT, before anything is written, if the files take more than `max_bytes`. ERROR_CORRUPT for damage, a name
 * that is not plain, or a file that outgrows its stated size. Free the target's memory either way. */
bool archive_unpack_to(const char *zip_path, struct unpack_target target, struct error *err);
/* The same into a folder. */
bool archive_unpack(const char *zip_path, const char *folder, int64_t max_bytes, struct error *err);

/* Zeroed, these are the defaults. */
struct archive_options {
    enum compression compression;
    unsigned threads; /* 0: one for each CPU. They hold up to 11 MB together */
    bool will_be_synced;
};

/* Packs the files of `folder`. Equal files give an equal zip, on any threads. It is durable only after file_sync(). */
bool archive_pack(const char *folder, const char *zip_path, struct archive_options options, struct error *err);

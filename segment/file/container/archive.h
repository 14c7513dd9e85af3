/* archive.h: index.zip, which holds a segment's files side by side, with no folders. */
#pragma once

#include "common/error.h"
#include "segment/file/options.h"

#include <stdint.h>

enum {
    ARCHIVE_MAX_FILES = 1024
};

/* Unpacks into `folder`, which exists and is empty. ERROR_LIMIT, before anything is written, if the files take more
 * than `max_bytes`. ERROR_CORRUPT for damage, a name that is not plain, or a file that outgrows its stated size. */
bool archive_unpack(const char *zip_path, const char *folder, int64_t max_bytes, struct error *err);

/* Zeroed, these are the defaults. */
struct archive_options {
    enum compression compression;
    unsigned threads; /* 0: one for each CPU. They hold up to 11 MB together */
};

/* Packs the files of `folder`. Equal files give an equal zip, on any threads. It is durable only after file_sync(). */
bool archive_pack(const char *folder, const char *zip_path, struct archive_options options, struct error *err);

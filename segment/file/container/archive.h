/* archive.h: index.zip, which holds a segment's files side by side, with no folders. */
#pragma once

#include "common/error.h"

#include <stdint.h>

enum {
    ARCHIVE_MAX_FILES = 1024
};

/* Unpacks into `folder`, which exists and is empty. ERROR_LIMIT, before anything is written, if the files take more
 * than `max_bytes`. ERROR_CORRUPT for damage, a name that is not plain, or a file that outgrows its stated size. */
bool archive_unpack(const char *zip_path, const char *folder, int64_t max_bytes, struct error *err);
/* Packs the files of `folder`. Equal files give an equal zip. It is durable only after file_sync(). */
bool archive_pack(const char *folder, const char *zip_path, struct error *err);

/* zip_deflate.h: gives libzip a file already deflated, by ISA-L and on several threads. Its own zlib is about ten times
 * slower. */
#pragma once

#include "common/pool.h"

#include <zip.h>

enum {
    ZIP_DEFLATE_PIECE_BYTES = 512 * 1024, /* what one thread takes at a time */
    ZIP_DEFLATE_MAX_THREADS = 8,
};

/* The source borrows the path and the pool. Its bytes don't depend on the number of threads. NULL on failure, with the
 * error in `zip`. */
zip_source_t *zip_deflate_file(zip_t *zip, const char *path, struct pool *pool);

/* zip_output.h: the file that libzip writes a new zip to. Its own is written a few kilobytes at a time, and
 * reaches the disk only once it is whole. */
#pragma once

#include "common/buffer.h"
#include "common/syncer.h"

#include <zip.h>

/* Set the first two, and zero the rest. */
struct zip_output {
    const char *path;
    struct syncer *syncer; /* may be NULL */
    struct error failure;  /* of the file, which tells more than libzip's error */

    int fd;
    struct buffer pending;
    zip_error_t error;
};

/* An empty zip that borrows `output`. zip_close() replaces the file, and removes it if that fails. NULL on failure. */
zip_t *zip_output_open(struct zip_output *output, zip_error_t *cause);

/* s3_encryption.h: the headers of server-side encryption. */
#pragma once

#include "compactor/storage/s3/s3_sign.h"

/* What a request does with an object's contents. */
enum s3_access {
    S3_ACCESS_NONE,
    S3_ACCESS_USE,    /* reads them, or adds to an upload: a customer's key must be sent again */
    S3_ACCESS_CREATE, /* also chooses how they are encrypted */
};

/* Reads no file. `is_private` says that nobody else can read what is sent. Fails with ERROR_CONFIG. */
bool s3_encryption_check(const struct storage_options *options, bool is_private, struct error *err);
bool s3_encryption_add_headers(const struct storage_options *options, enum s3_access access, struct arena *arena,
                               struct s3_headers *headers, struct error *err);

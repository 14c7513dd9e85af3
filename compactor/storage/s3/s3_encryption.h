/* s3_encryption.h: the headers of server-side encryption. */
#pragma once

#include "common/http.h"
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

/* Each lets fewer people read an object than the one before. */
enum s3_protection {
    S3_UNENCRYPTED,
    S3_KEYS_OF_S3,
    S3_KEYS_OF_KMS,
    S3_KEY_OF_CUSTOMER,
};

struct s3_encryption {
    enum s3_protection protection;
    char kms_key_id[160]; /* may be empty */
};

/* What tamp asks for. A bucket's default may give more. */
enum s3_protection s3_protection_configured(const struct storage_options *options);
/* That of the object which the request read or wrote. */
struct s3_encryption s3_encryption_of_reply(const struct http_reply *reply);
/* Fills in the hold HOLD_WEAKER_ENCRYPTION, with the settings that would match `read`. Returns false. */
bool s3_encryption_refuse(const struct s3_encryption *read, enum s3_protection written, struct error *err);

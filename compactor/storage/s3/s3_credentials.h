/* s3_credentials.h: finds the keys that sign S3 requests. No message shows a secret. */
#pragma once

#include "common/arena.h"
#include "compactor/storage/storage.h"

struct s3_credentials {
    const char *access_key;
    const char *secret_key;
    const char *session_token; /* may be NULL */
    int64_t expires_ms;        /* INT64_MAX if they don't say */
};

/* Asks the sources in the order that docs/deep-storage.md gives, which may block. Strings live in `arena`.
 * Fails with ERROR_UNAVAILABLE if a server may yet answer, and else with ERROR_DENIED or ERROR_CONFIG. */
bool s3_credentials_find(const struct storage_options *options, struct arena *arena, struct s3_credentials *credentials,
                         struct error *err);
/* Reads them as AWS writes them in JSON, where the token's key varies. False if they are not whole. */
bool s3_credentials_from_json(const struct json *json, const char *token_key, struct arena *arena,
                              struct s3_credentials *credentials);

/* s3_credentials.h: finds the keys that sign S3 requests. It asks no server, and no message shows a secret. */
#pragma once

#include "common/arena.h"
#include "compactor/storage/storage.h"

struct s3_credentials {
    const char *access_key;
    const char *secret_key;
    const char *session_token; /* may be NULL */
    int64_t expires_ms;        /* INT64_MAX if they don't say */
};

/* Takes the first of: the options' credential process; their profile; AWS_ACCESS_KEY_ID and its companions; the profile
 * AWS_PROFILE, or "default". A profile is looked for in the shared credentials file and then in the shared config file,
 * and holds keys or a `credential_process`. Strings live in `arena`. Fails with ERROR_DENIED. */
bool s3_credentials_find(const struct storage_options *options, struct arena *arena, struct s3_credentials *credentials,
                         struct error *err);
/* An environment variable; NULL if it is unset or empty. */
const char *s3_environment(const char *name);

/* options.h: where deep storage is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum storage_type {
    STORAGE_NONE,
    STORAGE_LOCAL,
    STORAGE_S3,
};

/* `deepStorage:` in tamp.yaml. Strings are NULL when unset. Secrets are never among them. */
struct storage_options {
    enum storage_type type;
    const char *directory; /* local */
    bool zip;              /* write index.zip; the default is false for local and true for s3, as in Druid */
    bool allow_other_location;
    const char *bucket; /* the rest is for s3 */
    const char *base_key;
    const char *region;
    const char *endpoint;
    bool path_style;
    const char *ca_file;
    const char *profile;            /* in the shared credentials file */
    const char *credential_process; /* a command that prints credentials */
    const char *credentials;        /* "webIdentity", "container" or "instance" */
    const char *sts_endpoint;
    bool disable_acl;
    const char *sse; /* "s3", "kms" or "custom" */
    const char *sse_kms_key_id;
    const char *sse_customer_key_file;
    bool allow_weaker_encryption;
    bool allow_unzipped;     /* on a release that can't load that */
    int64_t part_size_bytes; /* larger files go up in parts; 64 MiB */
    int64_t timeout_ms;      /* for a request that makes no progress; PT1M */
};

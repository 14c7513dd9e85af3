/* s3_endpoint.h: where S3 requests go. */
#pragma once

#include "common/arena.h"
#include "compactor/storage/storage.h"

struct s3_endpoint {
    const char *scheme;
    const char *host;      /* with its port, unless that is the scheme's own */
    const char *base_path; /* "" or "/prefix" */
    const char *region;
    bool path_style;
    bool is_private; /* nobody else can read what is sent: it is TLS, or loopback */
};

/* Strings live in `arena`. Fails with ERROR_CONFIG. */
bool s3_endpoint_parse(const struct storage_options *options, struct arena *arena, struct s3_endpoint *endpoint,
                       struct error *err);
/* Whether the name is safe as a part of a host name and of a path, as those of buckets and regions must be. */
bool s3_is_plain_name(const char *name);

struct s3_address {
    const char *host;
    const char *path; /* encoded */
};

/* `key` is "" for the bucket itself. */
struct s3_address s3_endpoint_address(const struct s3_endpoint *endpoint, const char *bucket, const char *key,
                                      struct arena *arena);

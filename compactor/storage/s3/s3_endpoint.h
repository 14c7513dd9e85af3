/* s3_endpoint.h: where S3 requests go. */
#pragma once

#include "common/url.h"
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
/* That of the options, of the environment or of the profile; else "us-east-1". */
const char *s3_region(const struct storage_options *options, struct arena *arena);
const char *s3_amazon_url(const char *service, const char *region, struct arena *arena);
/* As a signature covers it. */
const char *s3_host_of(const struct url *url, struct arena *arena);
/* Whether the name is safe as a part of a host name and of a path, as those of buckets and regions must be. */
bool s3_is_plain_name(const char *name);

struct s3_address {
    const char *host;
    const char *path; /* encoded */
};

/* `key` is "" for the bucket itself. */
struct s3_address s3_endpoint_address(const struct s3_endpoint *endpoint, const char *bucket, const char *key,
                                      struct arena *arena);

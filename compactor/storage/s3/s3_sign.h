/* s3_sign.h: AWS Signature Version 4. The signer in libcurl 7.88 neither sorts the query nor hashes the body for S3. */
#pragma once

#include "common/text.h"
#include "compactor/storage/s3/s3_credentials.h"

enum {
    S3_MAX_HEADERS = 12
};

/* Lines of "name: value", with the names in lower case. */
struct s3_headers {
    const char *lines[S3_MAX_HEADERS];
    size_t count;
};

void s3_headers_add(struct s3_headers *headers, struct arena *arena, const char *name, const char *value);

struct s3_signable {
    const char *method;
    const char *host;
    const char *path;  /* encoded */
    const char *query; /* encoded and sorted by name, with "=" after every name; may be "" */
    struct digest body_digest;
    const char *region;
    int64_t now_ms;
    const char *service; /* NULL for "s3" */
};

/* Adds the host, the date, the body's digest and any session token, and then an authorization that covers all. */
void s3_sign(const struct s3_signable *request, const struct s3_credentials *credentials, struct arena *arena,
             struct s3_headers *headers);

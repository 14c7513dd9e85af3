/* s3_object.h: moves files to and from S3, and lists and removes objects. */
#pragma once

#include "compactor/storage/s3/s3_client.h"

/* Creates or replaces the file. ERROR_LIMIT once it passes `max_bytes`. */
bool s3_download(struct s3_client *client, struct s3_location from, const char *path, int64_t max_bytes,
                 struct error *err);
bool s3_put(struct s3_client *client, struct s3_location to, const void *bytes, size_t size, struct error *err);
/* A file larger than the part size goes up in parts. A failure may leave those for s3_remove_below(). */
bool s3_upload(struct s3_client *client, const char *path, struct s3_location to, struct error *err);

struct s3_object {
    const char *key;
    int64_t size_bytes;
};

struct s3_listing {
    struct arena arena;
    struct s3_object *items;
    size_t count;
    size_t capacity;
};

/* The objects whose keys start with that of `prefix`. The caller frees the listing, even after a failure. */
bool s3_list(struct s3_client *client, struct s3_location prefix, size_t max_count, struct s3_listing *listing,
             struct error *err);
void s3_listing_free(struct s3_listing *listing);
/* Removes those objects, and the parts of any unfinished upload of such a key. */
bool s3_remove_below(struct s3_client *client, struct s3_location prefix, struct error *err);

/* smoosh.h: a segment's container. Named entries lie back to back in 00000.smoosh, ..., and meta.smoosh lists them. */
#pragma once

#include "common/arena.h"
#include "common/buffer.h"
#include "common/map.h"
#include "segment/file/slice.h"

#define SMOOSH_MAX_CHUNK_BYTES ((size_t)INT32_MAX)

enum {
    SMOOSH_FAULT_AROUND_BYTES = 64 * 1024 /* what Linux makes resident when one byte is read */
};

/* The mapped files. It never changes once open. */
struct smoosh {
    struct arena arena;
    struct slice *chunks;
    size_t chunk_count;
    struct map entries; /* name to struct slice */
    int64_t size_bytes; /* of all the files */
};

/* Call smoosh_close() whether or not this succeeds. */
bool smoosh_open(struct smoosh *smoosh, const char *folder, struct error *err);
void smoosh_close(struct smoosh *smoosh);
/* Null if there is no such entry. */
struct slice smoosh_find(const struct smoosh *smoosh, const char *name);
/* The entry whose name is `base` and then `suffix`. ERROR_CORRUPT if it is missing. */
bool smoosh_need(const struct smoosh *smoosh, struct slice base, const char *suffix, struct slice *entry,
                 struct error *err);
/* Tells the kernel that the entry's pages need not stay resident. A whole chunk may be given too. */
void smoosh_release(const struct smoosh *smoosh, struct slice entry);

struct smoosh_writer;

/* `folder` exists. A chunk holds at most `max_chunk_bytes`. */
struct smoosh_writer *smoosh_writer_new(const char *folder, size_t max_chunk_bytes);
/* ERROR_UNSUPPORTED for a name that is taken or that the list can't hold. */
bool smoosh_writer_add(struct smoosh_writer *writer, const char *name, struct slice bytes, struct error *err);
/* Writes the list. `size_bytes` receives the size of all the files. */
bool smoosh_writer_finish(struct smoosh_writer *writer, int64_t *size_bytes, struct error *err);
/* Accepts NULL. */
void smoosh_writer_free(struct smoosh_writer *writer);

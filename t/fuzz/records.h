/* records.h: a fuzzer's input as named pieces: a name, a NUL and bytes, with RECORD_SEPARATOR between them. Each is in
 * an allocation of its own: in a mapped file, the sanitizer would not see a read past an entry's end. */
#pragma once

#include "common/memory.h"
#include "segment/file/slice.h"

#define RECORD_SEPARATOR "\n#~#\n"

struct record {
    char *name;
    struct slice bytes;
};

static inline size_t records_split(struct slice input, struct record *records, size_t max_count)
{
    size_t count = 0;
    for (const uint8_t *at = input.data, *end = at + input.size; count < max_count && at < end; count++) {
        const uint8_t *separator = memmem(at, (size_t)(end - at), RECORD_SEPARATOR, strlen(RECORD_SEPARATOR));
        size_t size = (size_t)((separator == NULL ? end : separator) - at);
        records[count].name = mem_strndup((const char *)at, size);
        size_t skip = MIN_OF(strlen(records[count].name) + 1, size);
        records[count].bytes = (struct slice){mem_copy(at + skip, size - skip, 1), size - skip};
        at = separator == NULL ? end : separator + strlen(RECORD_SEPARATOR);
    }
    return count;
}

static inline void records_free(struct record *records, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        mem_free(records[i].name);
        mem_free((void *)records[i].bytes.data);
    }
}

/* string_dictionary.h: the stored dictionary of a string column: a plain list, or front-coded. */
#pragma once

#include "segment/file/encoding/front_coded.h"
#include "segment/file/encoding/indexed.h"

#include <stdatomic.h>

struct string_dictionary {
    uint32_t count;
    int64_t heap_bytes; /* about what reading it allocates */
    bool is_front_coded;
    atomic_bool is_checked; /* its owner may set it once all of it has been read; later reads then skip the order */
    struct indexed plain;
    struct front_coded coded;
};

bool string_dictionary_parse(struct cursor *in, const struct parse_context *context, struct string_dictionary *stored,
                             struct error *err);
/* The same, but it may be empty. */
bool string_list_parse(struct cursor *in, const struct parse_context *context, struct string_dictionary *stored,
                       struct error *err);
/* Checks the order too. The caller frees `dictionary`, even after a failure. */
bool string_dictionary_read(const struct string_dictionary *stored, size_t max_bytes, struct dictionary *dictionary,
                            struct error *err);
/* The same for the values with these ids, which ascend and are below its count. The others are not looked at. */
bool string_dictionary_read_some(const struct string_dictionary *stored, const uint32_t *ids, uint32_t count,
                                 size_t max_bytes, struct dictionary *dictionary, struct error *err);
void string_dictionary_write(const struct dictionary *dictionary, struct dictionary_spec spec, struct buffer *out);

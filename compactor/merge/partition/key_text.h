/* key_text.h: strings in the JSON text that Druid hashes to find a row's bucket. */
#pragma once

#include "common/buffer.h"
#include "segment/file/slice.h"

/* Quoted as Jackson does, or `null`. */
void key_text_add_string(struct buffer *out, struct slice text);
/* For a key that is one string: sets the hash of `[["value"]]` for each value, and of `[[]]` for null. */
void key_text_hash_strings(const struct slice *values, size_t count, uint32_t *hashes);

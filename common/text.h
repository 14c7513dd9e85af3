/* text.h: strings on their way to people, URLs and digests. */
#pragma once

#include "common/buffer.h"

#include <stdint.h>

/* Either may be NULL, which equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* What follows the byte order mark that some editors put first, if there is one. */
const char *text_skip_bom(const char *text);
/* Position of `text` among `names`, in any letter case; -1 if absent. NULL names are skipped. */
int text_find(const char *text, const char *const *names, size_t count);
/* The whole text as a decimal integer. */
bool text_to_int64(const char *text, int64_t *value);
/* true or false, yes or no, on or off, in any letter case. */
bool text_to_bool(const char *text, bool *value);

/* Length of the valid UTF-8 character that starts `bytes`, or 0. */
size_t text_utf8_length(const char *bytes, size_t size);
/* The same, with the character. */
size_t text_utf8_decode(const char *bytes, size_t size, uint32_t *code_point);
void text_add_utf8(struct buffer *out, uint32_t code_point);
bool text_is_ascii(const void *bytes, size_t size);
/* Adds `text` with control characters and invalid bytes escaped, so that it is one harmless line on a terminal. */
void text_add_printable(struct buffer *out, const char *text);
/* Percent-encodes all but the unreserved characters of RFC 3986 and those in `keep`, which may be NULL. */
void text_add_url_encoded(struct buffer *out, const char *text, const char *keep);

/* Short strings returned by value, for use inside one printf call: text_bytes(size).text. */
struct short_text {
    char text[32];
};

/* "14.4 GB": decimal units. */
struct short_text text_bytes(int64_t bytes);
/* Rounded up, and in the kind of unit that `model` is round in: "1.5 GiB" beside 2^30, but "1.7 GB" beside 10^9. */
struct short_text text_bytes_like(int64_t bytes, int64_t model);
/* "350 ms", "4.2 s", "3 h 20 min", "2 d 4 h". */
struct short_text text_duration(int64_t duration_ms);
/* "1,020,344". */
struct short_text text_count(int64_t count);

struct digest {
    char hex[65];
};

/* SHA-256 in lower-case hex. */
struct digest text_sha256(const void *bytes, size_t size);
/* That of the text which the format gives. */
PRINTF_LIKE(1) struct digest digest_printf(const char *format, ...);
bool digest_equal(struct digest a, struct digest b);

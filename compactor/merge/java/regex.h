/* regex.h: rewrites a regular expression of Java's so that PCRE2, in UTF mode, finds a match in the same strings.
 * Only what is known to mean the same is taken: literals, classes, groups, lookaround, quantifiers, anchors, and the
 * flags i and s at the start. */
#pragma once

#include "common/buffer.h"
#include "segment/file/slice.h"

/* Java's `$`: at the end, or before a last line terminator, but not inside a last \r\n. */
#define JAVA_REGEX_END "(?:\\z|(?=\\r\\n\\z)|(?<!\\r)(?=\\n\\z)|(?=[\\r\\x{85}\\x{2028}\\x{2029}]\\z))"

/* Appends the pattern. Sets `*needs_ascii` if the two agree only on values in ASCII. Fails with ERROR_UNSUPPORTED. */
bool java_regex_translate(struct slice pattern, struct buffer *out, bool *needs_ascii, struct error *err);

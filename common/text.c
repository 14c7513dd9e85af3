#include "common/text.h"

#include "common/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

bool text_equal(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_skip_bom(const char *text)
{
    static const char bom[] = "\xEF\xBB\xBF";
    return text_starts_with(text, bom) ? text + strlen(bom) : text;
}

int text_find(const char *text, const char *const *names, size_t count)
{
    for (size_t i = 0; text != NULL && i < count; i++)
        if (names[i] != NULL && strcasecmp(text, names[i]) == 0)
            return (int)i;
    return -1;
}

bool text_to_int64(const char *text, int64_t *value)
{
    const char *digits = text + (*text == '-' || *text == '+');
    if (*digits < '0' || *digits > '9')
        return false;
    char *end;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno != 0 || *end != '\0')
        return false;
    *value = parsed;
    return true;
}

bool text_to_bool(const char *text, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    int found = text_find(text, words, COUNT_OF(words));
    *value = found % 2 == 1;
    return found >= 0;
}

size_t text_utf8_decode(const char *bytes, size_t size, uint32_t *code_point)
{
    const unsigned char *at = (const unsigned char *)bytes;
    *code_point = size > 0 ? at[0] : 0;
    if (*code_point < 0x80)
        return size > 0;
    size_t length = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    if (at[0] < 0xC2 || at[0] > 0xF4 || length > size)
        return 0;
    uint32_t code = at[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3FU);
    }
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    *code_point = code;
    return code < least[length] || code > 0x10FFFF || is_surrogate ? 0 : length;
}

size_t text_utf8_length(const char *bytes, size_t size)
{
    uint32_t code_point;
    return text_utf8_decode(bytes, size, &code_point);
}

void text_add_utf8(struct buffer *out, uint32_t code_point)
{
    static const uint32_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buffer_add_char(out, (char)(leads[more] | code_point >> 6 * more));
    while (more-- > 0)
        buffer_add_char(out, (char)(0x80 | (code_point >> 6 * more & 0x3F)));
}

bool text_is_ascii(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (((const uint8_t *)bytes)[i] >= 0x80)
            return false;
    }
    return true;
}

/* The C0 and C1 controls, and the line separators and direction overrides that can disguise a line. */
static bool is_control(const unsigned char *at, size_t length)
{
    if (length == 1)
        return at[0] < 0x20 || at[0] == 0x7F;
    if (length == 2)
        return at[0] == 0xC2 && at[1] < 0xA0;
    return at[0] == 0xE2 &&
           ((at[1] == 0x80 && at[2] >= 0xA8 && at[2] <= 0xAE) || (at[1] == 0x81 && at[2] >= 0xA6 && at[2] <= 0xA9));
}

void text_add_printable(struct buffer *out, const char *text)
{
    const char *end = text + strlen(text);
    while (text < end) {
        size_t length = text_utf8_length(text, (size_t)(end - text));
        if (length > 0 && !is_control((const unsigned char *)text, length)) {
            buffer_add(out, text, length);
            text += length;
            continue;
        }
        if (*text == '\n' || *text == '\r' || *text == '\t')
            buffer_add_text(out, *text == '\n' ? "\\n" : *text == '\r' ? "\\r" : "\\t");
        else
            buffer_printf(out, "\\x%02X", (unsigned char)*text);
        text++;
    }
}

void text_add_url_encoded(struct buffer *out, const char *text, const char *keep)
{
    for (; *text != '\0'; text++) {
        char c = *text;
        bool is_alphanumeric = (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
        if (is_alphanumeric || strchr("-._~", c) != NULL || (keep != NULL && strchr(keep, c) != NULL))
            buffer_add_char(out, c);
        else
            buffer_printf(out, "%%%02X", (unsigned char)c);
    }
}

struct short_text text_bytes(int64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double scaled = (double)bytes;
    size_t unit = 0;
    for (; scaled >= 999.5; unit++)
        scaled /= 1000;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0 && scaled < 99.95, scaled, units[unit]);
    return out;
}

static struct short_text two_units(int64_t ms, int64_t major_ms, const char *major, int64_t minor_ms, const char *minor)
{
    struct short_text out;
    int rest = (int)(ms % major_ms / minor_ms);
    if (rest == 0)
        snprintf(out.text, sizeof out.text, "%" PRId64 " %s", ms / major_ms, major);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 " %s %d %s", ms / major_ms, major, rest, minor);
    return out;
}

struct short_text text_bytes_like(int64_t bytes, int64_t model)
{
    bool is_binary = model % 1024 == 0 && (model % 1000 != 0 || model % (1 << 20) == 0);
    double step = is_binary ? 1024 : 1000, value = (double)bytes;
    const char *prefix = is_binary ? " KMGTPE" : " kMGTPE";
    for (; value >= step; prefix++)
        value /= step;
    struct short_text out;
    if (*prefix == ' ')
        snprintf(out.text, sizeof out.text, "%d B", (int)bytes);
    else
        snprintf(out.text, sizeof out.text, "%g %c%sB", ceil(value * 100 - 1e-6) / 100, *prefix, is_binary ? "i" : "");
    return out;
}

struct short_text text_duration(int64_t duration_ms)
{
    if (duration_ms >= DAY_MS)
        return two_units(duration_ms, DAY_MS, "d", HOUR_MS, "h");
    if (duration_ms >= HOUR_MS)
        return two_units(duration_ms, HOUR_MS, "h", MINUTE_MS, "min");
    if (duration_ms >= MINUTE_MS)
        return two_units(duration_ms, MINUTE_MS, "min", SECOND_MS, "s");
    struct short_text out;
    if (duration_ms >= SECOND_MS)
        snprintf(out.text, sizeof out.text, "%.*f s", duration_ms % SECOND_MS != 0, (double)duration_ms / 1000);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 " ms", duration_ms);
    return out;
}

struct short_text text_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    struct short_text out = {{0}};
    char *to = out.text;
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    return out;
}

struct digest text_sha256(const void *bytes, size_t size)
{
    static const char hex[] = "0123456789abcdef";
    unsigned char sum[SHA256_DIGEST_LENGTH];
    SHA256(bytes, size, sum);
    struct digest digest = {{0}};
    for (size_t i = 0; i < sizeof sum; i++) {
        digest.hex[2 * i] = hex[sum[i] >> 4];
        digest.hex[2 * i + 1] = hex[sum[i] & 15];
    }
    return digest;
}

struct digest digest_printf(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    struct digest digest = text_sha256(buffer_text(&text), text.size);
    buffer_free(&text);
    return digest;
}

bool digest_equal(struct digest a, struct digest b)
{
    return strcmp(a.hex, b.hex) == 0;
}

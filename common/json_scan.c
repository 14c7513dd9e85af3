#include "common/json_scan.h"

#include <ctype.h>
#include <endian.h>
#include <stdlib.h>

#define LITERAL(text) ((struct span){text, sizeof(text) - 1})

static bool fail(struct scan *scan, enum error_kind kind)
{
    if (scan->fault == ERROR_NONE)
        scan->fault = kind;
    scan->end = scan->at; /* nothing more can be read */
    return false;
}

static char current(const struct scan *scan)
{
    if (scan->at == scan->end)
        return '\0';
    return *scan->at;
}

static bool take(struct scan *scan, char byte)
{
    bool found = current(scan) == byte;
    scan->at += found;
    return found;
}

static bool take_token(struct scan *scan, char byte)
{
    bool found = scan_peek(scan) == byte;
    scan->at += found;
    return found;
}

/* The first quote, backslash or control character. Most of a payload is strings, so this goes by eight bytes. */
static const char *find_special(const char *at, const char *end)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    for (uint64_t word; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        /* A byte borrows where it is special. That may mark later bytes too, but never an earlier one. */
        uint64_t borrows = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
        uint64_t marks = borrows & ~word & ones * 0x80;
        if (marks != 0)
            return at + __builtin_ctzll(marks) / 8;
    }
    while (at < end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ')
        at++;
    return at;
}

/* "uXXXX" as a UTF-16 code unit; -1 if malformed. */
static long take_code_unit(struct scan *scan)
{
    char digits[5] = {0};
    if (!take(scan, 'u'))
        return -1;
    for (size_t i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)current(scan)))
            return -1;
        digits[i] = *scan->at++;
    }
    return strtol(digits, NULL, 16);
}

static bool skip_escape(struct scan *scan)
{
    if (current(scan) != '\0' && strchr("\"\\/bfnrt", current(scan)) != NULL) {
        scan->at++;
        return true;
    }
    long unit = take_code_unit(scan);
    if (unit < 0xD800 || unit > 0xDFFF)
        return unit >= 0;
    long second = unit < 0xDC00 && take(scan, '\\') ? take_code_unit(scan) : -1;
    return second >= 0xDC00 && second <= 0xDFFF;
}

static bool skip_string(struct scan *scan)
{
    scan->at++;
    do {
        scan->at = find_special(scan->at, scan->end);
        if (take(scan, '"'))
            return true;
    } while (take(scan, '\\') && skip_escape(scan));
    return false;
}

static bool skip_digits(struct scan *scan)
{
    const char *start = scan->at;
    while (current(scan) >= '0' && current(scan) <= '9')
        scan->at++;
    return scan->at > start;
}

static bool skip_number(struct scan *scan)
{
    take(scan, '-');
    if ((!take(scan, '0') && !skip_digits(scan)) || (take(scan, '.') && !skip_digits(scan)))
        return false;
    if (!take(scan, 'e') && !take(scan, 'E'))
        return true;
    if (!take(scan, '+'))
        take(scan, '-');
    return skip_digits(scan);
}

static bool descend(struct scan *scan)
{
    scan->at++;
    return ++scan->depth <= JSON_MAX_DEPTH || fail(scan, ERROR_LIMIT);
}

static bool skip_array(struct scan *scan)
{
    if (!descend(scan))
        return false;
    if (scan_peek(scan) != ']') {
        do
            scan_value(scan);
        while (take_token(scan, ','));
    }
    scan->depth--;
    return take_token(scan, ']');
}

static bool skip_value(struct scan *scan)
{
    switch (current(scan)) {
    case '"':
        return skip_string(scan);
    case '[':
        return skip_array(scan);
    case '{':
        scan_object(scan);
        for (struct span key; scan_member(scan, &key);)
            scan_value(scan);
        return true;
    case 't':
        return scan_literally(scan, LITERAL("true"));
    case 'f':
        return scan_literally(scan, LITERAL("false"));
    case 'n':
        return scan_literally(scan, LITERAL("null"));
    default:
        return skip_number(scan);
    }
}

struct span scan_value(struct scan *scan)
{
    scan_peek(scan);
    const char *start = scan->at;
    if (!skip_value(scan))
        fail(scan, ERROR_CORRUPT);
    return (struct span){start, (size_t)(scan->at - start)};
}

bool scan_object(struct scan *scan)
{
    scan->opened = scan_peek(scan) == '{' && descend(scan);
    return scan->opened;
}

bool scan_member(struct scan *scan, struct span *key)
{
    bool is_first = scan->opened;
    scan->opened = false;
    if (take_token(scan, '}')) {
        scan->depth--;
        return false;
    }
    if ((!is_first && !take(scan, ',')) || scan_peek(scan) != '"')
        return fail(scan, ERROR_CORRUPT);
    key->start = scan->at;
    bool closed = skip_string(scan);
    key->size = (size_t)(scan->at - key->start);
    return (closed && take_token(scan, ':')) || fail(scan, ERROR_CORRUPT);
}

struct scan scan_start(struct span text)
{
    struct scan scan = {.start = text.start, .at = text.start, .end = text.start + text.size};
    scan_literally(&scan, LITERAL("\xEF\xBB\xBF"));
    return scan;
}

bool scan_finish(struct scan *scan, struct error *err)
{
    scan_peek(scan);
    if (scan->fault == ERROR_LIMIT)
        return error_set(err, ERROR_LIMIT, "JSON is nested more than %d levels deep", JSON_MAX_DEPTH);
    if (scan->fault != ERROR_NONE || scan->at != scan->end)
        return error_set(err, ERROR_CORRUPT, "not valid JSON at byte %td", scan->at - scan->start);
    return true;
}

struct json *scan_to_tree(struct span value)
{
    struct error ignored;
    return json_parse(value.start, value.size, &ignored);
}

static int find_name(const char *text, size_t length, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t same = 0;
        while (same < length && names[i][same] == text[same])
            same++;
        if (same == length && names[i][same] == '\0')
            return (int)i;
    }
    return -1;
}

int scan_find_key(struct span key, const char *const *names, size_t count)
{
    int found = find_name(key.start + 1, key.size - 2, names, count);
    if (found >= 0 || memchr(key.start, '\\', key.size) == NULL)
        return found;
    struct json *plain = scan_to_tree(key);
    found = find_name(json_text(plain), strlen(json_text(plain)), names, count);
    json_free(plain);
    return found;
}

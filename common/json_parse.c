/* cJSON builds the tree. A pass over the text before it refuses what cJSON would let through or damage, and notes
 * where the numbers stand, so that they can be given their text back. */
#include "common/json.h"

#include "common/buffer.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <string.h>

struct number_span {
    size_t start, length;
};

struct prescan {
    struct buffer text; /* a copy, in which \u0000 becomes C0 80 as the scan passes it */
    const char *source;
    size_t size, at, copied;
    struct {
        struct number_span *items;
        size_t count, capacity;
    } numbers;
    size_t numbers_used;
};

static bool fail_at(const char *text, size_t offset, enum error_kind kind, const char *what, struct error *err)
{
    size_t line = 1, line_start = 0;
    for (size_t i = 0; i < offset; i++) {
        if (text[i] == '\n') {
            line++;
            line_start = i + 1;
        }
    }
    return error_set(err, kind, "line %zu, column %zu: %s", line, offset - line_start + 1, what);
}

static int peek(const struct prescan *scan, size_t ahead)
{
    return scan->size - scan->at > ahead ? (unsigned char)scan->source[scan->at + ahead] : 0;
}

static bool skip_digits(struct prescan *scan)
{
    size_t start = scan->at;
    while (isdigit(peek(scan, 0)))
        scan->at++;
    return scan->at > start;
}

static bool scan_number(struct prescan *scan)
{
    size_t start = scan->at;
    scan->at += peek(scan, 0) == '-';
    if ((peek(scan, 0) == '0' && isdigit(peek(scan, 1))) || !skip_digits(scan))
        return false;
    if (peek(scan, 0) == '.') {
        scan->at++;
        if (!skip_digits(scan))
            return false;
    }
    if (tolower(peek(scan, 0)) == 'e') {
        scan->at += peek(scan, 1) == '+' || peek(scan, 1) == '-' ? 2 : 1;
        if (!skip_digits(scan))
            return false;
    }
    *LIST_PUSH(&scan->numbers) = (struct number_span){start, scan->at - start};
    return true;
}

static bool scan_escape(struct prescan *scan)
{
    if (peek(scan, 1) != 'u') {
        if (peek(scan, 1) == 0)
            return false;
        scan->at += 2;
        return true;
    }
    for (size_t i = 2; i < 6; i++)
        if (!isxdigit(peek(scan, i)))
            return false;
    if (memcmp(scan->source + scan->at, "\\u0000", 6) == 0) {
        buffer_add(&scan->text, scan->source + scan->copied, scan->at - scan->copied);
        buffer_add_text(&scan->text, "\xC0\x80");
        scan->copied = scan->at + 6;
    }
    scan->at += 6;
    return true;
}

static bool scan_string(struct prescan *scan)
{
    for (scan->at++; peek(scan, 0) != '"';) {
        if (peek(scan, 0) < 0x20)
            return false;
        if (peek(scan, 0) != '\\')
            scan->at++;
        else if (!scan_escape(scan))
            return false;
    }
    scan->at++;
    return true;
}

static bool scan_all(struct prescan *scan, struct error *err)
{
    ptrdiff_t depth = 0;
    while (scan->at < scan->size) {
        int c = peek(scan, 0);
        if (c == '"') {
            if (!scan_string(scan))
                return fail_at(scan->source, scan->at, ERROR_CORRUPT, "malformed string in JSON", err);
        } else if (c == '-' || isdigit(c)) {
            if (!scan_number(scan))
                return fail_at(scan->source, scan->at, ERROR_CORRUPT, "malformed number in JSON", err);
        } else if (c > 0x7E || (c < 0x20 && c != '\t' && c != '\n' && c != '\r')) {
            return fail_at(scan->source, scan->at, ERROR_CORRUPT, "not valid JSON", err);
        } else {
            depth += (c == '[' || c == '{') - (c == ']' || c == '}');
            if (depth > JSON_MAX_DEPTH)
                return fail_at(scan->source, scan->at, ERROR_LIMIT, "JSON is nested more than 100 levels deep", err);
            scan->at++;
        }
    }
    buffer_add(&scan->text, scan->source + scan->copied, scan->size - scan->copied);
    return true;
}

/* The tree lists its numbers in the order of the text. */
static void restore_numbers(cJSON *node, struct prescan *scan)
{
    for (; node != NULL; node = node->next) {
        if (cJSON_IsNumber(node) && scan->numbers_used < scan->numbers.count) {
            struct number_span span = scan->numbers.items[scan->numbers_used++];
            node->type = cJSON_Raw;
            node->valuestring = mem_strndup(scan->source + span.start, span.length);
        }
        restore_numbers(node->child, scan);
    }
}

struct json *json_parse(const char *text, size_t size, struct error *err)
{
    size_t bom = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    struct prescan scan = {.source = size > 0 ? text + bom : "", .size = size - bom};
    cJSON *json = NULL;
    if (scan_all(&scan, err)) {
        const char *copy = buffer_text(&scan.text), *end = copy;
        json = cJSON_ParseWithLengthOpts(copy, scan.text.size + 1, &end, true);
        if (json == NULL)
            fail_at(copy, (size_t)(end - copy), ERROR_CORRUPT, "not valid JSON", err);
        restore_numbers(json, &scan);
    }
    buffer_free(&scan.text);
    mem_free(scan.numbers.items);
    return (struct json *)json;
}

struct json *json_parse_or_null(const char *text)
{
    struct error ignored;
    return text != NULL ? json_parse(text, strlen(text), &ignored) : NULL;
}

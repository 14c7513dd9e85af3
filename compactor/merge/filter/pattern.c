/* pattern.c: the filters `like` and `regex`. Each value of a dictionary is matched once, by PCRE2. */
#include "compactor/merge/filter/filter_kind.h"

#include "common/text.h"
#include "compactor/merge/java/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern_filter {
    const pcre2_code *code;
    bool needs_ascii;
};

/* Druid finds each run between two % at its first place, and never goes back; atomic groups do the same. */
static bool translate_like(const struct filter *filter, struct buffer *out, struct error *err)
{
    const char *at = filter->pattern.text, *end = at + filter->pattern.size;
    uint32_t escape = UINT32_MAX, code;
    if (filter->escape.size > 0 &&
        (text_utf8_decode(filter->escape.text, filter->escape.size, &escape) != filter->escape.size || escape > 0xFFFF))
        return error_set(err, ERROR_UNSUPPORTED, "its escape is not one character");
    bool escaping = false, ends_open = false;
    buffer_add_text(out, "(?s)\\A(?>");
    while (at < end) {
        size_t length = text_utf8_decode(at, (size_t)(end - at), &code);
        if (length == 0)
            return error_set(err, ERROR_UNSUPPORTED, "its pattern is not UTF-8");
        at += length;
        if (code == escape && !escaping) {
            escaping = true;
            continue;
        }
        ends_open = code == '%' && !escaping;
        if (ends_open)
            buffer_add_text(out, ")(?>.*?");
        else if (code == '_' && !escaping)
            buffer_add_char(out, '.');
        else
            buffer_printf(out, "\\x{%x}", code);
        escaping = false;
    }
    buffer_add_text(out, ends_open ? ")" : JAVA_REGEX_END ")");
    return true;
}

static void *allocate_in_arena(size_t size, void *arena)
{
    return arena_alloc(arena, size, 1);
}

static void leave_in_arena(void *memory, void *arena)
{
    (void)memory;
    (void)arena;
}

static const pcre2_code *compile(const struct buffer *text, struct arena *arena, struct error *err)
{
    pcre2_general_context *memory = pcre2_general_context_create(allocate_in_arena, leave_in_arena, arena);
    int fault;
    PCRE2_SIZE offset;
    const pcre2_code *code = pcre2_compile((PCRE2_SPTR)buffer_text(text), text->size, PCRE2_UTF, &fault, &offset,
                                           pcre2_compile_context_create(memory));
    if (code == NULL) {
        PCRE2_UCHAR message[128] = "";
        pcre2_get_error_message(fault, message, sizeof message);
        error_fill(err, ERROR_UNSUPPORTED, "its pattern is not supported: %s", (const char *)message);
    }
    return code;
}

static const void *prepare(const struct filter *filter, struct arena *arena, struct error *err)
{
    struct pattern_filter *pattern = arena_alloc(arena, 1, sizeof *pattern);
    struct buffer text = {0};
    if (filter->type == FILTER_LIKE
            ? translate_like(filter, &text, err)
            : java_regex_translate(slice_of_filter_value(filter->pattern), &text, &pattern->needs_ascii, err))
        pattern->code = compile(&text, arena, err);
    buffer_free(&text);
    return pattern->code != NULL ? pattern : NULL;
}

static bool judge_dictionary(const struct pattern_filter *pattern, const struct dictionary *dictionary, uint8_t *by_id,
                             struct error *err)
{
    /* Given neither, a match would take its memory from the pattern's arena, which threads share. */
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    pcre2_set_heap_limit(context, 64 * 1024);
    bool ok = true;
    for (uint32_t id = 0; ok && id < dictionary->count; id++) {
        struct slice value = dictionary->values[id];
        by_id[id] = TRUTH_UNKNOWN;
        if (value.data == NULL)
            continue;
        int found = pcre2_match(pattern->code, value.data, value.size, 0, 0, match, context);
        by_id[id] = (uint8_t)truth_of(found >= 0);
        if (found < 0 && found != PCRE2_ERROR_NOMATCH)
            ok = error_set(err, ERROR_UNSUPPORTED, "a value is not UTF-8, or matching it takes too many steps");
        else if (pattern->needs_ascii && !text_is_ascii(value.data, value.size))
            ok = error_set(err, ERROR_UNSUPPORTED, "\\b and lookbehind are supported only on values in ASCII");
    }
    pcre2_match_context_free(context);
    pcre2_match_data_free(match);
    return ok;
}

static bool judge_column(const void *prepared, struct vector *vector, uint8_t *truths, struct error *err)
{
    if (vector->type != COLUMN_STRING && vector->type != COLUMN_LONG)
        return error_set(err, ERROR_UNSUPPORTED, "like and regex are supported only on strings and longs");
    if (!vector_convert(vector, COLUMN_STRING, CONVERT_AS_DIMENSION, err))
        return false;
    uint8_t *by_id = mem_alloc(vector->dictionary.count, sizeof *by_id);
    bool ok = judge_dictionary(prepared, &vector->dictionary, by_id, err);
    filter_spread_truths(vector, by_id, truths);
    mem_free(by_id);
    return ok;
}

const struct filter_kind pattern_filter_kind = {prepare, .judge_column = judge_column};

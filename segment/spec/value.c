/* value.c: converting, ordering and comparing the values inside specs. */
#include "segment/spec/schema.h"

#include "common/text.h"
#include "segment/segment.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static struct json *convert_number(const char *text, enum field_kind kind)
{
    /* "5.000" is five thousand to many, so it is no way to write 5. */
    if (kind != FIELD_DECIMAL && text_ends_with(text, ".000"))
        return NULL;
    struct buffer digits = {0};
    for (const char *at = text; *at != '\0'; at++) {
        if (*at != '_' || at == text || !isdigit((unsigned char)at[-1]) || !isdigit((unsigned char)at[1]))
            buffer_add_char(&digits, *at);
    }
    struct error ignored;
    struct json *number = json_parse(buffer_text(&digits), digits.size, &ignored);
    buffer_free(&digits);
    struct json *result = NULL;
    int64_t whole;
    double decimal;
    if (kind != FIELD_DECIMAL && json_to_int64(number, &whole)) {
        result = json_new_int64(whole);
    } else if (kind == FIELD_DECIMAL && json_to_double(number, &decimal) && isfinite(decimal)) {
        /* Java gives every double a decimal point. */
        bool is_whole = fabs(decimal) < 1e7 && decimal == trunc(decimal);
        char *java = mem_printf("%.1f", decimal);
        result = is_whole ? json_new_number(java) : json_new_double(decimal);
        mem_free(java);
    }
    json_free(number);
    return result;
}

struct json *spec_convert(const struct json *value, enum field_kind kind)
{
    const char *text = json_is_string(value) || json_is_number(value) ? json_text(value) : NULL;
    if (json_is_bool(value))
        text = json_is_true(value) ? "true" : "false";
    if (text == NULL)
        return NULL;
    if (kind == FIELD_TEXT)
        return json_new_string(text);
    if (kind != FIELD_BOOL)
        return convert_number(text, kind);
    bool truth;
    return text_to_bool(text, &truth) ? json_new_bool(truth) : NULL;
}

/* Sorts the members of an object or the entries of a list. */
static void sort_children(struct json *parent, int (*compare)(const void *, const void *), bool drop_repeats)
{
    size_t count = json_count(parent);
    struct json **children = mem_alloc(count, sizeof *children);
    for (size_t i = 0; i < count; i++)
        children[i] = json_detach(parent, json_first(parent));
    mem_sort(children, count, sizeof *children, compare);
    struct json *last = NULL;
    for (size_t i = 0; i < count; i++) {
        if (drop_repeats && last != NULL && compare(&last, &children[i]) == 0) {
            json_free(children[i]);
        } else {
            last = children[i];
            json_append(parent, last);
        }
    }
    mem_free(children);
}

static int compare_numbers(const struct json *a, const struct json *b)
{
    int64_t whole_a;
    int64_t whole_b;
    if (json_to_int64(a, &whole_a) && json_to_int64(b, &whole_b))
        return (whole_a > whole_b) - (whole_a < whole_b);
    double decimal_a = 0;
    double decimal_b = 0;
    json_to_double(a, &decimal_a);
    json_to_double(b, &decimal_b);
    return (decimal_a > decimal_b) - (decimal_a < decimal_b);
}

/* Null comes first, and text is in Java's order. */
static int compare_values(const void *left, const void *right)
{
    const struct json *a = *(const struct json *const *)left;
    const struct json *b = *(const struct json *const *)right;
    if (json_type_of(a) != json_type_of(b))
        return (int)json_type_of(a) - (int)json_type_of(b);
    if (json_is_number(a))
        return compare_numbers(a, b);
    if (json_is_string(a))
        return segment_version_compare(json_text(a), json_text(b));
    char *text_a = json_print(a);
    char *text_b = json_print(b);
    int order = strcmp(text_a, text_b);
    mem_free(text_a);
    mem_free(text_b);
    return order;
}

void spec_make_set(struct json *list)
{
    sort_children(list, compare_values, true);
}

static int compare_keys(const void *left, const void *right)
{
    const char *a = json_key((*(const struct json *const *)left));
    const char *b = json_key((*(const struct json *const *)right));
    int order = (strcmp(b, "type") == 0) - (strcmp(a, "type") == 0);
    return order != 0 ? order : strcmp(a, b);
}

void spec_sort_members(struct json *spec, const struct spec_field *fields)
{
    sort_children(spec, compare_keys, false);
    for (const struct spec_field *field = fields; field->key != NULL; field++) {
        if ((field->flags & DERIVED) && json_get(spec, field->key) != NULL)
            json_append(spec, json_take(spec, field->key));
    }
}

struct json *spec_member(struct json *spec, const char *key)
{
    return json_get(spec, key) != NULL ? json_member(spec, key) : NULL;
}

void spec_fill(struct json *spec, const struct json *defaults)
{
    for (const struct json *member = json_is_object(defaults) ? json_first(defaults) : NULL; member != NULL;
         member = json_next(member)) {
        if (json_get(spec, json_key(member)) == NULL)
            json_set(spec, json_key(member), json_copy(member));
    }
}

void spec_mark_opaque(struct json *spec)
{
    json_flag(spec);
}

/* frontCoded's formatVersion went from 0 to 1 in Druid 37, and metadataCompression from none to zstd in 38. */
static bool is_moved_default(const struct json *spec, const char *key)
{
    if (strcmp(key, "formatVersion") == 0)
        return text_equal(json_get_string(spec, "type", NULL), "frontCoded");
    const char *codec = json_get_string(spec, key, "");
    return strcmp(key, "metadataCompression") == 0 && (strcmp(codec, "none") == 0 || strcmp(codec, "zstd") == 0);
}

bool spec_member_matches(const struct json *wanted, const struct json *actual, const char *key)
{
    const struct json *member = json_get(wanted, key);
    if (json_is_flagged(wanted) && (member == NULL || (json_is_false(member) && json_get(actual, key) == NULL)))
        return true;
    return (member == NULL && is_moved_default(actual, key)) || spec_matches(member, json_get(actual, key));
}

static bool members_match(const struct json *wanted, const struct json *actual)
{
    JSON_EACH(member, wanted) {
        if (!spec_member_matches(wanted, actual, json_key(member)))
            return false;
    }
    JSON_EACH(member, actual) {
        if (json_get(wanted, json_key(member)) == NULL && !spec_member_matches(wanted, actual, json_key(member)))
            return false;
    }
    return true;
}

bool spec_matches(const struct json *wanted, const struct json *actual)
{
    if (wanted == NULL || actual == NULL)
        return wanted == actual;
    if (json_is_object(wanted))
        return json_is_object(actual) && members_match(wanted, actual);
    if (!json_is_array(wanted) || !json_is_array(actual))
        return compare_values(&wanted, &actual) == 0;
    for (wanted = json_first(wanted), actual = json_first(actual); wanted != NULL && actual != NULL;
         wanted = json_next(wanted)) {
        if (!spec_matches(wanted, actual))
            return false;
        actual = json_next(actual);
    }
    return wanted == NULL && actual == NULL;
}

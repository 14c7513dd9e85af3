/* value.c: converting, ordering and comparing the values inside specs. */
#include "segment/spec/schema.h"

#include "common/text.h"
#include "segment/segment.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* cJSON has no use for `valueint` in an object, and copies it along. */
enum {
    OPAQUE_MARK = 1
};

static cJSON *convert_number(const char *text, enum field_kind kind)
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
    cJSON *number = json_parse(buffer_text(&digits), digits.size, &ignored);
    buffer_free(&digits);
    cJSON *result = NULL;
    int64_t whole;
    double decimal;
    if (kind != FIELD_DECIMAL && json_to_int64(number, &whole)) {
        result = json_new_int64(whole);
    } else if (kind == FIELD_DECIMAL && json_to_double(number, &decimal) && isfinite(decimal)) {
        /* Java gives every double a decimal point. */
        bool is_whole = fabs(decimal) < 1e7 && decimal == trunc(decimal);
        char *java = mem_printf("%.1f", decimal);
        result = is_whole ? cJSON_CreateRaw(java) : json_new_double(decimal);
        free(java);
    }
    cJSON_Delete(number);
    return result;
}

cJSON *spec_convert(const cJSON *value, enum field_kind kind)
{
    const char *text = cJSON_IsString(value) || json_is_number(value) ? value->valuestring : NULL;
    if (cJSON_IsBool(value))
        text = cJSON_IsTrue(value) ? "true" : "false";
    if (text == NULL)
        return NULL;
    if (kind == FIELD_TEXT)
        return json_new_string(text);
    if (kind != FIELD_BOOL)
        return convert_number(text, kind);
    bool truth;
    return text_to_bool(text, &truth) ? cJSON_CreateBool(truth) : NULL;
}

/* Sorts the members of an object or the entries of a list. */
static void sort_children(cJSON *parent, int (*compare)(const void *, const void *), bool drop_repeats)
{
    size_t count = (size_t)cJSON_GetArraySize(parent);
    cJSON **children = mem_alloc(count, sizeof *children);
    for (size_t i = 0; i < count; i++)
        children[i] = cJSON_DetachItemViaPointer(parent, parent->child);
    mem_sort(children, count, sizeof *children, compare);
    cJSON *last = NULL;
    for (size_t i = 0; i < count; i++) {
        if (drop_repeats && last != NULL && compare(&last, &children[i]) == 0) {
            cJSON_Delete(children[i]);
        } else {
            last = children[i];
            cJSON_AddItemToArray(parent, last);
        }
    }
    free(children);
}

static int compare_numbers(const cJSON *a, const cJSON *b)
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
    const cJSON *a = *(const cJSON *const *)left;
    const cJSON *b = *(const cJSON *const *)right;
    if (a->type != b->type)
        return a->type - b->type;
    if (json_is_number(a))
        return compare_numbers(a, b);
    if (cJSON_IsString(a))
        return segment_version_compare(a->valuestring, b->valuestring);
    char *text_a = json_print(a);
    char *text_b = json_print(b);
    int order = strcmp(text_a, text_b);
    free(text_a);
    free(text_b);
    return order;
}

void spec_make_set(cJSON *list)
{
    sort_children(list, compare_values, true);
}

static int compare_keys(const void *left, const void *right)
{
    const char *a = (*(const cJSON *const *)left)->string;
    const char *b = (*(const cJSON *const *)right)->string;
    int order = (strcmp(b, "type") == 0) - (strcmp(a, "type") == 0);
    return order != 0 ? order : strcmp(a, b);
}

void spec_sort_members(cJSON *spec, const struct spec_field *fields)
{
    sort_children(spec, compare_keys, false);
    for (const struct spec_field *field = fields; field->key != NULL; field++) {
        if ((field->flags & DERIVED) && json_get(spec, field->key) != NULL)
            cJSON_AddItemToArray(spec, cJSON_DetachItemFromObjectCaseSensitive(spec, field->key));
    }
}

cJSON *spec_member(cJSON *spec, const char *key)
{
    return json_get(spec, key) != NULL ? cJSON_GetObjectItemCaseSensitive(spec, key) : NULL;
}

void spec_fill(cJSON *spec, const cJSON *defaults)
{
    for (const cJSON *member = cJSON_IsObject(defaults) ? defaults->child : NULL; member != NULL;
         member = member->next) {
        if (json_get(spec, member->string) == NULL)
            json_set(spec, member->string, json_copy(member));
    }
}

void spec_mark_opaque(cJSON *spec)
{
    spec->valueint = OPAQUE_MARK;
}

/* frontCoded's formatVersion went from 0 to 1 in Druid 37, and metadataCompression from none to zstd in 38. */
static bool is_moved_default(const cJSON *spec, const char *key)
{
    if (strcmp(key, "formatVersion") == 0)
        return text_equal(json_get_string(spec, "type", NULL), "frontCoded");
    const char *codec = json_get_string(spec, key, "");
    return strcmp(key, "metadataCompression") == 0 && (strcmp(codec, "none") == 0 || strcmp(codec, "zstd") == 0);
}

bool spec_member_matches(const cJSON *wanted, const cJSON *actual, const char *key)
{
    const cJSON *member = json_get(wanted, key);
    if (wanted->valueint == OPAQUE_MARK && (member == NULL || (cJSON_IsFalse(member) && json_get(actual, key) == NULL)))
        return true;
    return (member == NULL && is_moved_default(actual, key)) || spec_matches(member, json_get(actual, key));
}

static bool members_match(const cJSON *wanted, const cJSON *actual)
{
    for (const cJSON *member = wanted->child; member != NULL; member = member->next) {
        if (!spec_member_matches(wanted, actual, member->string))
            return false;
    }
    for (const cJSON *member = actual->child; member != NULL; member = member->next) {
        if (json_get(wanted, member->string) == NULL && !spec_member_matches(wanted, actual, member->string))
            return false;
    }
    return true;
}

bool spec_matches(const cJSON *wanted, const cJSON *actual)
{
    if (wanted == NULL || actual == NULL)
        return wanted == actual;
    if (cJSON_IsObject(wanted))
        return cJSON_IsObject(actual) && members_match(wanted, actual);
    if (!cJSON_IsArray(wanted) || !cJSON_IsArray(actual))
        return compare_values(&wanted, &actual) == 0;
    for (wanted = wanted->child, actual = actual->child; wanted != NULL && actual != NULL; wanted = wanted->next) {
        if (!spec_matches(wanted, actual))
            return false;
        actual = actual->next;
    }
    return wanted == NULL && actual == NULL;
}

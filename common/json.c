/* A `struct json` is a cJSON node. cJSON holds numbers as doubles, so ours are raw nodes, which keep their text. */
#include "common/json.h"

#include "common/json_writer.h"
#include "common/text.h"

#include <cjson/cJSON.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static void *allocate(size_t size)
{
    return mem_resize(NULL, size, 1);
}

/* With an allocator that never fails, no caller has to check the nodes that it makes. */
__attribute__((constructor)) static void install_allocator(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = allocate, .free_fn = mem_free});
}

static cJSON *node(const struct json *json)
{
    return (cJSON *)json;
}

char *json_print(const struct json *json)
{
    struct buffer text = {0};
    json_write_tree(&(struct json_writer){.out = &text}, NULL, json);
    return buffer_take(&text);
}

struct json *json_copy(const struct json *json)
{
    return (struct json *)cJSON_Duplicate(node(json), true);
}

struct json *json_borrow(const struct json *object)
{
    return (struct json *)cJSON_CreateObjectReference(node(object)->child);
}

void json_free(struct json *json)
{
    cJSON_Delete(node(json));
}

bool json_equal(const struct json *a, const struct json *b)
{
    return cJSON_Compare(node(a), node(b), true);
}

enum json_type json_type_of(const struct json *json)
{
    if (json_is_bool(json))
        return json_is_true(json) ? JSON_TRUE : JSON_FALSE;
    if (json_is_string(json))
        return JSON_STRING;
    if (json_is_number(json))
        return JSON_NUMBER;
    if (json_is_array(json))
        return JSON_ARRAY;
    return json_is_object(json) ? JSON_OBJECT : JSON_NULL;
}

bool json_is_object(const struct json *json)
{
    return cJSON_IsObject(node(json));
}

bool json_is_array(const struct json *json)
{
    return cJSON_IsArray(node(json));
}

bool json_is_string(const struct json *json)
{
    return cJSON_IsString(node(json));
}

bool json_is_bool(const struct json *json)
{
    return cJSON_IsBool(node(json));
}

bool json_is_true(const struct json *json)
{
    return cJSON_IsTrue(node(json));
}

bool json_is_false(const struct json *json)
{
    return cJSON_IsFalse(node(json));
}

bool json_is_null(const struct json *json)
{
    return cJSON_IsNull(node(json));
}

struct json *json_first(const struct json *parent)
{
    return parent != NULL ? (struct json *)node(parent)->child : NULL;
}

struct json *json_next(const struct json *item)
{
    return item != NULL ? (struct json *)node(item)->next : NULL;
}

size_t json_count(const struct json *parent)
{
    return (size_t)cJSON_GetArraySize(node(parent));
}

struct json *json_at(const struct json *parent, size_t index)
{
    struct json *item = json_first(parent);
    for (; item != NULL && index > 0; index--)
        item = json_next(item);
    return item;
}

struct json *json_member(const struct json *object, const char *key)
{
    return (struct json *)cJSON_GetObjectItemCaseSensitive(node(object), key);
}

const char *json_key(const struct json *member)
{
    return member != NULL ? node(member)->string : NULL;
}

const char *json_string(const struct json *json)
{
    return cJSON_GetStringValue(node(json));
}

const char *json_text(const struct json *json)
{
    return json != NULL ? node(json)->valuestring : NULL;
}

const struct json *json_get(const struct json *object, const char *key)
{
    const struct json *member = json_is_object(object) ? json_member(object, key) : NULL;
    return json_is_null(member) ? NULL : member;
}

const char *json_get_string(const struct json *object, const char *key, const char *fallback)
{
    const char *text = json_string(json_get(object, key));
    return text != NULL ? text : fallback;
}

int64_t json_get_int64(const struct json *object, const char *key, int64_t fallback)
{
    int64_t value;
    return json_to_int64(json_get(object, key), &value) ? value : fallback;
}

double json_get_double(const struct json *object, const char *key, double fallback)
{
    double value;
    return json_to_double(json_get(object, key), &value) ? value : fallback;
}

bool json_get_bool(const struct json *object, const char *key, bool fallback)
{
    const struct json *member = json_get(object, key);
    return json_is_bool(member) ? json_is_true(member) : fallback;
}

bool json_is_number(const struct json *json)
{
    return cJSON_IsRaw(node(json));
}

bool json_to_int64(const struct json *json, int64_t *value)
{
    if (!json_is_number(json))
        return false;
    if (text_to_int64(json_text(json), value))
        return true;
    /* Tools that hold numbers as doubles print INT64_MAX as 2^63, and Druid takes that back. */
    double real = strtod(json_text(json), NULL);
    if (real != floor(real) || real > 0x1p63 || real <= -0x1p63)
        return false;
    *value = real == 0x1p63 ? INT64_MAX : (int64_t)real;
    return true;
}

bool json_to_double(const struct json *json, double *value)
{
    if (!json_is_number(json))
        return false;
    *value = strtod(json_text(json), NULL);
    return true;
}

struct json *json_new_object(void)
{
    return (struct json *)cJSON_CreateObject();
}

struct json *json_new_array(void)
{
    return (struct json *)cJSON_CreateArray();
}

struct json *json_new_null(void)
{
    return (struct json *)cJSON_CreateNull();
}

struct json *json_new_bool(bool value)
{
    return (struct json *)cJSON_CreateBool(value);
}

struct json *json_new_number(const char *text)
{
    return (struct json *)cJSON_CreateRaw(text);
}

struct json *json_new_int64(int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return json_new_number(text);
}

struct json *json_new_double(double value)
{
    if (!isfinite(value))
        return json_new_null();
    struct buffer text = {0};
    json_write_double(&(struct json_writer){.out = &text}, NULL, value);
    struct json *json = json_new_number(text.data);
    buffer_free(&text);
    return json;
}

struct json *json_new_string(const char *text)
{
    return text != NULL ? (struct json *)cJSON_CreateString(text) : json_new_null();
}

struct json *json_set(struct json *object, const char *key, struct json *value)
{
    if (value == NULL)
        value = json_new_null();
    if (json_member(object, key) != NULL)
        cJSON_ReplaceItemInObjectCaseSensitive(node(object), key, node(value));
    else
        cJSON_AddItemToObject(node(object), key, node(value));
    return value;
}

void json_set_string(struct json *object, const char *key, const char *text)
{
    json_set(object, key, json_new_string(text));
}

void json_set_int64(struct json *object, const char *key, int64_t value)
{
    json_set(object, key, json_new_int64(value));
}

void json_set_bool(struct json *object, const char *key, bool value)
{
    json_set(object, key, json_new_bool(value));
}

void json_append(struct json *array, struct json *item)
{
    cJSON_AddItemToArray(node(array), node(item));
}

void json_replace(struct json *parent, struct json *item, struct json *replacement)
{
    mem_free(node(replacement)->string);
    node(replacement)->string = mem_strdup(json_key(item));
    cJSON_ReplaceItemViaPointer(node(parent), node(item), node(replacement));
}

void json_remove(struct json *object, const char *key)
{
    json_free(json_take(object, key));
}

struct json *json_take(struct json *object, const char *key)
{
    return (struct json *)cJSON_DetachItemFromObjectCaseSensitive(node(object), key);
}

struct json *json_detach(struct json *parent, struct json *item)
{
    return (struct json *)cJSON_DetachItemViaPointer(node(parent), node(item));
}

/* An object has no use for the field in which cJSON keeps a number. */
void json_flag(struct json *object)
{
    node(object)->valueint = 1;
}

bool json_is_flagged(const struct json *object)
{
    return json_is_object(object) && node(object)->valueint == 1;
}

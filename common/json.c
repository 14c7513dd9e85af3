#include "common/json.h"

#include "common/json_writer.h"
#include "common/text.h"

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
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = allocate, .free_fn = free});
}

char *json_print(const cJSON *json)
{
    struct buffer text = {0};
    json_write_tree(&(struct json_writer){.out = &text}, NULL, json);
    return buffer_take(&text);
}

cJSON *json_copy(const cJSON *json)
{
    return cJSON_Duplicate(json, true);
}

const cJSON *json_get(const cJSON *object, const char *key)
{
    const cJSON *member = cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
    return cJSON_IsNull(member) ? NULL : member;
}

const char *json_get_string(const cJSON *object, const char *key, const char *fallback)
{
    const char *text = cJSON_GetStringValue(json_get(object, key));
    return text != NULL ? text : fallback;
}

int64_t json_get_int64(const cJSON *object, const char *key, int64_t fallback)
{
    int64_t value;
    return json_to_int64(json_get(object, key), &value) ? value : fallback;
}

double json_get_double(const cJSON *object, const char *key, double fallback)
{
    double value;
    return json_to_double(json_get(object, key), &value) ? value : fallback;
}

bool json_get_bool(const cJSON *object, const char *key, bool fallback)
{
    const cJSON *member = json_get(object, key);
    return cJSON_IsBool(member) ? cJSON_IsTrue(member) : fallback;
}

bool json_is_number(const cJSON *json)
{
    return json != NULL && cJSON_IsRaw(json);
}

bool json_to_int64(const cJSON *json, int64_t *value)
{
    if (!json_is_number(json))
        return false;
    if (text_to_int64(json->valuestring, value))
        return true;
    /* Tools that hold numbers as doubles print INT64_MAX as 2^63, and Druid takes that back. */
    double real = strtod(json->valuestring, NULL);
    if (real != floor(real) || real > 0x1p63 || real <= -0x1p63)
        return false;
    *value = real == 0x1p63 ? INT64_MAX : (int64_t)real;
    return true;
}

bool json_to_double(const cJSON *json, double *value)
{
    if (!json_is_number(json))
        return false;
    *value = strtod(json->valuestring, NULL);
    return true;
}

cJSON *json_new_int64(int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return cJSON_CreateRaw(text);
}

cJSON *json_new_double(double value)
{
    if (!isfinite(value))
        return cJSON_CreateNull();
    struct buffer text = {0};
    json_write_double(&(struct json_writer){.out = &text}, NULL, value);
    cJSON *json = cJSON_CreateRaw(text.data);
    buffer_free(&text);
    return json;
}

cJSON *json_new_string(const char *text)
{
    return text != NULL ? cJSON_CreateString(text) : cJSON_CreateNull();
}

cJSON *json_set(cJSON *object, const char *key, cJSON *value)
{
    if (value == NULL)
        value = cJSON_CreateNull();
    if (cJSON_GetObjectItemCaseSensitive(object, key) != NULL)
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
    else
        cJSON_AddItemToObject(object, key, value);
    return value;
}

void json_set_string(cJSON *object, const char *key, const char *text)
{
    json_set(object, key, json_new_string(text));
}

void json_set_int64(cJSON *object, const char *key, int64_t value)
{
    json_set(object, key, json_new_int64(value));
}

void json_set_bool(cJSON *object, const char *key, bool value)
{
    json_set(object, key, cJSON_CreateBool(value));
}

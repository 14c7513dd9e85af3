/* json.h: cJSON trees whose numbers and strings stay exact.
 * cJSON holds numbers as doubles, so here a number is a cJSON_Raw node that keeps its text: make and read numbers
 * with the functions below, never with cJSON's. U+0000 inside a string is held as the bytes C0 80.
 * Building a tree cannot fail. Trees are freed with cJSON_Delete(); readers may share one that nobody changes. */
#pragma once

#include "common/error.h"

#include <cjson/cJSON.h>
#include <stdint.h>

enum {
    JSON_MAX_DEPTH = 100
};

/* One whole document, after an optional BOM. On failure: NULL, with the line and column in the message. */
cJSON *json_parse(const char *text, size_t size, struct error *err);
/* For text that tamp wrote itself and can do without. NULL if it is NULL or broken. */
cJSON *json_parse_or_null(const char *text);
/* Compact text, which the caller frees. A NULL tree prints as "null". */
char *json_print(const cJSON *json);
/* A deep copy; NULL for NULL. */
cJSON *json_copy(const cJSON *json);

/* The member `key`; NULL if it is absent or null, or if `object` is NULL or no object. So calls may be nested. */
const cJSON *json_get(const cJSON *object, const char *key);
/* The member's value, or `fallback` if it is absent or of another type. */
const char *json_get_string(const cJSON *object, const char *key, const char *fallback);
int64_t json_get_int64(const cJSON *object, const char *key, int64_t fallback);
double json_get_double(const cJSON *object, const char *key, double fallback);
bool json_get_bool(const cJSON *object, const char *key, bool fallback);

bool json_is_number(const cJSON *json);
/* False unless the node is a whole number that fits. 5e6 is one, and 2^63 reads as INT64_MAX, as in Druid. */
bool json_to_int64(const cJSON *json, int64_t *value);
bool json_to_double(const cJSON *json, double *value);

cJSON *json_new_int64(int64_t value);
/* null unless finite. */
cJSON *json_new_double(double value);
/* null for NULL. */
cJSON *json_new_string(const char *text);

/* Adds or replaces a member. The object takes `value`; NULL is stored as null. Returns the stored node. */
cJSON *json_set(cJSON *object, const char *key, cJSON *value);
void json_set_string(cJSON *object, const char *key, const char *text);
void json_set_int64(cJSON *object, const char *key, int64_t value);
void json_set_bool(cJSON *object, const char *key, bool value);

/* json.h: JSON trees whose numbers and strings stay exact. A number keeps its text, and U+0000 inside a string is held
 * as the bytes C0 80. Building a tree cannot fail. Readers may share a tree that nobody changes. Every function that
 * only looks accepts NULL, so calls may be nested. */
#pragma once

#include "common/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    JSON_MAX_DEPTH = 100
};

struct json;

/* One whole document, after an optional BOM. On failure: NULL, with the line and column in the message. */
struct json *json_parse(const char *text, size_t size, struct error *err);
/* For text that tamp wrote itself and can do without. NULL if it is NULL or broken. */
struct json *json_parse_or_null(const char *text);
/* Compact text, which the caller frees. A NULL tree prints as "null". */
char *json_print(const struct json *json);
/* A deep copy; NULL for NULL. */
struct json *json_copy(const struct json *json);
/* Frees a tree that is in no other. Accepts NULL. */
void json_free(struct json *json);
/* Members may stand in any order; numbers are compared by their text. False if either is NULL. */
bool json_equal(const struct json *a, const struct json *b);

enum json_type {
    JSON_FALSE,
    JSON_TRUE,
    JSON_NULL,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
    JSON_NUMBER,
};

/* JSON_NULL for NULL too. */
enum json_type json_type_of(const struct json *json);
bool json_is_object(const struct json *json);
bool json_is_array(const struct json *json);
bool json_is_string(const struct json *json);
bool json_is_bool(const struct json *json);
bool json_is_true(const struct json *json);
bool json_is_false(const struct json *json);
/* True for JSON's null, and not for NULL. */
bool json_is_null(const struct json *json);

/* The items of an array, or the members of an object. As with strchr(), a result may be changed if its tree may. */
struct json *json_first(const struct json *parent);
struct json *json_next(const struct json *item);
#define JSON_EACH(item, parent)                                                                                        \
    for (const struct json *(item) = json_first(parent); (item) != NULL; (item) = json_next(item))
/* These two walk the list. */
size_t json_count(const struct json *parent);
struct json *json_at(const struct json *parent, size_t index);
/* The member `key`, even a null one; NULL if it is absent. */
struct json *json_member(const struct json *object, const char *key);

/* The key of an object's member. */
const char *json_key(const struct json *member);
/* NULL unless it is a string. */
const char *json_string(const struct json *json);
/* A string, or a number as it was written; NULL for anything else. */
const char *json_text(const struct json *json);

/* The member `key`; NULL if it is absent or null, or if `object` is NULL or no object. So calls may be nested. */
const struct json *json_get(const struct json *object, const char *key);
/* The member's value, or `fallback` if it is absent or of another type. */
const char *json_get_string(const struct json *object, const char *key, const char *fallback);
int64_t json_get_int64(const struct json *object, const char *key, int64_t fallback);
double json_get_double(const struct json *object, const char *key, double fallback);
bool json_get_bool(const struct json *object, const char *key, bool fallback);

bool json_is_number(const struct json *json);
/* False unless the node is a whole number that fits. 5e6 is one, and 2^63 reads as INT64_MAX, as in Druid. */
bool json_to_int64(const struct json *json, int64_t *value);
bool json_to_double(const struct json *json, double *value);

struct json *json_new_object(void);
struct json *json_new_array(void);
struct json *json_new_null(void);
struct json *json_new_bool(bool value);
/* `text` is a number as JSON spells it. */
struct json *json_new_number(const char *text);
struct json *json_new_int64(int64_t value);
/* null unless finite. */
struct json *json_new_double(double value);
/* null for NULL. */
struct json *json_new_string(const char *text);

/* Adds or replaces a member. The object takes `value`; NULL is stored as null. Returns the stored node. */
struct json *json_set(struct json *object, const char *key, struct json *value);
void json_set_string(struct json *object, const char *key, const char *text);
void json_set_int64(struct json *object, const char *key, int64_t value);
void json_set_bool(struct json *object, const char *key, bool value);
/* The array takes `item`. */
void json_append(struct json *array, struct json *item);
/* Frees `item`, and puts `replacement` in its place, under its key if it has one. */
void json_replace(struct json *parent, struct json *item, struct json *replacement);
/* Frees the member, if there is one. */
void json_remove(struct json *object, const char *key);
/* Both take a node out of its parent, and hand it to the caller. The first gives NULL if there is no such member. */
struct json *json_take(struct json *object, const char *key);
struct json *json_detach(struct json *parent, struct json *item);

/* One bit on an object that is its owner's to use. Copies keep it, and it is not printed. */
void json_flag(struct json *object);
bool json_is_flagged(const struct json *object);

/* The one exception to the rule that a tree owns all that is in it: this stands for an object of another tree, without
 * a copy of its members. That object must neither change nor be freed while this is in use, and this must not be
 * changed. */
struct json *json_borrow(const struct json *object);

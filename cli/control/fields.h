/* fields.h: members of the JSON documents as people read them. One that is null or absent reads "-". */
#pragma once

#include "cli/terminal/table.h"
#include "common/text.h"
#include "segment/interval.h"

/* The indent of facts and tables under a heading. */
#define FACTS_INDENT 2

/* Goes through the array that is the member `key` of `object`, if there is one. */
#define FOR_EACH_ITEM(item, object, key)                                                                               \
    for (const struct json *(item) = field_first(object, key); (item) != NULL; (item) = json_next(item))

/* A few words returned by value, for use inside one printf call. */
struct phrase {
    char text[sizeof(struct interval_text)];
};

/* NULL unless the member is an array or object with an item. */
const struct json *field_first(const struct json *object, const char *key);
const char *field_text(const struct json *object, const char *key);
struct short_text field_count(const struct json *object, const char *key);
struct short_text field_bytes(const struct json *object, const char *key);
struct short_text field_duration(const struct json *object, const char *key);
/* 0 if it is null. */
int64_t field_instant_ms(const struct json *object, const char *key);
/* "3 min ago", "in 2 h". */
struct phrase field_relative_time(const struct json *object, const char *key);
/* The member "interval" without its trailing zeros, in a form that commands take: "2026-05-01/2026-05-02". */
struct phrase field_short_interval(const struct json *object);
/* Adds "partitionsSpec.targetRowsPerSegment: 1000 -> 1200". */
void field_add_difference(struct buffer *out, const struct json *difference);

/* The style of a verdict, or of a task's outcome or state. */
enum style style_of_code(const char *code);
/* That of an item of "losses". */
enum style style_of_loss(const struct json *loss);
/* "1 segment", "1,200 segments". */
struct phrase counted(int64_t count, const char *noun);
/* Says how many items of the document's list follow those that it holds, if any do. */
void show_rest(struct screen *screen, const struct json *document, const char *list_key, int64_t offset);

/* Adds a row to a table of facts, unless the string `key` is null. */
void fact_if_given(struct table *facts, const char *label, enum style style, const struct json *object,
                   const char *key);

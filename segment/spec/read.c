/* read.c: walks a spec along its table. */
#include "segment/spec/schema.h"

#include "common/text.h"
#include "segment/granularity.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

struct name_list {
    const char **items;
    size_t count, capacity;
};

/* Returns the length to which leave() goes back. */
static size_t enter(struct key_path *path, const char *key)
{
    size_t length = strlen(path->text);
    snprintf(path->text + length, sizeof path->text - length, "%s%.100s", length > 0 ? "." : "", key);
    return length;
}

static void leave(struct key_path *path, size_t length)
{
    path->text[length] = '\0';
}

bool spec_fail(struct spec_reader *reader, const char *key, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    if (key != NULL)
        enter(&reader->where, key);
    error_set(reader->err, ERROR_CONFIG, "%s", buffer_text(&message));
    buffer_free(&message);
    return false;
}

static struct json *fail_expecting(struct spec_reader *reader, const char *expected, const struct json *value)
{
    char *text = json_print(value);
    spec_fail(reader, NULL, "expected %s, not %.80s", expected, text);
    if (json_is_string(value) && strchr(text, ',') != NULL && text[strspn(text, "\"0123456789, ")] == '\0')
        error_hint(reader->err, "write the number without commas");
    mem_free(text);
    return NULL;
}

static void add_names(struct name_list *list, const char *const *names)
{
    for (; *names != NULL; names++)
        *LIST_PUSH(list) = *names;
}

/* Frees `known`, as the next function does. */
static struct json *fail_choosing(struct spec_reader *reader, const struct json *value, struct name_list known)
{
    struct buffer expected = {0};
    for (size_t i = 0; i < known.count; i++)
        buffer_printf(&expected, "%s%s", i == 0 ? "" : i + 1 < known.count ? ", " : " or ", known.items[i]);
    fail_expecting(reader, buffer_text(&expected), value);
    buffer_free(&expected);
    mem_free(known.items);
    return NULL;
}

static void note_unknown(struct spec_reader *reader, const struct spec_family *family, const char *name, bool is_type,
                         struct name_list known)
{
    if (reader->unknown != NULL) {
        struct unknown_name *unknown = LIST_PUSH(reader->unknown);
        *unknown = (struct unknown_name){
            .where = reader->where,
            .name = arena_strdup(reader->arena, name),
            .is_type = is_type,
            .is_sent = !family->closed,
            .known = arena_copy(reader->arena, known.items, known.count, sizeof *known.items),
            .known_count = known.count,
        };
        enter(&unknown->where, is_type ? "type" : name);
    }
    mem_free(known.items);
}

static const char *find_name(const char *const *names, const char *text)
{
    while (*names != NULL && strcasecmp(*names, text) != 0)
        names++;
    return *names;
}

static struct json *copy_opaque(const struct json *json)
{
    if (!json_is_object(json) && !json_is_array(json))
        return json_copy(json);
    struct json *copy = json_is_object(json) ? json_new_object() : json_new_array();
    JSON_EACH(child, json) {
        if (json_is_array(json))
            json_append(copy, copy_opaque(child));
        else if (!json_is_null(child))
            json_set(copy, json_key(child), copy_opaque(child));
    }
    if (json_is_object(json)) {
        spec_sort_members(copy, NO_FIELDS);
        spec_mark_opaque(copy);
    }
    return copy;
}

static struct json *read_choice(struct spec_reader *reader, const char *const *choices, const struct json *value)
{
    /* Druid writes a few choices as objects that hold only a type. */
    const char *name =
        find_name(choices, json_is_string(value) ? json_text(value) : json_get_string(value, "type", ""));
    if (name != NULL)
        return json_new_string(name);
    struct name_list known = {0};
    add_names(&known, choices);
    return fail_choosing(reader, value, known);
}

/* NULL for a value that Druid's own types would refuse; they set the error. */
static struct json *read_time(struct spec_reader *reader, enum field_kind kind, const struct json *value)
{
    struct granularity granularity;
    struct interval interval;
    const char *text = json_is_string(value) ? json_text(value) : "";
    if (kind == FIELD_GRANULARITY && granularity_parse(value, &granularity, reader->err))
        return granularity_to_json(&granularity);
    if (kind == FIELD_INTERVAL && interval_parse(text, strlen(text), &interval, reader->err))
        return json_new_string(interval_format(interval).text);
    reader->err->kind = ERROR_CONFIG;
    return NULL;
}

static struct json *read_scalar(struct spec_reader *reader, enum field_kind kind, const struct json *value)
{
    static const char *const expected[] = {
        [FIELD_TEXT] = "text",        [FIELD_BOOL] = "true or false",          [FIELD_INTEGER] = "a whole number",
        [FIELD_DECIMAL] = "a number", [FIELD_ROWS] = "a whole number above 0",
    };
    struct json *result = spec_convert(value, kind);
    int64_t rows;
    if (kind == FIELD_ROWS && json_to_int64(result, &rows) && rows <= 0) {
        json_free(result);
        result = NULL;
    }
    return result != NULL ? result : fail_expecting(reader, expected[kind], value);
}

static struct json *read_value(struct spec_reader *reader, const struct spec_field *field, const struct json *value)
{
    if (field->kind == FIELD_ANY || ((field->flags & SET) && json_is_null(value)))
        return copy_opaque(value);
    if (field->kind == FIELD_SPEC)
        return spec_read(reader, field->family, value);
    if (field->kind == FIELD_CHOICE)
        return read_choice(reader, field->choices, value);
    if (field->kind == FIELD_GRANULARITY || field->kind == FIELD_INTERVAL)
        return read_time(reader, field->kind, value);
    return read_scalar(reader, field->kind, value);
}

static struct json *read_list(struct spec_reader *reader, const struct spec_field *field, const struct json *value)
{
    if (!json_is_array(value))
        return fail_expecting(reader, "a list", value);
    if (json_first(value) == NULL && (field->flags & REQUIRED) && !(field->flags & SET))
        return fail_expecting(reader, "a list with at least one entry", value);
    struct json *list = json_new_array();
    size_t index = 0;
    JSON_EACH(entry, value) {
        char position[24];
        snprintf(position, sizeof position, "%zu", index++);
        size_t length = enter(&reader->where, position);
        struct json *result = read_value(reader, field, entry);
        if (result == NULL) {
            json_free(list);
            return NULL;
        }
        json_append(list, result);
        leave(&reader->where, length);
    }
    if (field->flags & SET)
        spec_make_set(list);
    return list;
}

/* The member that sets the field, under its key or its alias. */
static const struct json *find_member(const struct json *json, const struct spec_field *field, const char *key)
{
    const struct json *member = key != NULL && !(field->flags & DERIVED) ? json_get(json, key) : NULL;
    bool unset = member != NULL && field->kind == FIELD_ROWS && (json_is_string(member) || json_is_number(member)) &&
                 strcmp(json_text(member), "-1") == 0;
    return unset ? NULL : member;
}

static bool is_written(enum spec_form form, const struct spec_field *field, const struct json *value,
                       const struct json *fallback)
{
    if (value == NULL)
        return form == SPEC_HASHED && (field->flags & WRITES_NULL);
    if ((field->flags & OMITS_DEFAULT) && spec_matches(fallback, value))
        return false;
    return form == SPEC_HASHED || !(field->flags & (form == SPEC_NORMAL ? DERIVED | UNCOMPARED : DERIVED));
}

static bool read_field(struct spec_reader *reader, const struct spec_field *field, const struct json *json,
                       struct json *spec)
{
    const struct json *member = find_member(json, field, field->key);
    const struct json *aliased = find_member(json, field, field->alias);
    if (member != NULL && aliased != NULL && field->kind == FIELD_ROWS)
        return spec_fail(reader, field->alias, "this is an older name for %s; set only one of them", field->key);
    if (member == NULL)
        member = aliased;
    if (member == NULL && (field->flags & REQUIRED))
        return spec_fail(reader, NULL, "%s is missing", field->key);

    struct json *fallback =
        field->fallback != NULL ? json_parse(field->fallback, strlen(field->fallback), reader->err) : NULL;
    const struct json *source = member != NULL ? member : fallback;
    size_t length = enter(&reader->where, member != NULL ? json_key(member) : field->key);
    struct json *value = NULL;
    if (source != NULL)
        value = field->flags & (LIST | SET) ? read_list(reader, field, source) : read_value(reader, field, source);
    bool ok = source == NULL || value != NULL;
    if (ok)
        leave(&reader->where, length);
    if (ok && is_written(reader->form, field, value, fallback))
        json_set(spec, field->key, value);
    else
        json_free(value);
    json_free(fallback);
    return ok;
}

static void read_unknown_keys(struct spec_reader *reader, const struct spec_family *family,
                              const struct spec_type *type, const struct json *json, struct json *spec)
{
    JSON_EACH(member, json) {
        const struct spec_field *field = type->fields;
        while (field->key != NULL && strcmp(field->key, json_key(member)) != 0 &&
               !text_equal(field->alias, json_key(member)))
            field++;
        if (field->key != NULL || strcmp(json_key(member), "type") == 0)
            continue;
        struct name_list known = {0};
        add_names(&known, NAMES("type"));
        for (field = type->fields; field->key != NULL; field++)
            *LIST_PUSH(&known) = field->key;
        note_unknown(reader, family, json_key(member), false, known);
        if (reader->form == SPEC_TASK && !family->closed)
            json_set(spec, json_key(member), json_copy(member));
    }
}

static struct json *read_typed(struct spec_reader *reader, const struct spec_family *family,
                               const struct spec_type *type, const char *name, const struct json *json)
{
    struct json *spec = json_new_object();
    if (name != NULL)
        json_set_string(spec, "type", name);
    bool ok = true;
    for (const struct spec_field *field = type->fields; ok && field->key != NULL; field++)
        ok = field->kind == FIELD_IGNORED || read_field(reader, field, json, spec);
    if (!family->partial && ok)
        read_unknown_keys(reader, family, type, json, spec);
    if (!ok || (type->finish != NULL && !type->finish(reader, spec))) {
        json_free(spec);
        return NULL;
    }
    if (reader->form != SPEC_TASK)
        spec_sort_members(spec, reader->form == SPEC_HASHED ? type->fields : NO_FIELDS);
    return spec;
}

/* The name that the object's `type` gives, or the family's default; NULL if there is none. YAML delivers the filter
 * types `true`, `false` and `null` as values. */
static const char *type_name_of(const struct spec_family *family, const struct json *json)
{
    const struct json *given = json_member(json, "type");
    if (json_is_bool(given))
        return json_is_true(given) ? "true" : "false";
    if (json_is_null(given) && family == &spec_filter)
        return "null";
    return given == NULL || json_is_null(given) ? family->default_type : json_string(given);
}

static struct json *read_object(struct spec_reader *reader, const struct spec_family *family, const struct json *json)
{
    if (family->types == NULL)
        return copy_opaque(json);
    if (family->types->names == NULL)
        return read_typed(reader, family, family->types, NULL, json);
    const char *text = type_name_of(family, json);
    for (const struct spec_type *type = family->types; text != NULL && type->names != NULL; type++) {
        const char *name = find_name(type->names, text);
        if (name != NULL)
            return read_typed(reader, family, type, name, json);
    }
    const struct json *given = json_get(json, "type");
    if (given == NULL) {
        spec_fail(reader, NULL, "type is missing");
        return NULL;
    }
    struct name_list known = {0};
    for (const struct spec_type *type = family->types; type->names != NULL; type++)
        add_names(&known, type->names);
    if (family->open && text != NULL) {
        note_unknown(reader, family, text, true, known);
        return copy_opaque(json);
    }
    enter(&reader->where, "type");
    return fail_choosing(reader, given, known);
}

struct json *spec_read(struct spec_reader *reader, const struct spec_family *family, const struct json *json)
{
    if (json_is_object(json))
        return read_object(reader, family, json);
    struct json *text = family->text_key != NULL ? spec_convert(json, FIELD_TEXT) : NULL;
    if (text == NULL)
        return fail_expecting(reader, family->text_key != NULL ? "a name or a mapping" : "a mapping", json);
    struct json *object = json_new_object();
    json_set(object, family->text_key, text);
    struct json *spec = read_object(reader, family, object);
    json_free(object);
    return spec;
}

const struct spec_family spec_opaque = {0};

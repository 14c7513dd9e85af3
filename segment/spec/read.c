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

static cJSON *fail_expecting(struct spec_reader *reader, const char *expected, const cJSON *value)
{
    char *text = json_print(value);
    spec_fail(reader, NULL, "expected %s, not %.80s", expected, text);
    if (cJSON_IsString(value) && strchr(text, ',') != NULL && text[strspn(text, "\"0123456789, ")] == '\0')
        error_hint(reader->err, "write the number without commas");
    free(text);
    return NULL;
}

static void add_names(struct name_list *list, const char *const *names)
{
    for (; *names != NULL; names++)
        *LIST_PUSH(list) = *names;
}

/* Frees `known`, as the next function does. */
static cJSON *fail_choosing(struct spec_reader *reader, const cJSON *value, struct name_list known)
{
    struct buffer expected = {0};
    for (size_t i = 0; i < known.count; i++)
        buffer_printf(&expected, "%s%s", i == 0 ? "" : i + 1 < known.count ? ", " : " or ", known.items[i]);
    fail_expecting(reader, buffer_text(&expected), value);
    buffer_free(&expected);
    free(known.items);
    return NULL;
}

static void note_unknown(struct spec_reader *reader, const char *name, bool is_type, struct name_list known)
{
    if (reader->unknown != NULL) {
        struct unknown_name *unknown = LIST_PUSH(reader->unknown);
        *unknown = (struct unknown_name){
            .where = reader->where,
            .name = arena_strdup(reader->arena, name),
            .is_type = is_type,
            .known = arena_copy(reader->arena, known.items, known.count, sizeof *known.items),
            .known_count = known.count,
        };
        enter(&unknown->where, is_type ? "type" : name);
    }
    free(known.items);
}

static const char *find_name(const char *const *names, const char *text)
{
    while (*names != NULL && strcasecmp(*names, text) != 0)
        names++;
    return *names;
}

static cJSON *copy_opaque(const cJSON *json)
{
    if (!cJSON_IsObject(json) && !cJSON_IsArray(json))
        return json_copy(json);
    cJSON *copy = cJSON_IsObject(json) ? cJSON_CreateObject() : cJSON_CreateArray();
    for (const cJSON *child = json->child; child != NULL; child = child->next) {
        if (cJSON_IsArray(json))
            cJSON_AddItemToArray(copy, copy_opaque(child));
        else if (!cJSON_IsNull(child))
            json_set(copy, child->string, copy_opaque(child));
    }
    if (cJSON_IsObject(json)) {
        spec_sort_members(copy, NO_FIELDS);
        spec_mark_opaque(copy);
    }
    return copy;
}

static cJSON *read_choice(struct spec_reader *reader, const char *const *choices, const cJSON *value)
{
    /* Druid writes a few choices as objects that hold only a type. */
    const char *name =
        find_name(choices, cJSON_IsString(value) ? value->valuestring : json_get_string(value, "type", ""));
    if (name != NULL)
        return json_new_string(name);
    struct name_list known = {0};
    add_names(&known, choices);
    return fail_choosing(reader, value, known);
}

/* NULL for a value that Druid's own types would refuse; they set the error. */
static cJSON *read_time(struct spec_reader *reader, enum field_kind kind, const cJSON *value)
{
    struct granularity granularity;
    struct interval interval;
    const char *text = cJSON_IsString(value) ? value->valuestring : "";
    if (kind == FIELD_GRANULARITY && granularity_parse(value, &granularity, reader->err))
        return granularity_to_json(&granularity);
    if (kind == FIELD_INTERVAL && interval_parse(text, strlen(text), &interval, reader->err))
        return json_new_string(interval_format(interval).text);
    reader->err->kind = ERROR_CONFIG;
    return NULL;
}

static cJSON *read_scalar(struct spec_reader *reader, enum field_kind kind, const cJSON *value)
{
    static const char *const expected[] = {
        [FIELD_TEXT] = "text",        [FIELD_BOOL] = "true or false",          [FIELD_INTEGER] = "a whole number",
        [FIELD_DECIMAL] = "a number", [FIELD_ROWS] = "a whole number above 0",
    };
    cJSON *result = spec_convert(value, kind);
    int64_t rows;
    if (kind == FIELD_ROWS && json_to_int64(result, &rows) && rows <= 0) {
        cJSON_Delete(result);
        result = NULL;
    }
    return result != NULL ? result : fail_expecting(reader, expected[kind], value);
}

static cJSON *read_value(struct spec_reader *reader, const struct spec_field *field, const cJSON *value)
{
    if (field->kind == FIELD_ANY || ((field->flags & SET) && cJSON_IsNull(value)))
        return copy_opaque(value);
    if (field->kind == FIELD_SPEC)
        return spec_read(reader, field->family, value);
    if (field->kind == FIELD_CHOICE)
        return read_choice(reader, field->choices, value);
    if (field->kind == FIELD_GRANULARITY || field->kind == FIELD_INTERVAL)
        return read_time(reader, field->kind, value);
    return read_scalar(reader, field->kind, value);
}

static cJSON *read_list(struct spec_reader *reader, const struct spec_field *field, const cJSON *value)
{
    if (!cJSON_IsArray(value))
        return fail_expecting(reader, "a list", value);
    if (value->child == NULL && (field->flags & REQUIRED) && !(field->flags & SET))
        return fail_expecting(reader, "a list with at least one entry", value);
    cJSON *list = cJSON_CreateArray();
    size_t index = 0;
    for (const cJSON *entry = value->child; entry != NULL; entry = entry->next) {
        char position[24];
        snprintf(position, sizeof position, "%zu", index++);
        size_t length = enter(&reader->where, position);
        cJSON *result = read_value(reader, field, entry);
        if (result == NULL) {
            cJSON_Delete(list);
            return NULL;
        }
        cJSON_AddItemToArray(list, result);
        leave(&reader->where, length);
    }
    if (field->flags & SET)
        spec_make_set(list);
    return list;
}

/* The member that sets the field, under its key or its alias. */
static const cJSON *find_member(const cJSON *json, const struct spec_field *field, const char *key)
{
    const cJSON *member = key != NULL && !(field->flags & DERIVED) ? json_get(json, key) : NULL;
    bool unset = member != NULL && field->kind == FIELD_ROWS && (cJSON_IsString(member) || json_is_number(member)) &&
                 strcmp(member->valuestring, "-1") == 0;
    return unset ? NULL : member;
}

static bool is_written(enum spec_form form, const struct spec_field *field, const cJSON *value, const cJSON *fallback)
{
    if (value == NULL)
        return form == SPEC_HASHED && (field->flags & WRITES_NULL);
    if ((field->flags & OMITS_DEFAULT) && spec_matches(fallback, value))
        return false;
    return form == SPEC_HASHED || !(field->flags & (form == SPEC_NORMAL ? DERIVED | UNCOMPARED : DERIVED));
}

static bool read_field(struct spec_reader *reader, const struct spec_field *field, const cJSON *json, cJSON *spec)
{
    const cJSON *member = find_member(json, field, field->key);
    const cJSON *aliased = find_member(json, field, field->alias);
    if (member != NULL && aliased != NULL && field->kind == FIELD_ROWS)
        return spec_fail(reader, field->alias, "this is an older name for %s; set only one of them", field->key);
    if (member == NULL)
        member = aliased;
    if (member == NULL && (field->flags & REQUIRED))
        return spec_fail(reader, NULL, "%s is missing", field->key);

    cJSON *fallback =
        field->fallback != NULL ? json_parse(field->fallback, strlen(field->fallback), reader->err) : NULL;
    const cJSON *source = member != NULL ? member : fallback;
    size_t length = enter(&reader->where, member != NULL ? member->string : field->key);
    cJSON *value = NULL;
    if (source != NULL)
        value = field->flags & (LIST | SET) ? read_list(reader, field, source) : read_value(reader, field, source);
    bool ok = source == NULL || value != NULL;
    if (ok)
        leave(&reader->where, length);
    if (ok && is_written(reader->form, field, value, fallback))
        json_set(spec, field->key, value);
    else
        cJSON_Delete(value);
    cJSON_Delete(fallback);
    return ok;
}

static void read_unknown_keys(struct spec_reader *reader, const struct spec_type *type, const cJSON *json, cJSON *spec)
{
    for (const cJSON *member = json->child; member != NULL; member = member->next) {
        const struct spec_field *field = type->fields;
        while (field->key != NULL && strcmp(field->key, member->string) != 0 &&
               !text_equal(field->alias, member->string))
            field++;
        if (field->key != NULL || strcmp(member->string, "type") == 0)
            continue;
        struct name_list known = {0};
        add_names(&known, NAMES("type"));
        for (field = type->fields; field->key != NULL; field++)
            *LIST_PUSH(&known) = field->key;
        note_unknown(reader, member->string, false, known);
        if (reader->form == SPEC_TASK)
            json_set(spec, member->string, json_copy(member));
    }
}

static cJSON *read_typed(struct spec_reader *reader, const struct spec_family *family, const struct spec_type *type,
                         const char *name, const cJSON *json)
{
    cJSON *spec = cJSON_CreateObject();
    if (name != NULL)
        json_set_string(spec, "type", name);
    bool ok = true;
    for (const struct spec_field *field = type->fields; ok && field->key != NULL; field++)
        ok = field->kind == FIELD_IGNORED || read_field(reader, field, json, spec);
    if (!family->partial && ok)
        read_unknown_keys(reader, type, json, spec);
    if (!ok || (type->finish != NULL && !type->finish(reader, spec))) {
        cJSON_Delete(spec);
        return NULL;
    }
    if (reader->form != SPEC_TASK)
        spec_sort_members(spec, reader->form == SPEC_HASHED ? type->fields : NO_FIELDS);
    return spec;
}

/* The name that the object's `type` gives, or the family's default; NULL if there is none. YAML delivers the filter
 * types `true`, `false` and `null` as values. */
static const char *type_name_of(const struct spec_family *family, const cJSON *json)
{
    const cJSON *given = cJSON_GetObjectItemCaseSensitive(json, "type");
    if (cJSON_IsBool(given))
        return cJSON_IsTrue(given) ? "true" : "false";
    if (cJSON_IsNull(given) && family == &spec_filter)
        return "null";
    return given == NULL || cJSON_IsNull(given) ? family->default_type : cJSON_GetStringValue(given);
}

static cJSON *read_object(struct spec_reader *reader, const struct spec_family *family, const cJSON *json)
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
    const cJSON *given = json_get(json, "type");
    if (given == NULL) {
        spec_fail(reader, NULL, "type is missing");
        return NULL;
    }
    struct name_list known = {0};
    for (const struct spec_type *type = family->types; type->names != NULL; type++)
        add_names(&known, type->names);
    if (family->open && text != NULL) {
        note_unknown(reader, text, true, known);
        return copy_opaque(json);
    }
    enter(&reader->where, "type");
    return fail_choosing(reader, given, known);
}

cJSON *spec_read(struct spec_reader *reader, const struct spec_family *family, const cJSON *json)
{
    if (cJSON_IsObject(json))
        return read_object(reader, family, json);
    cJSON *text = family->text_key != NULL ? spec_convert(json, FIELD_TEXT) : NULL;
    if (text == NULL)
        return fail_expecting(reader, family->text_key != NULL ? "a name or a mapping" : "a mapping", json);
    cJSON *object = cJSON_CreateObject();
    json_set(object, family->text_key, text);
    cJSON *spec = read_object(reader, family, object);
    cJSON_Delete(object);
    return spec;
}

const struct spec_family spec_opaque = {0};

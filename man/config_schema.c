/* The schema accepts all that tamp does, and so can't be as strict: tamp also takes a number in quotes, and a choice in
 * any letter case. It finds unknown keys, wrong choices, and numbers out of range. */
#include "man/config_schema.h"

#include "common/buffer.h"
#include "common/text.h"

#include <ctype.h>
#include <stdio.h>

static struct json *describe_table(const struct option_table *table, bool expands_variables);

static void set_parsed(struct json *schema, const char *key, const char *text)
{
    json_set(schema, key, json_parse_or_null(text));
}

/* It constrains only a value that is text. */
static void set_pattern(struct json *schema, const char *alternatives, bool expands_variables)
{
    char *pattern = mem_printf("^(%s)$%s", alternatives, expands_variables ? "|\\$\\{env:" : "");
    json_set_string(schema, "pattern", pattern);
    mem_free(pattern);
}

static void set_choices(struct json *schema, const char *const *choices, bool expands_variables)
{
    struct json *examples = json_set(schema, "examples", json_new_array());
    struct buffer pattern = {0};
    for (; *choices != NULL; choices++) {
        if (**choices == '\0')
            continue;
        json_append(examples, json_new_string(*choices));
        buffer_add_text(&pattern, pattern.size > 0 ? "|" : "");
        for (const unsigned char *at = (const unsigned char *)*choices; *at != '\0'; at++)
            buffer_printf(&pattern, isalpha(*at) ? "[%c%c]" : "%c", tolower(*at), toupper(*at));
    }
    set_pattern(schema, buffer_text(&pattern), expands_variables);
    buffer_free(&pattern);
}

static void set_range(struct json *schema, const struct option *option)
{
    if (option->min != NULL)
        set_parsed(schema, "minimum", option->min);
    if (option->max != NULL)
        set_parsed(schema, "maximum", option->max);
}

static struct json *describe_value(const struct option *option, bool expands_variables)
{
    if (option->type == OPTION_SECTION) {
        struct json *section = describe_table(option->members, expands_variables);
        if (option->flags & OPTION_OR_NAME)
            json_append(json_member(section, "type"), json_new_string("string"));
        return section;
    }
    struct json *schema = json_new_object();
    if (option->type == OPTION_SPEC || option->type == OPTION_ANY || option->type == OPTION_IGNORED)
        return schema;
    const char *types = "[\"string\", \"number\", \"boolean\", \"null\"]";
    if (option->choices != NULL) {
        types = "[\"string\", \"null\"]";
        set_choices(schema, option->choices, expands_variables);
    } else if (option->type == OPTION_BOOL) {
        types = "[\"boolean\", \"string\", \"null\"]";
        set_choices(schema, (const char *const[]){"true", "false", "yes", "no", "on", "off", NULL}, expands_variables);
        json_remove(schema, "examples");
    } else if (option->type == OPTION_INTEGER || option->type == OPTION_NUMBER) {
        types = option->type == OPTION_INTEGER ? "[\"integer\", \"string\", \"null\"]"
                                               : "[\"number\", \"string\", \"null\"]";
        set_pattern(schema, "[-+.0-9][-+.,_0-9eE]*", expands_variables);
        set_range(schema, option);
    } else if (option->type == OPTION_DURATION || option->type == OPTION_PERIOD) {
        types = "[\"string\", \"null\"]";
        set_pattern(schema, "[pP][-+.,0-9a-zA-Z]+", expands_variables);
    }
    set_parsed(schema, "type", types);
    return schema;
}

static struct json *describe_option(const struct option *option, bool expands_variables)
{
    struct json *schema = describe_value(option, expands_variables);
    if (option->flags & OPTION_LIST) {
        struct json *list = json_parse_or_null("{\"type\": \"array\"}"), *either = json_new_object();
        json_set(list, "items", json_copy(schema));
        struct json *forms = json_set(either, "anyOf", json_new_array());
        json_append(forms, list);
        json_append(forms, schema);
        schema = either;
    }
    if (option->help != NULL)
        json_set_string(schema, "description", option->help);
    if (option->fallback != NULL) {
        bool is_bare = option->type == OPTION_BOOL || option->type == OPTION_INTEGER || option->type == OPTION_NUMBER;
        json_set(schema, "default", is_bare ? json_parse_or_null(option->fallback) : json_new_string(option->fallback));
    }
    return schema;
}

static struct json *describe_table(const struct option_table *table, bool expands_variables)
{
    struct json *schema = json_parse_or_null("{\"type\": [\"object\", \"null\"]}");
    struct json *properties = json_set(schema, "properties", json_new_object());
    const struct option *option;
    for (size_t i = 0; (option = option_at(table, i)) != NULL; i++)
        json_set(properties, option->name, describe_option(option, expands_variables));
    if (table->unknown == UNKNOWN_KEY_FAILS)
        json_set_bool(schema, "additionalProperties", false);
    return schema;
}

static bool holds_object(const struct json *json)
{
    JSON_EACH(item, json) {
        if (json_is_object(item) || holds_object(item))
            return true;
    }
    return false;
}

/* A line for each key of the config, so that a change to one is a small difference. */
static void print_nested(const struct json *json, int depth)
{
    if (!holds_object(json)) {
        char *text = json_print(json);
        fputs(text, stdout);
        mem_free(text);
        return;
    }
    putchar(json_is_object(json) ? '{' : '[');
    JSON_EACH(item, json) {
        printf("\n%*s", depth + 1, "");
        if (json_is_object(json))
            printf("\"%s\": ", json_key(item));
        print_nested(item, depth + 1);
        fputs(json_next(item) != NULL ? "," : "", stdout);
    }
    printf("\n%*s%c", depth, "", json_is_object(json) ? '}' : ']');
}

void config_schema_print(const struct option_table *table, const char *title, bool expands_variables)
{
    struct json *schema = describe_table(table, expands_variables);
    json_set_string(schema, "title", title);
    json_set_string(schema, "$schema", "http://json-schema.org/draft-07/schema#");
    print_nested(schema, 0);
    putchar('\n');
    json_free(schema);
}

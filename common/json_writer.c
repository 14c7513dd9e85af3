#include "common/json_writer.h"

#include "common/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Adds the escape for the bytes at `at`, and returns how many they are. */
static size_t add_escape(struct buffer *out, const char *at)
{
    static const char *const short_forms[] = {
        ['\b'] = "\\b", ['\t'] = "\\t", ['\n'] = "\\n", ['\f'] = "\\f", ['\r'] = "\\r", ['"'] = "\\\"", ['\\'] = "\\\\",
    };
    unsigned char c = (unsigned char)*at;
    if (c == 0xC0 && at[1] == '\x80') {
        buffer_add_text(out, "\\u0000");
        return 2;
    }
    if (c < COUNT_OF(short_forms) && short_forms[c] != NULL)
        buffer_add_text(out, short_forms[c]);
    else
        buffer_printf(out, "\\u%04X", c < 0x80 ? c : 0xFFFD);
    return 1;
}

static void add_string(struct buffer *out, const char *text)
{
    const char *end = text + strlen(text), *plain = text;
    buffer_add_char(out, '"');
    while (text < end) {
        unsigned char c = (unsigned char)*text;
        size_t length = c < 0x80 ? c >= 0x20 && c != '"' && c != '\\' : text_utf8_length(text, (size_t)(end - text));
        if (length > 0) {
            text += length;
            continue;
        }
        buffer_add(out, plain, (size_t)(text - plain));
        text += add_escape(out, text);
        plain = text;
    }
    buffer_add(out, plain, (size_t)(text - plain));
    buffer_add_char(out, '"');
}

static void begin_value(struct json_writer *writer, const char *key)
{
    if (writer->needs_comma)
        buffer_add_char(writer->out, ',');
    writer->needs_comma = true;
    if (key != NULL) {
        add_string(writer->out, key);
        buffer_add_char(writer->out, ':');
    }
}

void json_write_raw(struct json_writer *writer, const char *key, const char *text)
{
    begin_value(writer, key);
    buffer_add_text(writer->out, text != NULL ? text : "null");
}

void json_open_object(struct json_writer *writer, const char *key)
{
    json_write_raw(writer, key, "{");
    writer->needs_comma = false;
}

void json_close_object(struct json_writer *writer)
{
    buffer_add_char(writer->out, '}');
    writer->needs_comma = true;
}

void json_open_array(struct json_writer *writer, const char *key)
{
    json_write_raw(writer, key, "[");
    writer->needs_comma = false;
}

void json_close_array(struct json_writer *writer)
{
    buffer_add_char(writer->out, ']');
    writer->needs_comma = true;
}

void json_write_null(struct json_writer *writer, const char *key)
{
    json_write_raw(writer, key, NULL);
}

void json_write_bool(struct json_writer *writer, const char *key, bool value)
{
    json_write_raw(writer, key, value ? "true" : "false");
}

void json_write_int64(struct json_writer *writer, const char *key, int64_t value)
{
    begin_value(writer, key);
    buffer_printf(writer->out, "%" PRId64, value);
}

void json_write_double(struct json_writer *writer, const char *key, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    if (strtod(text, NULL) != value)
        snprintf(text, sizeof text, "%.17g", value);
    json_write_raw(writer, key, isfinite(value) ? text : NULL);
}

void json_write_string(struct json_writer *writer, const char *key, const char *text)
{
    begin_value(writer, key);
    if (text != NULL)
        add_string(writer->out, text);
    else
        buffer_add_text(writer->out, "null");
}

void json_write_tree(struct json_writer *writer, const char *key, const struct json *json)
{
    if (json == NULL || json_is_null(json)) {
        json_write_null(writer, key);
    } else if (json_is_object(json)) {
        json_open_object(writer, key);
        JSON_EACH(member, json)
            json_write_tree(writer, json_key(member), member);
        json_close_object(writer);
    } else if (json_is_array(json)) {
        json_open_array(writer, key);
        JSON_EACH(element, json)
            json_write_tree(writer, NULL, element);
        json_close_array(writer);
    } else if (json_is_string(json)) {
        json_write_string(writer, key, json_text(json));
    } else if (json_is_bool(json)) {
        json_write_bool(writer, key, json_is_true(json));
    } else {
        json_write_raw(writer, key, json_text(json));
    }
}

#include "coordinator/config/emit.h"

#include "coordinator/config/tables.h"

#include <ctype.h>
#include <string.h>
#include <yaml.h>

enum {
    COMMENT_COLUMNS = 100
};

void emit_comment(struct buffer *out, const char *text)
{
    /* YAML has line breaks outside ASCII too, and any of them would end the comment. */
    size_t column = 0;
    while (*text != '\0') {
        size_t length = strcspn(text, " ");
        if (column == 0 || column + 1 + length > COMMENT_COLUMNS) {
            buffer_add_text(out, column == 0 ? "#" : "\n#");
            column = 1;
        }
        buffer_add_char(out, ' ');
        for (size_t i = 0; i < length; i++)
            buffer_add(out, text[i] >= ' ' && text[i] <= '~' ? &text[i] : "?", 1);
        column += 1 + length;
        text += length + strspn(text + length, " ");
    }
    buffer_add_char(out, '\n');
}

/* Whether some YAML reader could take the bare text for anything but text. */
static bool needs_quotes(const char *text)
{
    static const char *const words[] = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"};
    return (!isalpha((unsigned char)text[0]) && text[0] != '_') || text_find(text, words, COUNT_OF(words)) >= 0 ||
           strstr(text, NO_BREAK_SPACE) != NULL;
}

static bool put_scalar(yaml_emitter_t *emitter, const char *text, bool quoted)
{
    yaml_event_t event;
    return yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1,
                                        quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE) &&
           yaml_emitter_emit(emitter, &event);
}

static bool put_value(yaml_emitter_t *emitter, const struct json *json);

/* The members from `first` up to `end`. */
static bool put_map(yaml_emitter_t *emitter, const struct json *first, const struct json *end)
{
    yaml_event_t event;
    bool ok = yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE) &&
              yaml_emitter_emit(emitter, &event);
    for (const struct json *member = first; ok && member != end; member = json_next(member))
        ok = put_scalar(emitter, json_key(member), needs_quotes(json_key(member))) && put_value(emitter, member);
    return ok && yaml_mapping_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

static bool put_list(yaml_emitter_t *emitter, const struct json *list)
{
    yaml_event_t event;
    yaml_sequence_style_t style =
        json_is_object(json_first(list)) ? YAML_BLOCK_SEQUENCE_STYLE : YAML_FLOW_SEQUENCE_STYLE;
    bool ok = yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, style) && yaml_emitter_emit(emitter, &event);
    for (const struct json *item = json_first(list); ok && item != NULL; item = json_next(item))
        ok = put_value(emitter, item);
    return ok && yaml_sequence_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

static bool put_value(yaml_emitter_t *emitter, const struct json *json)
{
    if (json_is_object(json))
        return put_map(emitter, json_first(json), NULL);
    if (json_is_array(json))
        return put_list(emitter, json);
    if (json_is_string(json))
        return put_scalar(emitter, json_text(json), needs_quotes(json_text(json)));
    char *text = json_print(json);
    bool ok = put_scalar(emitter, text, false);
    mem_free(text);
    return ok;
}

static int write_to_buffer(void *out, unsigned char *bytes, size_t size)
{
    buffer_add(out, bytes, size);
    return 1;
}

/* libyaml writes no comments, so each key at the top is a document of its own, without markers. */
static bool emit_member(struct buffer *out, const struct json *member, const struct json *reasons, struct error *err)
{
    const struct option *option = option_find(&datasource_table, json_key(member), NULL);
    buffer_add_char(out, '\n');
    JSON_EACH(reason, json_get(reasons, json_key(member)))
        emit_comment(out, json_string(reason));
    if (reasons == NULL && option != NULL && option->help != NULL)
        emit_comment(out, option->help);

    yaml_emitter_t emitter;
    yaml_event_t event;
    if (!yaml_emitter_initialize(&emitter))
        return error_set(err, ERROR_FAILED, "out of memory");
    yaml_emitter_set_output(&emitter, write_to_buffer, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    bool ok = yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) && yaml_emitter_emit(&emitter, &event) &&
              yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1) &&
              yaml_emitter_emit(&emitter, &event) && put_map(&emitter, member, json_next(member)) &&
              yaml_document_end_event_initialize(&event, 1) && yaml_emitter_emit(&emitter, &event) &&
              yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    return ok || error_set(err, ERROR_CONFIG, "%.80s holds text that YAML cannot", json_key(member));
}

bool emit_datasource(struct buffer *out, const struct json *config, const struct json *reasons, struct error *err)
{
    const struct option *option;
    for (size_t i = 0; (option = option_at(&datasource_table, i)) != NULL; i++) {
        const struct json *member = json_get(config, option->name);
        if (member != NULL && !emit_member(out, member, reasons, err))
            return false;
    }
    JSON_EACH(member, config) {
        if (option_find(&datasource_table, json_key(member), NULL) == NULL && !emit_member(out, member, reasons, err))
            return false;
    }
    return true;
}

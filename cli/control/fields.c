#include "cli/control/fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const struct json *field_first(const struct json *object, const char *key)
{
    const struct json *list = json_get(object, key);
    return json_first(list);
}

const char *field_text(const struct json *object, const char *key)
{
    return json_get_string(object, key, "-");
}

static struct short_text format_amount(const struct json *object, const char *key, struct short_text (*format)(int64_t))
{
    int64_t amount = json_get_int64(object, key, -1);
    /* A mean or a rate need not be whole. */
    double fraction = json_get_double(object, key, -1);
    if (amount < 0 && fraction >= 0 && fraction < (double)INT64_MAX)
        amount = (int64_t)(fraction + 0.5); // NOLINT(bugprone-incorrect-roundings): it is not negative
    return amount >= 0 ? format(amount) : (struct short_text){"-"};
}

struct short_text field_count(const struct json *object, const char *key)
{
    return format_amount(object, key, text_count);
}

struct short_text field_bytes(const struct json *object, const char *key)
{
    return format_amount(object, key, text_bytes);
}

struct short_text field_duration(const struct json *object, const char *key)
{
    return format_amount(object, key, text_duration);
}

int64_t field_instant_ms(const struct json *object, const char *key)
{
    const char *text = json_get_string(object, key, NULL);
    int64_t instant_ms = 0;
    struct error ignored;
    return text != NULL && instant_parse(text, strlen(text), &instant_ms, &ignored) ? instant_ms : 0;
}

struct phrase field_relative_time(const struct json *object, const char *key)
{
    struct phrase result = {"-"};
    int64_t instant_ms = field_instant_ms(object, key), ahead_ms = instant_ms - clock_now_ms();
    if (instant_ms != 0)
        snprintf(result.text, sizeof result.text, ahead_ms > 0 ? "in %s" : "%s ago",
                 text_duration(imaxabs(ahead_ms)).text);
    return result;
}

struct phrase field_short_interval(const struct json *object)
{
    static const char *const zero_endings[] = {"T00:00:00.000Z", ":00.000Z", ".000Z", ""};
    struct phrase whole = {""}, result = {""};
    snprintf(whole.text, sizeof whole.text, "%s", field_text(object, "interval"));
    char *start = whole.text, *end = strchr(start, '/');
    if (end == NULL)
        return whole;
    *end++ = '\0';

    const char *const *ending = zero_endings;
    while (!text_ends_with(start, *ending) || !text_ends_with(end, *ending))
        ending++;
    size_t start_length = strlen(start) - strlen(*ending);
    memcpy(result.text, start, start_length);
    result.text[start_length] = '/';
    memcpy(result.text + start_length + 1, end, strlen(end) - strlen(*ending));
    return result;
}

static void add_value(struct buffer *out, const struct json *value)
{
    char *json = json_print(value);
    buffer_add_text(out, value != NULL && json_is_string(value) ? json_text(value) : json);
    mem_free(json);
}

void field_add_difference(struct buffer *out, const struct json *difference)
{
    buffer_printf(out, "%s: ", field_text(difference, "field"));
    add_value(out, json_get(difference, "actual"));
    buffer_add_text(out, " -> ");
    add_value(out, json_get(difference, "wanted"));
}

enum style style_of_code(const char *code)
{
    static const struct {
        const char *code;
        enum style style;
    } styles[] = {
        {"compacted", STYLE_GOOD},    {"succeeded", STYLE_GOOD},  {"running", STYLE_ACTIVE},
        {"committing", STYLE_ACTIVE}, {"due", STYLE_WARNING},     {"backing_off", STYLE_WARNING},
        {"declined", STYLE_WARNING},  {"lost", STYLE_WARNING},    {"error", STYLE_BAD},
        {"held", STYLE_BAD},          {"unsafe", STYLE_BAD},      {"quarantined", STYLE_BAD},
        {"failed", STYLE_BAD},        {"no_progress", STYLE_BAD}, {"unmanaged", STYLE_FAINT},
    };
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        if (text_equal(code, styles[i].code))
            return styles[i].style;
    return STYLE_PLAIN;
}

enum style style_of_loss(const struct json *loss)
{
    return json_get_bool(loss, "certain", true) ? STYLE_BAD : STYLE_WARNING;
}

struct phrase counted(int64_t count, const char *noun)
{
    struct phrase result;
    snprintf(result.text, sizeof result.text, "%s %s%s", text_count(count).text, noun, count == 1 ? "" : "s");
    return result;
}

void show_rest(struct screen *screen, const struct json *document, const char *list_key, int64_t offset)
{
    int64_t total = json_get_int64(document, "total", 0);
    int64_t shown_end = MIN_OF(offset, total) + (int64_t)json_count(json_get(document, list_key));
    if (shown_end < total)
        screen_line(screen, STYLE_FAINT, "... and %s more (--offset %" PRId64 " goes on; --json lists them all)",
                    text_count(total - shown_end).text, shown_end);
}

void fact_if_given(struct table *facts, const char *label, enum style style, const struct json *object, const char *key)
{
    if (json_get(object, key) != NULL)
        table_fact(facts, label, style, "%s", field_text(object, key));
}

#include "coordinator/config/value.h"

#include "common/text.h"
#include "common/time/period.h"
#include "segment/interval.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <string.h>

/* What a scalar stands for. Every type that has a range uses `integer` or `number`. */
struct value {
    const char *text;
    bool truth;
    int64_t integer;
    double number;
    struct period period;
    struct interval interval;
    const struct zone *zone;
};

#define PERIOD_HINT "write an ISO 8601 period, such as PT30S, PT4H or P7D"

static const struct {
    const char *name;
    const char *hint;
} types[] = {
    [OPTION_TEXT] = {"text", ""},
    [OPTION_PATH] = {"a path", ""},
    [OPTION_URL] = {"a URL", "write it like http://overlord:8081"},
    [OPTION_BOOL] = {"true or false", "write true or false"},
    [OPTION_INTEGER] = {"a whole number", "write digits alone, for a number of at most 64 bits"},
    [OPTION_BYTES] = {"a size", "write a number of bytes, or a size such as 500MB or 2GiB"},
    [OPTION_NUMBER] = {"a number", "write it like 2 or 0.5"},
    [OPTION_DURATION] = {"a period", PERIOD_HINT},
    [OPTION_PERIOD] = {"a period", PERIOD_HINT},
    [OPTION_INTERVAL] = {"an interval", "write start/end, such as 2024-03-01/2024-04-01"},
    [OPTION_TIME] = {"a time of day", "write hours and minutes, such as \"22:00\""},
    [OPTION_WEEKDAY] = {"a day of the week", "list days such as [mon, tue, wed, thu, fri, sat, sun]"},
    [OPTION_ZONE] = {"a time zone", "write UTC, a name such as Asia/Kolkata, or an offset such as \"+05:30\""},
    [OPTION_CHOICE] = {"a known choice", "write "},
    [OPTION_WORD] = {"a known choice", "write "},
    [OPTION_SECTION] = {"a map", ""},
    [OPTION_SPEC] = {"as in Druid", ""},
    [OPTION_ANY] = {"any value", ""},
    [OPTION_IGNORED] = {"any value", ""},
};

const char *value_type_name(enum option_type type)
{
    return types[type].name;
}

void value_add_choices(struct buffer *out, const char *const *choices)
{
    const char *separator = "";
    for (; *choices != NULL; choices++) {
        if (**choices == '\0')
            continue;
        buffer_printf(out, "%s%s", separator, *choices);
        separator = choices[1] != NULL && choices[2] == NULL ? " or " : ", ";
    }
}

struct json *value_as_number(const char *text)
{
    const char *digits = text + (text[0] == '-');
    bool has_leading_zero = digits[0] == '0' && isdigit((unsigned char)digits[1]);
    if (!isdigit((unsigned char)digits[0]) || has_leading_zero || text_ends_with(text, "."))
        return NULL;
    struct error ignored;
    return json_parse(text, strlen(text), &ignored);
}

/* Also 5e6, and YAML's 5_000_000. */
static bool parse_integer(const char *text, size_t length, int64_t *value)
{
    char plain[64];
    size_t size = 0;
    if (length >= sizeof plain)
        return false;
    for (size_t i = text[0] == '+'; i < length; i++) {
        if (text[i] != '_' || i == 0)
            plain[size++] = text[i];
    }
    plain[size] = '\0';
    if (strpbrk(plain, ".eE") == NULL)
        return text_to_int64(plain, value);
    /* To much of the world, 5.000 is five thousand. */
    const char *point = strchr(plain, '.');
    if (point != NULL && strcmp(point, ".000") == 0)
        return false;
    struct json *number = value_as_number(plain);
    bool ok = number != NULL && json_to_int64(number, value);
    json_free(number);
    return ok;
}

static bool parse_number(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(*value);
}

/* As in Druid, K and KB are 1000, and Ki and KiB are 1024. */
static bool parse_bytes(const char *text, int64_t *bytes)
{
    static const char *const endings[] = {"", "b", "i", "ib"};
    static const char prefixes[] = "kmgtp";
    if (parse_integer(text, strlen(text), bytes))
        return true;

    size_t length = strspn(text, "0123456789.");
    const char *unit = text + length + strspn(text + length, " ");
    const char *prefix = unit[0] == '\0' ? NULL : strchr(prefixes, tolower((unsigned char)unit[0]));
    if (prefix == NULL)
        return strcasecmp(unit, "b") == 0 && parse_integer(text, length, bytes);
    int ending = text_find(unit + 1, endings, COUNT_OF(endings));
    char *end;
    double scaled = strtod(text, &end) * pow(ending >= 2 ? 1024 : 1000, (double)(prefix - prefixes + 1));
    if (ending < 0 || length == 0 || end != text + length || scaled >= 0x1p63)
        return false;
    *bytes = llround(scaled);
    return true;
}

/* "5:00", "05:00" or "05:00:00". "24:00" is the next midnight, which a window spells 0. */
static bool parse_time(const char *text, int64_t *minute)
{
    size_t hour_digits = strspn(text, "0123456789");
    if (hour_digits < 1 || hour_digits > 2 || text[hour_digits] != ':')
        return false;
    const char *minutes = text + hour_digits + 1;
    if (strspn(minutes, "0123456789") != 2 || minutes[0] > '5' ||
        (minutes[2] != '\0' && strcmp(minutes + 2, ":00") != 0))
        return false;
    int64_t total = strtol(text, NULL, 10) * 60 + strtol(minutes, NULL, 10);
    *minute = total % (DAY_MS / MINUTE_MS);
    return total <= DAY_MS / MINUTE_MS;
}

/* The day's name, or three or more of its first letters. */
static bool parse_weekday(const char *text, int64_t *day)
{
    static const char *const names[] = {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
    size_t length = strlen(text);
    for (*day = 0; *day < (int64_t)COUNT_OF(names); ++*day) {
        if (length >= 3 && strncasecmp(text, names[*day], length) == 0)
            return true;
    }
    return false;
}

static bool parse_choice(const char *const *choices, struct value *value)
{
    for (value->integer = 0; choices[value->integer] != NULL; value->integer++) {
        if (value->text[0] != '\0' && strcasecmp(value->text, choices[value->integer]) == 0) {
            value->text = choices[value->integer];
            return true;
        }
    }
    return false;
}

static bool is_url(const char *text)
{
    const char *host = strstr(text, "://");
    return (strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0) && host != NULL &&
           strcspn(host + 3, ":/") > 0 && strpbrk(text, " \t\r\n,?#") == NULL;
}

static bool parse(const struct option *option, const char *text, struct value *value)
{
    struct error ignored;
    *value = (struct value){.text = text};
    switch (option->type) {
    case OPTION_URL:
        return is_url(text);
    case OPTION_BOOL:
        return text_to_bool(text, &value->truth);
    case OPTION_INTEGER:
        return parse_integer(text, strlen(text), &value->integer);
    case OPTION_BYTES:
        return parse_bytes(text, &value->integer);
    case OPTION_NUMBER:
        return parse_number(text, &value->number);
    case OPTION_DURATION:
    case OPTION_PERIOD:
        if (!period_parse(text, strlen(text), &value->period, &ignored))
            return false;
        value->integer = period_nominal_ms(&value->period);
        return true;
    case OPTION_INTERVAL:
        return interval_parse(text, strlen(text), &value->interval, &ignored);
    case OPTION_TIME:
        return parse_time(text, &value->integer);
    case OPTION_WEEKDAY:
        return parse_weekday(text, &value->integer);
    case OPTION_ZONE:
        return zone_find(text, &value->zone, &ignored);
    case OPTION_CHOICE:
    case OPTION_WORD:
        return parse_choice(option->choices, value);
    default:
        return true;
    }
}

static void add_hint(const struct option *option, const char *text, struct error *err)
{
    bool is_numeric = option->type == OPTION_INTEGER || option->type == OPTION_BYTES || option->type == OPTION_NUMBER;
    if (is_numeric && strchr(text, ',') != NULL) {
        error_add_hint(err, SEPARATOR_HINT);
        return;
    }
    struct buffer hint = {0};
    buffer_add_text(&hint, types[option->type].hint);
    if (option->choices != NULL)
        value_add_choices(&hint, option->choices);
    error_add_hint(err, "%s", buffer_text(&hint));
    buffer_free(&hint);
}

/* Below, at or above zero as the value is to `limit`. */
static int compare_to_limit(const struct option *option, const struct value *value, const char *limit)
{
    struct value bound;
    parse(option, limit, &bound);
    if (option->type == OPTION_NUMBER)
        return (value->number > bound.number) - (value->number < bound.number);
    return (value->integer > bound.integer) - (value->integer < bound.integer);
}

static bool check(const struct option *option, const char *text, struct value *value, struct error *err)
{
    if (option->type == OPTION_URL && strchr(text, '@') != NULL) {
        error_fill(err, ERROR_CONFIG, "a URL must not hold a user or a password");
        return error_hint(err, "credentials have keys of their own, which keep them out of logs; see tamp.yaml(5)");
    }
    if (text[0] == '\0' && ((option->flags & OPTION_NOT_EMPTY) || option->type == OPTION_PATH)) {
        error_fill(err, ERROR_CONFIG, "the value is empty");
        return error_hint(err, "give one, or remove the key");
    }
    if (!parse(option, text, value)) {
        error_fill(err, ERROR_CONFIG, "\"%.80s\" is not %s", text, types[option->type].name);
        add_hint(option, text, err);
        return false;
    }
    if (option->min != NULL && compare_to_limit(option, value, option->min) < 0) {
        error_fill(err, ERROR_CONFIG, "%.80s is too small", text);
        return error_hint(err, "it must be at least %s", option->min);
    }
    if (option->max != NULL && compare_to_limit(option, value, option->max) > 0) {
        error_fill(err, ERROR_CONFIG, "%.80s is too large", text);
        return error_hint(err, "it must be at most %s", option->max);
    }
    return true;
}

/* The option's range must fit its field. */
static void store_integer(int64_t value, void *field, size_t size)
{
    int32_t narrow = (int32_t)value;
    assert(size == sizeof value || (size == sizeof narrow && narrow == value));
    memcpy(field, size == sizeof narrow ? (const void *)&narrow : &value, size);
}

static void store(const struct option_reader *reader, const struct option *option, const struct value *value,
                  void *field)
{
    switch (option->type) {
    case OPTION_PATH:
        *(const char **)field = value->text[0] == '/'
                                    ? arena_strdup(reader->arena, value->text)
                                    : arena_printf(reader->arena, "%s/%s", reader->folder, value->text);
        break;
    case OPTION_TEXT:
    case OPTION_URL:
    case OPTION_WORD:
        *(const char **)field = arena_strdup(reader->arena, value->text);
        break;
    case OPTION_BOOL:
        *(bool *)field = value->truth;
        break;
    case OPTION_NUMBER:
        *(double *)field = value->number;
        break;
    case OPTION_PERIOD:
        *(struct period *)field = value->period;
        break;
    case OPTION_INTERVAL:
        *(struct interval *)field = value->interval;
        break;
    case OPTION_ZONE:
        *(const struct zone **)field = value->zone;
        break;
    default:
        store_integer(value->integer, field, option->size);
    }
}

struct json *value_read(const struct option_reader *reader, const struct option *option, const char *text, void *target,
                        struct error *err)
{
    struct value value;
    if (!check(option, text, &value, err))
        return NULL;
    if (target != NULL && option->size > 0)
        store(reader, option, &value, (char *)target + option->offset);

    switch (option->type) {
    case OPTION_BOOL:
        return json_new_bool(value.truth);
    case OPTION_INTEGER:
    case OPTION_BYTES:
    case OPTION_WEEKDAY:
        return json_new_int64(value.integer);
    case OPTION_NUMBER:
        return json_new_double(value.number);
    default:
        return json_new_string(value.text);
    }
}

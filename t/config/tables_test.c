/* The option tables themselves: slips in a row that no config would show until a user met them. */
#include "t/config/support.h"

#include "coordinator/config/tables.h"
#include "coordinator/config/value.h"

static size_t field_size_of(enum option_type type)
{
    switch (type) {
    case OPTION_BOOL:
        return sizeof(bool);
    case OPTION_BYTES:
    case OPTION_DURATION:
        return sizeof(int64_t);
    case OPTION_NUMBER:
        return sizeof(double);
    case OPTION_PERIOD:
        return sizeof(struct period);
    case OPTION_INTERVAL:
        return sizeof(struct interval);
    case OPTION_INTEGER:
    case OPTION_TIME:
    case OPTION_WEEKDAY:
    case OPTION_CHOICE:
        return sizeof(int32_t);
    default:
        return sizeof(void *);
    }
}

static bool accepts(const struct option *option, const char *text)
{
    struct error err;
    struct json *json = value_read(&(struct option_reader){0}, option, text, NULL, &err);
    bool accepted = json != NULL;
    json_free(json);
    return accepted;
}

static void check_field(const struct option *option)
{
    if (option->size == 0 || (option->type == OPTION_INTEGER && option->size == sizeof(int64_t)))
        return;
    ck_assert_msg(option->size == field_size_of(option->type), "%s: the field is not of the type that option.h names",
                  option->name);
    ck_assert_msg(option->type != OPTION_INTEGER || (!accepts(option, "2147483648") && !accepts(option, "-2147483649")),
                  "%s: a field of 32 bits needs a .min and a .max", option->name);
}

static void check_table(const struct option_table *table)
{
    const struct option *option;
    for (size_t i = 0; (option = option_at(table, i)) != NULL; i++) {
        ck_assert_msg(option_find(table, option->name, option->only_for) == option, "%s has two rows", option->name);
        check_field(option);
        const char *const values[] = {option->fallback, option->min, option->max};
        for (size_t k = 0; k < COUNT_OF(values); k++)
            ck_assert_msg(values[k] == NULL || accepts(option, values[k]), "%s refuses its own %s", option->name,
                          values[k]);
        if (option->type == OPTION_SECTION)
            check_table(option->members);
    }
}

TEST(every_row_fits_its_field_and_takes_its_own_default_and_limits)
{
    check_table(&main_table);
    check_table(&supervisor_table);
}

/* Makes tamp.yaml(5): copies tamp.yaml.5.in from standard input, and puts the option tables in the place of the lines
 * @MAIN_KEYS@ and @DATASOURCE_KEYS@. `make update-man` runs it. */
#include "coordinator/config/tables.h"
#include "coordinator/config/value.h"

#include <stdio.h>
#include <string.h>

/* Prints a paragraph as roff: a line for each sentence, broken where it grows long, and `code` in bold. */
static void print_text(const char *text)
{
    enum {
        BREAK_COLUMN = 50
    };
    bool is_bold = false;
    size_t column = 0;
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == ' ' && (column >= BREAK_COLUMN || (at > text && at[-1] == '.'))) {
            putchar('\n');
            column = 0;
        } else if (*at == '`') {
            is_bold = !is_bold;
            column += (size_t)printf(is_bold ? "\\fB" : "\\fR");
        } else {
            column += (size_t)printf("%s%c", column == 0 && strchr(".'", *at) != NULL ? "\\&" : "", *at);
        }
    }
    putchar('\n');
}

static void add_range(struct buffer *out, const struct option *option)
{
    bool has_min = option->min != NULL && strcmp(option->min, INT32_MIN_TEXT) != 0;
    bool has_max = option->max != NULL && strcmp(option->max, INT32_MAX_TEXT) != 0;
    if (has_min && has_max)
        buffer_printf(out, " from %s to %s", option->min, option->max);
    else if (has_min || has_max)
        buffer_printf(out, " of at %s %s", has_min ? "least" : "most", has_min ? option->min : option->max);
}

/* "Takes a period from PT1S to P1D. Default: PT30S." */
static void print_facts(const struct option *option)
{
    struct buffer facts = {0};
    buffer_add_text(&facts, option->flags & OPTION_LIST ? "Takes a list, each item " : "Takes ");
    if (option->choices != NULL)
        value_add_choices(&facts, option->choices);
    else
        buffer_add_text(&facts, value_type_name(option->type));
    add_range(&facts, option);
    buffer_add_char(&facts, '.');
    if (option->only_for != NULL)
        buffer_printf(&facts, " Only with `type: %s`.", option->only_for);
    if (option->flags & OPTION_REQUIRED)
        buffer_add_text(&facts, " Required.");
    if (option->fallback != NULL && option->fallback[0] != '\0')
        buffer_printf(&facts, " Default: `%s`.", option->fallback);
    print_text(buffer_text(&facts));
    buffer_free(&facts);
}

static void print_options(const struct option *options, size_t count, const char *prefix)
{
    for (const struct option *option = options; option < options + count; option++) {
        if (option->help == NULL)
            continue;
        printf(".It Ic %s%s\n", prefix, option->name);
        print_text(option->help);
        if (option->flags & OPTION_DROPS_DATA)
            print_text("It can drop data, so it is refused in `defaults`.");
        if (option->type != OPTION_SECTION && option->type != OPTION_SPEC)
            print_facts(option);
        if (option->members != NULL && !(option->flags & OPTION_DEFAULTS)) {
            char *inner = mem_printf("%s%s%s.", prefix, option->name, option->flags & OPTION_LIST ? "[]" : "");
            print_options(option->members->options, option->members->count, inner);
            free(inner);
        }
    }
}

static void print_table(const struct option_table *table)
{
    puts(".Bl -tag -width 4n");
    for (; table != NULL; table = table->more)
        print_options(table->options, table->count, "");
    puts(".El");
}

int main(void)
{
    puts(".\\\" Made by \"make update-man\" from tamp.yaml.5.in and the option tables. Do not edit.");
    for (char line[1024]; fgets(line, sizeof line, stdin) != NULL;) {
        if (strcmp(line, "@MAIN_KEYS@\n") == 0)
            print_table(&main_table);
        else if (strcmp(line, "@DATASOURCE_KEYS@\n") == 0)
            print_table(&datasource_table);
        else
            fputs(line, stdout);
    }
    return ferror(stdin) || fflush(stdout) != 0;
}

/* Makes the config's reference from the option tables; man/update-reference runs it. With "man" or "markdown" it copies
 * a template from standard input, and puts the tables in the place of the lines @MAIN_KEYS@ and @DATASOURCE_KEYS@. */
#include "coordinator/config/tables.h"
#include "coordinator/config/value.h"
#include "man/config_schema.h"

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
static void add_facts(struct buffer *out, const struct option *option)
{
    buffer_add_text(out, option->flags & OPTION_LIST ? "Takes a list, each item " : "Takes ");
    if (option->choices != NULL)
        value_add_choices(out, option->choices);
    else
        buffer_add_text(out, value_type_name(option->type));
    add_range(out, option);
    buffer_add_char(out, '.');
    if (option->only_for != NULL)
        buffer_printf(out, " Only with `type: %s`.", option->only_for);
    if (option->flags & OPTION_REQUIRED)
        buffer_add_text(out, " Required.");
    if (option->fallback != NULL && option->fallback[0] != '\0')
        buffer_printf(out, " Default: `%s`.", option->fallback);
}

static void print_options(const struct option *options, size_t count, const char *prefix, bool as_markdown)
{
    for (const struct option *option = options; option < options + count; option++) {
        if (option->help == NULL)
            continue;
        struct buffer text = {0};
        buffer_add_text(&text, option->help);
        if (option->flags & OPTION_DROPS_DATA)
            buffer_add_text(&text, " It can drop data, so it is refused in `defaults`.");
        if (option->type != OPTION_SECTION && option->type != OPTION_SPEC) {
            buffer_add_char(&text, ' ');
            add_facts(&text, option);
        }
        if (as_markdown) {
            printf("| `%s%s` | %s |\n", prefix, option->name, text.data);
        } else {
            printf(".It Ic %s%s\n", prefix, option->name);
            print_text(text.data);
        }
        buffer_free(&text);
        if (option->members != NULL && !(option->flags & OPTION_DEFAULTS)) {
            char *inner = mem_printf("%s%s%s.", prefix, option->name, option->flags & OPTION_LIST ? "[]" : "");
            print_options(option->members->options, option->members->count, inner, as_markdown);
            mem_free(inner);
        }
    }
}

static void print_table(const struct option_table *table, bool as_markdown)
{
    puts(as_markdown ? "| Key | Meaning |\n|---|---|" : ".Bl -tag -width 4n");
    for (; table != NULL; table = table->more)
        print_options(table->options, table->count, "", as_markdown);
    if (!as_markdown)
        puts(".El");
}

static void fill_template(bool as_markdown)
{
    puts(as_markdown ? "<!-- Made by \"make update-man\" from man/config.md.in and the option tables. Do not edit. -->"
                     : ".\\\" Made by \"make update-man\" from tamp.yaml.5.in and the option tables. Do not edit.");
    for (char line[1024]; fgets(line, sizeof line, stdin) != NULL;) {
        if (strcmp(line, "@MAIN_KEYS@\n") == 0)
            print_table(&main_table, as_markdown);
        else if (strcmp(line, "@DATASOURCE_KEYS@\n") == 0)
            print_table(&datasource_table, as_markdown);
        else
            fputs(line, stdout);
    }
}

int main(int argc, char **argv)
{
    const char *form = argc == 2 ? argv[1] : "";
    if (text_equal(form, "man") || text_equal(form, "markdown")) {
        fill_template(text_equal(form, "markdown"));
    } else if (text_equal(form, "main-schema")) {
        config_schema_print(&main_table, "tamp.yaml", true);
    } else if (text_equal(form, "datasource-schema")) {
        config_schema_print(&datasource_table, "A datasource's file for tamp", false);
    } else {
        fputs("usage: config-page man|markdown|main-schema|datasource-schema\n", stderr);
        return 2;
    }
    return ferror(stdin) || fflush(stdout) != 0;
}

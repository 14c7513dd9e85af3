#include "cli/screen.h"
#include "common/text.h"

#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

enum {
    COLUMN_GAP = 2,
    NOTE_INDENT = 4,
};

struct cell {
    const char *text; /* already escaped */
    size_t width;
    enum style style;
    bool is_note;
};

static const char *const escape_codes[] = {
    [STYLE_PLAIN] = NULL,  [STYLE_HEADING] = "1",  [STYLE_FAINT] = "2",  [STYLE_GOOD] = "32",
    [STYLE_ACTIVE] = "36", [STYLE_WARNING] = "33", [STYLE_BAD] = "1;31",
};

struct screen screen_for_stdout(void)
{
    const char *no_colour = getenv("NO_COLOR");
    struct screen screen = {.colour = isatty(STDOUT_FILENO) && (no_colour == NULL || no_colour[0] == '\0') &&
                                      !text_equal(getenv("TERM"), "dumb")};
    locale_t users = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    if (users != (locale_t)0) {
        screen.unicode = text_equal(nl_langinfo_l(CODESET, users), "UTF-8");
        freelocale(users);
    }
    return screen;
}

static void add_escaped(struct buffer *out, const char *format, va_list arguments)
{
    struct buffer raw = {0};
    buffer_vprintf(&raw, format, arguments);
    text_add_printable(out, buffer_text(&raw));
    buffer_free(&raw);
}

static void add_styled(struct screen *screen, enum style style, const char *text)
{
    if (screen->colour && escape_codes[style] != NULL)
        buffer_printf(&screen->text, "\033[%sm%s\033[0m", escape_codes[style], text);
    else
        buffer_add_text(&screen->text, text);
}

static void add_formatted(struct screen *screen, enum style style, const char *format, va_list arguments)
{
    struct buffer text = {0};
    add_escaped(&text, format, arguments);
    add_styled(screen, style, buffer_text(&text));
    buffer_free(&text);
}

void screen_add(struct screen *screen, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted(screen, style, format, arguments);
    va_end(arguments);
}

void screen_line(struct screen *screen, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted(screen, style, format, arguments);
    va_end(arguments);
    screen_end_line(screen);
}

void screen_end_line(struct screen *screen)
{
    size_t size = screen->text.size;
    while (size > 0 && screen->text.data[size - 1] == ' ')
        size--;
    buffer_set_size(&screen->text, size);
    buffer_add_char(&screen->text, '\n');
}

bool screen_flush(struct screen *screen, struct error *err)
{
    bool ok = stdout_write(NULL, buffer_text(&screen->text), screen->text.size, err);
    buffer_free(&screen->text);
    return ok;
}

bool stdout_write(void *unused, const void *bytes, size_t size, struct error *err)
{
    (void)unused;
    return (fwrite(bytes, 1, size, stdout) == size && fflush(stdout) == 0) ||
           error_errno(err, "can't write the output");
}

bool stdout_write_json(cJSON *json, struct error *err)
{
    char *text = json_print(json);
    bool ok = stdout_write(NULL, text, strlen(text), err) && stdout_write(NULL, "\n", 1, err);
    free(text);
    cJSON_Delete(json);
    return ok;
}

void stderr_say(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    add_escaped(&text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "tampctl: %s\n", buffer_text(&text));
    buffer_free(&text);
}

/* Terminal columns of valid UTF-8, whatever the user's locale. Without a UTF-8 locale, each character counts as one. */
static size_t display_width(const char *text)
{
    static locale_t utf8;
    if (utf8 == (locale_t)0)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(utf8);
    size_t width = 0;
    for (size_t left = strlen(text); left > 0;) {
        size_t length = MAX_OF(text_utf8_length(text, left), 1U);
        wchar_t character = L' ';
        mbrtowc(&character, text, length, &(mbstate_t){0});
        width += wcwidth(character) >= 0 ? (size_t)wcwidth(character) : 1;
        text += length;
        left -= length;
    }
    uselocale(previous);
    return width;
}

static struct cell *add_cell(struct table *table, enum style style, const char *format, va_list arguments)
{
    struct buffer text = {0};
    add_escaped(&text, format, arguments);
    struct cell *cell = LIST_PUSH(&table->cells);
    cell->text = arena_strdup(&table->arena, buffer_text(&text));
    cell->width = display_width(cell->text);
    cell->style = style;
    buffer_free(&text);
    return cell;
}

void table_cell(struct table *table, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, style, format, arguments);
    va_end(arguments);
}

void table_note(struct table *table, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, style, format, arguments)->is_note = true;
    va_end(arguments);
}

static void add_spaces(struct screen *screen, size_t count)
{
    buffer_printf(&screen->text, "%*s", (int)count, "");
}

static void draw_cell(const struct table *table, const size_t *widths, size_t column, const struct cell *cell,
                      struct screen *screen)
{
    bool right = table->headings[column][0] == '>';
    size_t padding = widths[column] - cell->width;
    add_spaces(screen, (column == 0 ? table->indent : COLUMN_GAP) + (right ? padding : 0));
    add_styled(screen, cell->style, cell->text);
    if (column + 1 == table->column_count)
        screen_end_line(screen);
    else
        add_spaces(screen, right ? 0 : padding);
}

static struct cell heading_cell(const struct table *table, size_t column)
{
    const char *text = table->headings[column] + (table->headings[column][0] == '>');
    return (struct cell){.text = text, .width = strlen(text), .style = STYLE_HEADING};
}

static void draw_table(const struct table *table, struct screen *screen)
{
    size_t *widths = mem_alloc(table->column_count, sizeof *widths);
    bool has_headings = false;
    for (size_t column = 0; column < table->column_count; column++) {
        widths[column] = heading_cell(table, column).width;
        has_headings |= widths[column] > 0;
    }
    const struct cell *end = table->cells.items + table->cells.count;
    size_t filled = 0;
    for (const struct cell *cell = table->cells.items; cell < end; cell++) {
        if (cell->is_note)
            continue;
        size_t *width = &widths[filled++ % table->column_count];
        *width = MAX_OF(*width, cell->width);
    }

    for (size_t column = 0; has_headings && column < table->column_count; column++) {
        struct cell heading = heading_cell(table, column);
        draw_cell(table, widths, column, &heading, screen);
    }
    filled = 0;
    for (const struct cell *cell = table->cells.items; cell < end; cell++) {
        if (cell->is_note) {
            add_spaces(screen, table->indent + NOTE_INDENT);
            add_styled(screen, cell->style, cell->text);
            screen_end_line(screen);
        } else {
            draw_cell(table, widths, filled++ % table->column_count, cell, screen);
        }
    }
    free(widths);
}

void table_finish(struct table *table, struct screen *screen)
{
    if (table->cells.count > 0 && table->column_count > 0)
        draw_table(table, screen);
    free(table->cells.items);
    arena_free(&table->arena);
}

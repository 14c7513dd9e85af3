#include "cli/terminal/table.h"
#include "common/text.h"

#include <locale.h>
#include <string.h>
#include <wchar.h>

enum {
    COLUMN_GAP = 2,
    NOTE_INDENT = 4,
};

struct table_cell {
    const char *text;
    size_t width; /* on the screen, where the text is escaped */
    enum style style;
    bool is_note;
};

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

static struct table_cell *add_cell(struct table *table, enum style style, const char *format, va_list arguments)
{
    struct buffer text = {0}, escaped = {0};
    buffer_vprintf(&text, format, arguments);
    text_add_printable(&escaped, buffer_text(&text));
    struct table_cell *cell = LIST_PUSH(&table->cells);
    cell->text = arena_strdup(&table->arena, buffer_text(&text));
    cell->width = display_width(buffer_text(&escaped));
    cell->style = style;
    buffer_free(&text);
    buffer_free(&escaped);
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

struct table table_of_facts(enum style label_style, size_t indent)
{
    static const char *const no_headings[] = {"", ""};
    return (struct table){
        .headings = no_headings, .column_count = COUNT_OF(no_headings), .indent = indent, .label_style = label_style};
}

void table_fact(struct table *table, const char *label, enum style style, const char *format, ...)
{
    table_cell(table, table->label_style, "%s", label);
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, style, format, arguments);
    va_end(arguments);
}

static void add_spaces(struct screen *screen, size_t count)
{
    screen_add(screen, STYLE_PLAIN, "%*s", (int)count, "");
}

static void draw_cell(const struct table *table, const size_t *widths, size_t column, const struct table_cell *cell,
                      struct screen *screen)
{
    bool right = table->headings[column][0] == '>';
    size_t padding = widths[column] - cell->width;
    add_spaces(screen, (column == 0 ? table->indent : COLUMN_GAP) + (right ? padding : 0));
    screen_add(screen, cell->style, "%s", cell->text);
    if (column + 1 == table->column_count)
        screen_end_line(screen);
    else
        add_spaces(screen, right ? 0 : padding);
}

static struct table_cell heading_cell(const struct table *table, size_t column)
{
    const char *text = table->headings[column] + (table->headings[column][0] == '>');
    return (struct table_cell){.text = text, .width = strlen(text), .style = STYLE_HEADING};
}

/* The width of each column, which the caller frees. */
static size_t *measure_columns(const struct table *table)
{
    size_t *widths = mem_alloc(table->column_count, sizeof *widths);
    for (size_t column = 0; column < table->column_count; column++)
        widths[column] = heading_cell(table, column).width;
    for (size_t i = 0, filled = 0; i < table->cells.count; i++) {
        if (table->cells.items[i].is_note)
            continue;
        size_t *width = &widths[filled++ % table->column_count];
        *width = MAX_OF(*width, table->cells.items[i].width);
    }
    return widths;
}

static void draw_table(const struct table *table, struct screen *screen)
{
    size_t *widths = measure_columns(table);
    for (size_t column = 0; table->headings[0][0] != '\0' && column < table->column_count; column++) {
        struct table_cell heading = heading_cell(table, column);
        draw_cell(table, widths, column, &heading, screen);
    }
    for (size_t i = 0, filled = 0; i < table->cells.count; i++) {
        const struct table_cell *cell = &table->cells.items[i];
        if (cell->is_note) {
            add_spaces(screen, table->indent + NOTE_INDENT);
            screen_line(screen, cell->style, "%s", cell->text);
        } else {
            draw_cell(table, widths, filled++ % table->column_count, cell, screen);
        }
    }
    mem_free(widths);
}

void table_finish(struct table *table, struct screen *screen)
{
    if (table->cells.count > 0 && table->column_count > 0)
        draw_table(table, screen);
    mem_free(table->cells.items);
    arena_free(&table->arena);
}

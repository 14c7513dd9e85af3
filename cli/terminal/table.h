/* table.h: text in columns, aligned by its width on a terminal. Every table must end in table_finish(). */
#pragma once

#include "cli/terminal/screen.h"
#include "common/arena.h"

struct table {
    const char *const *headings;
    size_t column_count;
    size_t indent;
    enum style label_style; /* of a table of facts */
    struct arena arena;
    struct {
        struct table_cell *items;
        size_t count, capacity;
    } cells;
};

/* An empty table with these headings, valid until its block ends. A heading that starts with ">" aligns its column
 * right. If the first is empty, there is no line of headings. */
#define TABLE_OF(...)                                                                                                  \
    ((struct table){.headings = (const char *const[]){__VA_ARGS__},                                                    \
                    .column_count = sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *)})

/* Cells fill the rows from left to right. */
PRINTF_LIKE(3) void table_cell(struct table *table, enum style style, const char *format, ...);
/* A line under the row that was just filled, which takes no part in the alignment. */
PRINTF_LIKE(3) void table_note(struct table *table, enum style style, const char *format, ...);

/* An empty table of two columns: labels and their values. */
struct table table_of_facts(enum style label_style, size_t indent);
/* Adds a row to such a table. */
PRINTF_LIKE(4) void table_fact(struct table *table, const char *label, enum style style, const char *format, ...);

/* Adds the table to the screen, and frees it. A table without rows adds nothing. */
void table_finish(struct table *table, struct screen *screen);

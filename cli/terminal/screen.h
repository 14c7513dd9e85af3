/* screen.h: text for people, gathered in memory and written at once. Whatever goes in through a format comes out with
 * its control characters escaped, so no name can start a line or steer the terminal. */
#pragma once

#include "common/buffer.h"
#include "common/json.h"

/* Of two styles, the later is the more pressing. */
enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_GOOD,
    STYLE_ACTIVE,
    STYLE_WARNING,
    STYLE_BAD,
};

struct screen {
    struct buffer text;
    bool colour;
    bool unicode; /* the user's locale takes block characters */
};

/* An empty screen for stdout: in colour only on a terminal, and not under NO_COLOR or TERM=dumb. */
struct screen screen_for_stdout(void);
PRINTF_LIKE(3) void screen_add(struct screen *screen, enum style style, const char *format, ...);
/* The same, and ends the line. */
PRINTF_LIKE(3) void screen_line(struct screen *screen, enum style style, const char *format, ...);
void screen_end_line(struct screen *screen);
/* Writes the text to stdout, and frees it. */
bool screen_flush(struct screen *screen, struct error *err);

/* A `struct sink`'s function that writes to stdout; `unused` may be NULL. */
bool stdout_write(void *unused, const void *bytes, size_t size, struct error *err);
/* Prints the tree to stdout as one line, and frees it. */
bool stdout_write_json(struct json *json, struct error *err);
/* One line on stderr, after the program's name. */
PRINTF_LIKE(1) void stderr_say(const char *format, ...);

#include "cli/terminal/screen.h"
#include "common/text.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

static void add_formatted(struct screen *screen, enum style style, const char *format, va_list arguments)
{
    bool styled = screen->colour && escape_codes[style] != NULL;
    if (styled)
        buffer_printf(&screen->text, "\033[%sm", escape_codes[style]);
    add_escaped(&screen->text, format, arguments);
    if (styled)
        buffer_add_text(&screen->text, "\033[0m");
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

bool stdout_write_json(struct json *json, struct error *err)
{
    char *text = json_print(json);
    bool ok = stdout_write(NULL, text, strlen(text), err) && stdout_write(NULL, "\n", 1, err);
    mem_free(text);
    json_free(json);
    return ok;
}

void stderr_say(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    add_escaped(&text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, buffer_text(&text));
    buffer_free(&text);
}

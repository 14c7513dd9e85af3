#include "common/log.h"

#include "common/clock.h"
#include "common/json_writer.h"
#include "common/text.h"

#include <stdio.h>
#include <time.h>

static _Atomic enum log_level least_level = LOG_LEVEL_INFO;
static _Atomic enum log_format line_format = LOG_FORMAT_TEXT;

static const char *const level_names[] = {"debug", "info", "warning", "error"};

void log_configure(const struct log_options *options)
{
    least_level = options->level;
    line_format = options->format;
}

static struct short_text timestamp(void)
{
    int64_t now_ms = clock_now_ms();
    struct tm fields;
    struct short_text out;
    size_t length = strftime(out.text, sizeof out.text, "%FT%T", gmtime_r(&(time_t){now_ms / SECOND_MS}, &fields));
    snprintf(out.text + length, sizeof out.text - length, ".%03dZ", (int)(now_ms % SECOND_MS));
    return out;
}

static void add_line(struct buffer *line, struct log_subject subject, enum log_level level, const char *event,
                     const char *message)
{
    if (line_format == LOG_FORMAT_JSON) {
        struct json_writer writer = {.out = line};
        json_open_object(&writer, NULL);
        json_write_string(&writer, "time", timestamp().text);
        json_write_string(&writer, "level", level_names[level]);
        json_write_string(&writer, "event", event);
        json_write_string(&writer, "message", message);
        const char *const fields[][2] = {
            {"dataSource", subject.datasource}, {"interval", subject.interval}, {"taskId", subject.task_id}};
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            if (fields[i][1] != NULL)
                json_write_string(&writer, fields[i][0], fields[i][1]);
        }
        json_close_object(&writer);
    } else {
        buffer_printf(line, "%s %-7s %s: ", timestamp().text, level_names[level], event);
        text_add_printable(line, message);
    }
    buffer_add_char(line, '\n');
}

void log_about(struct log_subject subject, enum log_level level, const char *event, const char *format, ...)
{
    if (level < least_level)
        return;
    struct buffer message = {0}, line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    add_line(&line, subject, level, event, buffer_text(&message));
    /* One write, so that the lines of threads and of child processes never mix. */
    fwrite(line.data, 1, line.size, stderr);
    buffer_free(&message);
    buffer_free(&line);
}

void log_failure(enum log_level level, const char *event, const struct error *err)
{
    if (err->hint[0] == '\0')
        log_event(level, event, "%s", err->message);
    else
        log_event(level, event, "%s (%s)", err->message, err->hint);
}

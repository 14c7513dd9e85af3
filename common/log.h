/* log.h: one line for each event, on stderr, as text or JSON. Safe from any thread. Never pass a secret. */
#pragma once

#include "common/error.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

/* `log:` in tamp.yaml. */
struct log_options {
    enum log_level level;   /* info */
    enum log_format format; /* text */
};

void log_configure(const struct log_options *options);

/* `event` is a stable snake_case code, such as "task_started". */
#define log_event(...) log_about((struct log_subject){0}, __VA_ARGS__)
/* What an event concerns. JSON has a field for each that is not NULL; text has only the message. */
struct log_subject {
    const char *datasource;
    const char *interval;
    const char *task_id;
};

PRINTF_LIKE(4)
void log_about(struct log_subject subject, enum log_level level, const char *event, const char *format, ...);
/* The error's message and hint. */
void log_failure(enum log_level level, const char *event, const struct error *err);

#define log_debug(...) log_event(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_event(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_event(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_event(LOG_LEVEL_ERROR, __VA_ARGS__)

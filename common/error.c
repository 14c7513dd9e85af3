#include "common/error.h"

#include "common/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const kind_names[] = {
    [ERROR_NONE] = "none",           [ERROR_CONFIG] = "config",
    [ERROR_CORRUPT] = "corrupt",     [ERROR_UNSUPPORTED] = "unsupported",
    [ERROR_LIMIT] = "limit",         [ERROR_UNAVAILABLE] = "unavailable",
    [ERROR_DENIED] = "denied",       [ERROR_CONFLICT] = "conflict",
    [ERROR_NOT_FOUND] = "not_found", [ERROR_FAILED] = "failed",
    [ERROR_HELD] = "held",
};

/* Writes "<format>: <tail>" as the message. Goes through a copy, since the arguments may point into `err`. */
static void compose(struct error *err, const char *format, va_list arguments, const char *tail)
{
    char text[sizeof err->message];
    vsnprintf(text, sizeof text, format, arguments);
    size_t length = strlen(text);
    if (*tail != '\0' && length + 3 < sizeof text)
        snprintf(text + length, sizeof text - length, ": %.*s", (int)(sizeof text - length - 3), tail);
    memcpy(err->message, text, strlen(text) + 1);
}

void error_fill(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, format, arguments, "");
    va_end(arguments);
    err->kind = kind;
    err->hint[0] = '\0';
    err->code[0] = '\0';
}

static enum error_kind kind_of_errno(int code)
{
    if (code == ENOENT)
        return ERROR_NOT_FOUND;
    return code == EACCES || code == EPERM ? ERROR_DENIED : ERROR_FAILED;
}

void error_fill_errno(struct error *err, const char *format, ...)
{
    int code = errno;
    char cause[128];
    va_list arguments;
    va_start(arguments, format);
    compose(err, format, arguments, strerror_r(code, cause, sizeof cause));
    va_end(arguments);
    err->kind = kind_of_errno(code);
    error_add_hint(err, "%s",
                   code == ENOSPC || code == EDQUOT ? "free some space on that disk, or configure a larger one" : "");
}

void error_add_prefix(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, format, arguments, err->message);
    va_end(arguments);
}

void error_add_hint(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->hint, sizeof err->hint, format, arguments);
    va_end(arguments);
}

const char *error_kind_name(enum error_kind kind)
{
    return kind_names[kind];
}

enum error_kind error_kind_parse(const char *name)
{
    int found = text_find(name, kind_names, COUNT_OF(kind_names));
    return found < 0 ? ERROR_FAILED : (enum error_kind)found;
}

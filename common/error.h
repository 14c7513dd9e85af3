/* error.h: the one error type. The kind decides retry and exit status; the message tells an operator where to look.
 * A function that can fail returns false or NULL and fills the caller's `struct error`. Nothing here allocates. */
#pragma once

#include <stdbool.h>

enum error_kind {
    ERROR_NONE,
    ERROR_CONFIG,      /* wrong usage or config: exit status 2 */
    ERROR_CORRUPT,     /* data that can't be read: a row, a file or a reply */
    ERROR_UNSUPPORTED, /* valid, but beyond what this code does; the embedded runner declines it */
    ERROR_LIMIT,       /* past a stated limit of size, nesting or count */
    ERROR_UNAVAILABLE, /* a server is down, slow or busy: worth trying again, and nobody's fault */
    ERROR_DENIED,      /* credentials or grants are missing */
    ERROR_CONFLICT,    /* a lock or a concurrent change got there first */
    ERROR_HELD,        /* going on would harm the data: no runner may try, and a person must decide */
    ERROR_NOT_FOUND,
    ERROR_FAILED, /* anything else at run time, such as a full disk */
};

struct error {
    enum error_kind kind;
    char message[1024];
    char hint[256]; /* what to do next; may be empty */
    char code[32];  /* with ERROR_HELD: which hold, of segment/hold.h; from S3: its own code */
};

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

PRINTF_LIKE(3) void error_fill(struct error *err, enum error_kind kind, const char *format, ...);
PRINTF_LIKE(2) void error_fill_errno(struct error *err, const char *format, ...);
PRINTF_LIKE(2) void error_add_prefix(struct error *err, const char *format, ...);
PRINTF_LIKE(2) void error_add_hint(struct error *err, const char *format, ...);

/* Lets the macros below be false in a way that analyzers can see, and still be used as statements. */
static inline bool error_false(void)
{
    return false;
}

/* All four are false, so that `return error_set(...)` ends a failing function. */
#define error_set(err, kind, ...) (error_fill(err, kind, __VA_ARGS__), error_false())
/* Appends ": <strerror(errno)>", and takes the kind from errno. A full disk gets a hint too. */
#define error_errno(err, ...) (error_fill_errno(err, __VA_ARGS__), error_false())
/* Puts "<context>: " before the message. */
#define error_wrap(err, ...) (error_add_prefix(err, __VA_ARGS__), error_false())
#define error_hint(err, ...) (error_add_hint(err, __VA_ARGS__), error_false())

/* The kind as a snake_case code, and back. An unknown code is ERROR_FAILED. */
const char *error_kind_name(enum error_kind kind);
enum error_kind error_kind_parse(const char *name);

/* json_scan.h: walks JSON text without building or allocating anything. It accepts just what json_parse() does.
 * The first fault sticks: every later call fails too, so a caller may check once, with scan_finish(). */
#pragma once

#include "common/json.h"

#include <string.h>

/* A stretch of the text. */
struct span {
    const char *start; /* NULL: absent */
    size_t size;
};

struct scan {
    const char *start, *at, *end;
    int depth;
    bool opened; /* the last thing read was the brace of an object */
    enum error_kind fault;
};

struct scan scan_start(struct span text);
/* Checks that the text was valid and has been read to its end. Fails with ERROR_CORRUPT or ERROR_LIMIT. */
bool scan_finish(struct scan *scan, struct error *err);

/* Passes over the next value, and gives its text. */
struct span scan_value(struct scan *scan);
/* Enters the next value if it is an object. Then call scan_member() until it is false, reading one value each time. */
bool scan_object(struct scan *scan);
/* Reads a member's key, with its quotes, and the colon. False at the object's end. */
bool scan_member(struct scan *scan, struct span *key);
/* Position among `names` of a key, however it is escaped; -1 if absent. */
int scan_find_key(struct span key, const char *const *names, size_t count);
/* The tree of a value that was scanned; the caller owns it. */
struct json *scan_to_tree(struct span value);

/* Skips white space, and gives the next byte without taking it; 0 at the end and after a fault. */
static inline char scan_peek(struct scan *scan)
{
    for (; scan->at < scan->end; scan->at++) {
        char byte = *scan->at;
        if (byte > ' ' || (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t'))
            return byte;
    }
    return '\0';
}

/* Takes `bytes` if they come next. The caller knows them to be valid at this place. */
static inline bool scan_literally(struct scan *scan, struct span bytes)
{
    if ((size_t)(scan->end - scan->at) < bytes.size ||
        (bytes.size > 0 && memcmp(scan->at, bytes.start, bytes.size) != 0))
        return false;
    scan->at += bytes.size;
    return true;
}

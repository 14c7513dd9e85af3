/* buffer.h: growable bytes. A zeroed buffer is empty. Once anything was added, a NUL follows the contents. */
#pragma once

#include "common/memory.h"

#include <stdarg.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    struct pager *pager; /* may be set while it is empty, and then decides whether it lies on the heap or in a file */
};

/* Makes room for `count` more bytes and returns where they go; the size stays. */
NEVER_NULL char *buffer_reserve(struct buffer *buffer, size_t count);
/* Sets the size, to shrink or to take in bytes written after buffer_reserve(). */
void buffer_set_size(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *bytes, size_t count);
void buffer_add_char(struct buffer *buffer, char byte);
void buffer_add_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);
/* The contents as a string; "" when empty. */
NEVER_NULL const char *buffer_text(const struct buffer *buffer);
/* Hands the contents to the caller, who frees them, and leaves the buffer empty. */
NEVER_NULL char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

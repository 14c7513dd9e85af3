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

/* Moves it to where `count` more bytes fit. */
void buffer_grow(struct buffer *buffer, size_t count);

/* Makes room for `count` more bytes and returns where they go; the size stays. The usual case makes no call, since some
 * columns append a few bytes for each row. */
NEVER_NULL static inline char *buffer_reserve(struct buffer *buffer, size_t count)
{
    if (buffer->data == NULL || count >= buffer->capacity - buffer->size)
        buffer_grow(buffer, count);
    return buffer->data + buffer->size;
}

/* Sets the size, to shrink or to take in bytes written after buffer_reserve(). */
static inline void buffer_set_size(struct buffer *buffer, size_t size)
{
    buffer->size = size;
    if (buffer->data != NULL)
        buffer->data[size] = '\0';
}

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

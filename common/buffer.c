#include "common/buffer.h"

#include "common/pager.h"

#include <stdio.h>
#include <string.h>

void buffer_grow(struct buffer *buffer, size_t count)
{
    size_t capacity = MAX_OF(buffer->size + count + 1, buffer->capacity + buffer->capacity / 2 + 64);
    buffer->data = buffer->pager != NULL ? pager_resize(buffer->pager, buffer->data, buffer->capacity, capacity)
                                         : mem_resize(buffer->data, capacity, 1);
    buffer->capacity = capacity;
    buffer->data[buffer->size] = '\0';
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t count)
{
    char *end = buffer_reserve(buffer, count);
    if (count > 0)
        memcpy(end, bytes, count);
    buffer_set_size(buffer, buffer->size + count);
}

void buffer_add_char(struct buffer *buffer, char byte)
{
    buffer_add(buffer, &byte, 1);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = buffer_reserve(buffer, 32);
    size_t room = buffer->capacity - buffer->size;
    int printed = vsnprintf(end, room, format, arguments);
    size_t length = printed < 0 ? 0 : (size_t)printed;
    if (length >= room)
        vsnprintf(buffer_reserve(buffer, length), length + 1, format, again);
    va_end(again);
    buffer_set_size(buffer, buffer->size + length);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data != NULL ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    if (buffer->pager != NULL) {
        char *copy = mem_copy(buffer_text(buffer), buffer->size + 1, 1);
        buffer_free(buffer);
        return copy;
    }
    char *text = buffer->data != NULL ? buffer->data : mem_alloc(1, 1);
    *buffer = (struct buffer){0};
    return text;
}

void buffer_free(struct buffer *buffer)
{
    if (buffer->pager != NULL)
        pager_release(buffer->pager, buffer->data, buffer->capacity);
    else
        mem_free(buffer->data);
    *buffer = (struct buffer){0};
}

#include "common/arena.h"

#include "common/buffer.h"

#include <stdalign.h>
#include <stdint.h>
#include <string.h>

/* Blocks start small, because many arenas hold a few strings, and stop growing so that little of the last is wasted. */
enum {
    FIRST_BLOCK_BYTES = 256,
    LARGEST_BLOCK_BYTES = 64 * 1024
};

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t size;
    alignas(max_align_t) char bytes[];
};

static struct arena_block *add_block(struct arena_block **link, size_t size)
{
    struct arena_block *block = mem_alloc(1, size > SIZE_MAX / 2 ? SIZE_MAX / 2 : sizeof *block + size);
    block->size = size;
    block->next = *link;
    *link = block;
    return block;
}

static void *take(struct arena *arena, size_t size, size_t alignment)
{
    struct arena_block *block = arena->blocks;
    size_t start = block == NULL ? 0 : (block->used + alignment - 1) & ~(alignment - 1);
    if (block == NULL || start > block->size || size > block->size - start) {
        size_t usual = block == NULL ? FIRST_BLOCK_BYTES : MIN_OF(2 * block->size, (size_t)LARGEST_BLOCK_BYTES);
        /* A large piece gets a block of its own behind the current one, which goes on being filled. */
        bool is_large = block != NULL && size > usual / 2;
        block = is_large ? add_block(&block->next, size) : add_block(&arena->blocks, MAX_OF(size, usual));
        start = 0;
    }
    block->used = start + size;
    return block->bytes + start;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    return take(arena, total, alignof(max_align_t));
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_alloc(arena, count, size);
    return count == 0 ? copy : memcpy(copy, items, count * size);
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text == NULL ? NULL : arena_strndup(arena, text, strlen(text));
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    char *copy = take(arena, length + 1, 1);
    return length == 0 ? copy : memcpy(copy, text, length);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    char *copy = arena_strndup(arena, text.data, text.size);
    buffer_free(&text);
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks != NULL) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        mem_free(block);
    }
}

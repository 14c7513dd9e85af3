/* arena.h: memory that dies together. A zeroed arena is ready to use. Not for sharing between threads. */
#pragma once

#include "common/memory.h"

struct arena {
    struct arena_block *blocks;
};

/* `count` zeroed items, aligned for any type. */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t count, size_t size);
NEVER_NULL void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
/* NULL for NULL. Strings are packed without padding. */
char *arena_strdup(struct arena *arena, const char *text);
NEVER_NULL char *arena_strndup(struct arena *arena, const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);
/* Releases everything, and leaves the arena ready to use again. */
void arena_free(struct arena *arena);

/* memory.h: heap allocation that never returns NULL, growable arrays and reference counts.
 * Running out of memory aborts: input sizes are limited where they are read, and the ledger makes a restart safe.
 * Everything here is released with mem_free(), as a block may lie in a file. */
#pragma once

#include "common/error.h"
#include "common/mapping.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* `count` zeroed items. */
NEVER_NULL void *mem_alloc(size_t count, size_t size);
/* Like realloc; the new part is not zeroed, and `old` may be NULL. */
NEVER_NULL void *mem_resize(void *old, size_t count, size_t size);
NEVER_NULL void *mem_copy(const void *items, size_t count, size_t size);

/* Accepts NULL, and what the C library has allocated. */
static inline void mem_free(void *block)
{
    if ((uintptr_t)block % FILE_BLOCK_ALIGNMENT != 0 || !file_block_free(block))
        free(block);
}

/* NOLINTNEXTLINE(readability-redundant-declaration,readability-inconsistent-declaration-parameter-name) */
void free(void *block) __attribute__((deprecated("use mem_free()")));

/* Is asked for all that the functions here allocate, in steps, and chooses between the heap and a file block. */
struct mem_counter {
    /* Like mem_resize(). `counted_bytes` includes this thread's small blocks since its last call. */
    void *(*resize)(struct mem_counter *counter, void *old, size_t bytes, size_t counted_bytes);
};

/* For the whole process; NULL ends that. No other thread may be allocating. */
void mem_count_with(struct mem_counter *counter);
/* Like mem_resize(), without the counter. A file block moves to the heap. */
NEVER_NULL void *mem_resize_on_heap(void *old, size_t bytes);
/* What is allocated on the heap, by the allocator's own count, which covers all libraries. It walks the free lists. */
size_t mem_heap_bytes(void);
/* Aborts if the product overflows. */
size_t mem_array_bytes(size_t count, size_t size);

/* For a process that must stay below `heap_bytes`: makes the threads that are yet to start share a few heaps. The free
 * end of each can take 64 MB that no trim gives back. */
void mem_limit_heaps(size_t heap_bytes);
/* From now on, the whole process keeps what it frees for its next blocks, and asks for huge pages. That spares most
 * page faults and misses of the TLB, but the heap stays resident at its largest, which is expected to be below
 * `heap_bytes`. */
void mem_keep_pages(size_t heap_bytes);
/* Ends that, and gives the kernel what is free. Otherwise it does nothing. */
void mem_return_pages(void);

/* NULL for NULL. */
char *mem_strdup(const char *text);
NEVER_NULL char *mem_strndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1) char *mem_printf(const char *format, ...);

/* Makes room for one more item after `count`, and zeroes it. */
NEVER_NULL void *mem_grow(void *items, size_t count, size_t *capacity, size_t size);

/* Appends a zeroed item to any struct with `items`, `count` and `capacity`, and yields a pointer to it. */
#define LIST_PUSH(list)                                                                                                \
    ((list)->items = mem_grow((list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items),                 \
     &(list)->items[(list)->count++])

/* qsort that accepts an empty array at NULL. */
void mem_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

/* Counts the holders of an immutable object beyond the first, so a zeroed count means one owner. */
struct refcount {
    atomic_uint others;
};

/* Copies an object that begins with its count, and gives the copy one owner. An assignment would read the count, which
 * other threads may be changing. */
void refcount_copy_object(void *to, const void *from, size_t size);

void refcount_retain(const struct refcount *refs);
/* True for the last holder, who frees the object. */
bool refcount_release(const struct refcount *refs);

#include "common/memory.h"

#include "common/buffer.h"

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define LARGE_BYTES ((size_t)16 << 10)
#define BYTES_FOR_EACH_HEAP ((size_t)256 << 20)
#define THREAD_HEAP_BYTES ((size_t)56 << 20) /* most of the first that glibc gives a thread */

/* As glibc has them. */
enum {
    DEFAULT_MMAP_MAX = 65536,
    DEFAULT_TRIM_THRESHOLD = 128 << 10,
};

static struct mem_counter *_Atomic counter_in_use;
static _Thread_local size_t uncounted_bytes;
static atomic_bool keeps_pages;
static _Thread_local bool is_heap_prepared;

static void *checked(void *memory)
{
    if (memory == NULL) {
        fputs("tamp: out of memory\n", stderr);
        abort();
    }
    return memory;
}

/* Only a hint, which the heap loses where it is trimmed. */
static void ask_for_huge_pages(void *memory)
{
    size_t before = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
}

/* This block stays as the top of the thread's heap, untouched, and keeps the hint for the small ones to come. */
static void prepare_heap(size_t bytes)
{
    void *top = malloc(bytes);
    if (top != NULL)
        ask_for_huge_pages(top);
    mem_free(top);
    is_heap_prepared = true;
}

static void *advised(void *memory, size_t size)
{
    if (size < LARGE_BYTES || !keeps_pages)
        return memory;
    if (!is_heap_prepared)
        prepare_heap(THREAD_HEAP_BYTES);
    if (size >= HUGE_PAGE_BYTES)
        ask_for_huge_pages(memory);
    return memory;
}

void mem_limit_heaps(size_t heap_bytes)
{
    mallopt(M_ARENA_MAX, (int)MIN_OF(MAX_OF(heap_bytes / BYTES_FOR_EACH_HEAP, 2), INT16_MAX));
}

void mem_keep_pages(size_t heap_bytes)
{
    keeps_pages = true;
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    prepare_heap(heap_bytes);
}

void mem_return_pages(void)
{
    if (!atomic_exchange(&keeps_pages, false))
        return;
    mallopt(M_MMAP_MAX, DEFAULT_MMAP_MAX);
    mallopt(M_TRIM_THRESHOLD, DEFAULT_TRIM_THRESHOLD);
    malloc_trim(0);
}

void mem_count_with(struct mem_counter *counter)
{
    counter_in_use = counter;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
size_t __sanitizer_get_current_allocated_bytes(void); /* gcc has no header for it */

size_t mem_heap_bytes(void)
{
    return __sanitizer_get_current_allocated_bytes();
}
#else
size_t mem_heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}
#endif

size_t mem_array_bytes(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        checked(NULL);
    return MAX_OF(bytes, 1);
}

void *mem_resize_on_heap(void *old, size_t bytes)
{
    size_t file_bytes = old != NULL ? file_block_size(old) : 0;
    void *block = advised(checked(realloc(file_bytes > 0 ? NULL : old, bytes)), bytes);
    if (file_bytes > 0) {
        memcpy(block, old, MIN_OF(file_bytes, bytes));
        file_block_free(old);
    }
    return block;
}

void *mem_resize(void *old, size_t count, size_t size)
{
    struct mem_counter *counter = counter_in_use;
    size_t bytes = mem_array_bytes(count, size);
    if (counter == NULL || (uncounted_bytes += bytes) < LARGE_BYTES)
        return mem_resize_on_heap(old, bytes);
    size_t counted_bytes = uncounted_bytes;
    uncounted_bytes = 0;
    return counter->resize(counter, old, bytes, counted_bytes);
}

void *mem_alloc(size_t count, size_t size)
{
    size_t bytes = mem_array_bytes(count, size);
    if (counter_in_use == NULL)
        return checked(calloc(1, bytes));
    /* calloc() leaves new pages untouched. One that is read first faults twice, and the second time interrupts every
     * core. */
    void *block = mem_resize(NULL, bytes, 1);
    return bytes >= LARGE_BYTES && file_block_size(block) > 0 ? block : memset(block, 0, bytes);
}

void *mem_copy(const void *items, size_t count, size_t size)
{
    void *copy = mem_resize(NULL, count, size);
    return count == 0 ? copy : memcpy(copy, items, count * size);
}

char *mem_strdup(const char *text)
{
    return text == NULL ? NULL : checked(strdup(text));
}

char *mem_strndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *mem_printf(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return buffer_take(&text);
}

void *mem_grow(void *items, size_t count, size_t *capacity, size_t size)
{
    if (items == NULL || count >= *capacity) {
        *capacity = count + count / 2 + 4;
        items = mem_resize(items, *capacity, size);
    }
    memset((char *)items + count * size, 0, size);
    return items;
}

void mem_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}

void refcount_copy_object(void *to, const void *from, size_t size)
{
    size_t skipped = sizeof(struct refcount);
    memset(to, 0, skipped);
    memcpy((char *)to + skipped, (const char *)from + skipped, size - skipped);
}

/* The count is the one part of a shared object that changes, hence the casts. */
void refcount_retain(const struct refcount *refs)
{
    atomic_fetch_add_explicit((atomic_uint *)&refs->others, 1, memory_order_relaxed);
}

bool refcount_release(const struct refcount *refs)
{
    return atomic_fetch_sub_explicit((atomic_uint *)&refs->others, 1, memory_order_acq_rel) == 0;
}

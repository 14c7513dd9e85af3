/* pager.h: keeps the process's resident memory below a limit while it works on more bytes than that.
 * It counts the heap that its buffers hold, and moves a buffer that would pass the allowance into a mapped file. And it
 * drops the pages of all watched mappings before they take a third of what the heap leaves; they fault in again when
 * they are used. For that it reads the kernel's count of resident pages, when readers have announced enough to matter
 * and from a thread every 2 to 32 ms. Safe from any thread. */
#pragma once

#include "common/memory.h"

#include <stddef.h>
#include <stdint.h>

#define PAGED_PIECE_LEAST_BYTES ((size_t)16 << 10) /* fewer are not worth a file */

struct pager;

/* Its files go into `folder`, which it borrows. The allowance starts at 0. Make it before the threads that work. */
struct pager *pager_new(const char *folder, int64_t resident_bytes);
/* Once all its buffers are freed and its mappings forgotten. Accepts NULL. */
void pager_free(struct pager *pager);

/* Calls mem_keep_pages() until the pager is freed. It trims the heap when that takes three quarters of the limit. */
void pager_keep_heap(struct pager *pager);

/* A mapping of a file that is shared or never written. Forget it before it is unmapped. */
void pager_watch(struct pager *pager, const void *start, size_t size);
void pager_forget(struct pager *pager, const void *start);

/* Makes room for so many bytes of those, which the caller is about to read. */
void pager_expect(struct pager *pager, int64_t mapped_bytes);

/* Sets how much heap its buffers may hold together. Those that hold more already move when they next grow. */
void pager_allow(struct pager *pager, int64_t heap_bytes);
/* The size of its files. */
int64_t pager_file_bytes(struct pager *pager);
/* A buffer can't fail to grow, so one that finds the disk full stays on the heap. This reports that. */
bool pager_check(struct pager *pager, struct error *err);

/* The process's resident memory that no file backs, by the kernel's count; 0 if that can't be read. */
int64_t pager_resident_heap_bytes(void);

/* A paged array is a large one that is mostly used in order. It is on the heap, unless it is made or grown while a
 * pager pages arrays: then it lies in a file, and its pages count as mapped. Only one pager of a process may ever do so
 * at a time, from its first call until it is freed. pager_check() reports a full disk. */
void pager_page_arrays(struct pager *pager, bool pages);
/* Like mem_resize(). `old` may also come from there. */
NEVER_NULL void *paged_resize(void *old, size_t count, size_t size);
/* For one of thousands that are held together, which is worth a file even if it is small. */
NEVER_NULL void *paged_piece(size_t bytes);
/* Accepts what free() does, too. */
void paged_free(void *array);

/* For buffer.c: like realloc() and free(). `data` may be NULL, and the first `size` of its bytes are in use. */
char *pager_resize(struct pager *pager, char *data, size_t size, size_t old_capacity, size_t capacity);
void pager_release(struct pager *pager, char *data, size_t capacity);

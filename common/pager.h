/* pager.h: keeps the process's resident memory below a limit while it works on more bytes than that.
 *
 * The heap is counted before it grows: a block of 64 KiB or more that would take it past its limit becomes a file block
 * instead (mapping.h). So do buffers beyond their allowance, and paged arrays, which leaves the heap to what needs it.
 * The pages of all mappings are dropped before they take a third of what the heap leaves. For that it reads the
 * kernel's count of resident pages: whenever it counts the heap, when readers have announced enough to matter, and from
 * a thread every 2 to 32 ms. A process has one pager at a time. Safe from any thread. */
#pragma once

#include "common/memory.h"

#include <stddef.h>
#include <stdint.h>

#define PAGED_PIECE_LEAST_BYTES ((size_t)16 << 10)     /* fewer are not worth a file */
#define PAGER_MOST_BYTES_OF_A_FAULT (INT32_C(2) << 20) /* newer kernels may map so much of a file at one touch */

struct pager;

/* Its files go into `folder`, which it borrows. The allowance starts at 0. No other thread may be allocating, here and
 * in the next. */
struct pager *pager_new(const char *folder, int64_t resident_bytes, int64_t max_heap_bytes);
/* Once all its buffers are freed; other blocks may outlive it. Accepts NULL. */
void pager_free(struct pager *pager);

/* Calls mem_keep_pages() until the pager is freed. It trims the heap when that takes three quarters of the limit. */
void pager_keep_heap(struct pager *pager);

/* mapping_add(), and starts the thread once there is enough to watch. */
void pager_watch(struct pager *pager, const void *start, size_t size);
/* Counts as heap so many more bytes, or fewer, of mappings that it does not watch and so can't drop. */
void pager_count_kept(struct pager *pager, int64_t bytes);
/* Makes room for so many bytes of watched mappings, which the caller is about to read. Does nothing without a pager. */
void pager_expect(int64_t mapped_bytes);
/* For a reader of scattered values, which could outrun the thread: it may have brought in so many bytes, or none. */
void pager_note_jumps(int64_t most_bytes);

/* Sets how much heap its buffers may hold together. Those that hold more already move when they next grow. */
void pager_allow(struct pager *pager, int64_t heap_bytes);
/* A block can't fail to grow, so one that finds the disk full goes to the heap. This reports that. */
bool pager_check(struct pager *pager, struct error *err);

/* The process's resident memory that no file backs, by the kernel's count; 0 if that can't be read. */
int64_t pager_resident_heap_bytes(void);

/* A paged array is a large one that is mostly used in order. It lies in a file if it is made or grown while the pager
 * pages arrays. */
void pager_page_arrays(struct pager *pager, bool pages);
/* Like mem_resize(). `old` may also come from there. */
NEVER_NULL void *paged_resize(void *old, size_t count, size_t size);
/* For one of thousands that are held together, which is worth a file even if it is small. */
NEVER_NULL void *paged_piece(size_t bytes);

/* For buffer.c: like mem_resize() and mem_free(). */
char *pager_resize(struct pager *pager, char *data, size_t old_capacity, size_t capacity);
void pager_release(struct pager *pager, char *data, size_t capacity);

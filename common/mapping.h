/* mapping.h: the process's mapped files whose pages may be dropped at any time, as they fault in again when they are
 * used. Some of them are file blocks: memory like that of the heap, which lies in a file of its own. Safe from any
 * thread, and from within memory.h, which it does not call. */
#pragma once

#include "common/error.h"

#include <stddef.h>
#include <stdint.h>

#define LEAST_PAGE_BYTES 4096
#define FILE_BLOCK_ALIGNMENT LEAST_PAGE_BYTES

/* A mapping of a file that is shared or never written. Remove it before it is unmapped. */
void mapping_add(const void *start, size_t size);
void mapping_remove(const void *start);
void mappings_drop_pages(void);
/* Of all of them, and of the file blocks among them. */
int64_t mappings_bytes(void);
int64_t file_blocks_bytes(void);

/* A zeroed one, in a new file in `folder`. On failure: NULL. */
void *file_block_new(const char *folder, size_t size, struct error *err);
/* Like realloc(), for a larger size. On failure: NULL, and the block is as it was. */
void *file_block_grow(void *block, size_t size, struct error *err);
/* 0 for any other pointer. */
size_t file_block_size(const void *block);
/* Removes its file. False, and nothing is done, for any other pointer. */
bool file_block_free(void *block);

#include "common/mapping.h"

#include "common/fault.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct mapping {
    void *start;
    size_t size;
    char path[]; /* empty unless it is a file block. No descriptor is kept, as there may be thousands */
};

static struct {
    pthread_mutex_t mutex; /* guards the tree */
    void *tree;
    atomic_int_fast64_t bytes, block_bytes;
    atomic_ullong blocks_made;
} all = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static int compare_starts(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct mapping *)left)->start,
              b = (uintptr_t)((const struct mapping *)right)->start;
    return (a > b) - (a < b);
}

static void count(const struct mapping *mapping, int64_t sign)
{
    all.bytes += sign * (int64_t)mapping->size;
    all.block_bytes += mapping->path[0] != '\0' ? sign * (int64_t)mapping->size : 0;
}

static void add(void *start, size_t size, const char *path)
{
    size_t path_bytes = strlen(path) + 1;
    struct mapping *mapping = malloc(sizeof *mapping + path_bytes);
    if (mapping == NULL)
        abort();
    *mapping = (struct mapping){start, size};
    memcpy(mapping->path, path, path_bytes);
    count(mapping, 1);
    pthread_mutex_lock(&all.mutex);
    if (tsearch(mapping, &all.tree, compare_starts) == NULL)
        abort();
    pthread_mutex_unlock(&all.mutex);
}

/* Only its owner removes a mapping, so the result holds after the mutex is released. */
static struct mapping *find(const void *start)
{
    pthread_mutex_lock(&all.mutex);
    struct mapping *const *node = tfind(&(struct mapping){.start = (void *)start}, &all.tree, compare_starts);
    struct mapping *mapping = node != NULL ? *node : NULL;
    pthread_mutex_unlock(&all.mutex);
    return mapping;
}

static void forget(struct mapping *mapping)
{
    pthread_mutex_lock(&all.mutex);
    tdelete(mapping, &all.tree, compare_starts);
    pthread_mutex_unlock(&all.mutex);
    count(mapping, -1);
    free(mapping);
}

void mapping_add(const void *start, size_t size)
{
    add((void *)start, size, "");
}

void mapping_remove(const void *start)
{
    struct mapping *mapping = find(start);
    if (mapping != NULL)
        forget(mapping);
}

static void drop_pages(const void *node, VISIT visit, int depth)
{
    (void)depth;
    const struct mapping *mapping = *(const struct mapping *const *)node;
    if (visit == postorder || visit == leaf)
        madvise(mapping->start, mapping->size, MADV_DONTNEED);
}

void mappings_drop_pages(void)
{
    pthread_mutex_lock(&all.mutex);
    twalk(all.tree, drop_pages);
    pthread_mutex_unlock(&all.mutex);
}

int64_t mappings_bytes(void)
{
    return all.bytes;
}

int64_t file_blocks_bytes(void)
{
    return all.block_bytes;
}

/* The disk's blocks are reserved first, as a full disk would otherwise show as SIGBUS. On failure: NULL. */
static void *map_file(const char *path, int flags, size_t size, struct error *err)
{
    if (!fault_point("file.reserve", ERROR_FAILED, err))
        return NULL;
    int fd = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
    errno = fd >= 0 ? posix_fallocate(fd, 0, (off_t)size) : errno;
    void *start = errno == 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (start == MAP_FAILED)
        error_fill_errno(err, "can't write %s", path);
    if (fd >= 0)
        close(fd);
    if (start == MAP_FAILED)
        return NULL;
    add(start, size, path);
    return start;
}

void *file_block_new(const char *folder, size_t size, struct error *err)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/buffer-%llu", folder, all.blocks_made++);
    void *block = map_file(path, O_CREAT | O_TRUNC, size, err);
    if (block == NULL)
        unlink(path);
    return block;
}

static struct mapping *find_block(const void *block)
{
    bool may_be_one = block != NULL && (uintptr_t)block % FILE_BLOCK_ALIGNMENT == 0 && all.block_bytes > 0;
    struct mapping *mapping = may_be_one ? find(block) : NULL;
    return mapping != NULL && mapping->path[0] != '\0' ? mapping : NULL;
}

/* It is forgotten first, or the pages of whatever takes its place might be dropped. */
static void unmap(struct mapping *mapping)
{
    void *start = mapping->start;
    size_t size = mapping->size;
    forget(mapping);
    munmap(start, size);
}

void *file_block_grow(void *block, size_t size, struct error *err)
{
    struct mapping *old = find(block);
    assert(old != NULL);
    void *larger = map_file(old->path, 0, size, err);
    if (larger != NULL)
        unmap(old);
    return larger;
}

size_t file_block_size(const void *block)
{
    const struct mapping *mapping = find_block(block);
    return mapping != NULL ? mapping->size : 0;
}

bool file_block_free(void *block)
{
    struct mapping *mapping = find_block(block);
    if (mapping == NULL)
        return false;
    unlink(mapping->path);
    unmap(mapping);
    return true;
}

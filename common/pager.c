#include "common/pager.h"

#include "common/fault.h"
#include "common/map.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define RESIDENT_PATH "/proc/self/statm"

enum {
    SHORTEST_PERIOD_NS = 2000000,
    LONGEST_PERIOD_NS = 32000000,
    MOST_BYTES_PER_NS = 64, /* at which pages come in, where one fault maps 2 MB of a file */
    MAPPED_SHARE = 3,       /* mapped pages are dropped once they take 1 in so many of the bytes that the heap leaves */
    NANOSECONDS = 1000000000,
    MIN_FILE_BYTES = 64 << 10, /* a smaller buffer is not worth a file */
    PAGED_SHARE = 512,         /* an array of less than 1 in so many of the limit's bytes stays on the heap */
};

struct mapping {
    void *start;
    size_t size;
    char *path; /* NULL unless it is a buffer's */
};

struct residence {
    int64_t heap_bytes;
    int64_t mapped_bytes;
};

struct pager {
    const char *folder;
    int64_t resident_bytes;
    int resident_fd;
    atomic_int_fast64_t slack_bytes; /* by how much the process may grow before it is looked at again */

    atomic_bool pages_arrays;

    pthread_mutex_t mutex; /* guards the rest */
    struct map mappings;   /* by their start */
    int64_t mapped_bytes;
    int64_t file_bytes;
    uint64_t files_made;
    int64_t heap_bytes;
    int64_t allowed_heap_bytes;
    struct error failure;
    struct residence lowest; /* of each kind since it was last given back: what can't go is not tried at every look */

    pthread_cond_t ending;
    pthread_t thread;
    bool has_thread, is_ending;
};

static struct pager *_Atomic pager_of_arrays;

static struct residence read_residence(int fd)
{
    char text[128] = "", *at = text;
    int64_t pages[3] = {0}, page_bytes = sysconf(_SC_PAGESIZE); /* virtual, resident, and of those backed by files */
    if (pread(fd, text, sizeof text - 1, 0) > 0)
        for (size_t i = 0; i < COUNT_OF(pages); i++)
            pages[i] = strtoll(at, &at, 10);
    return (struct residence){(pages[1] - pages[2]) * page_bytes, pages[2] * page_bytes};
}

int64_t pager_resident_heap_bytes(void)
{
    int fd = open(RESIDENT_PATH, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    int64_t bytes = read_residence(fd).heap_bytes;
    close(fd);
    return bytes;
}

/* Makes room for so many more mapped bytes, and sets the slack. Called with the mutex held. */
static void give_back(struct pager *pager, int64_t coming_bytes)
{
    struct residence now = read_residence(pager->resident_fd), *lowest = &pager->lowest;
    lowest->heap_bytes = MIN_OF(lowest->heap_bytes, now.heap_bytes);
    lowest->mapped_bytes = MIN_OF(lowest->mapped_bytes, now.mapped_bytes);
    int64_t step_bytes = pager->resident_bytes / 64;
    if (now.mapped_bytes + coming_bytes > (pager->resident_bytes - now.heap_bytes) / MAPPED_SHARE &&
        now.mapped_bytes > lowest->mapped_bytes + step_bytes) {
        size_t cursor = 0;
        for (const struct mapping *mapping; (mapping = map_next(&pager->mappings, &cursor)) != NULL;)
            madvise(mapping->start, mapping->size, MADV_DONTNEED);
        lowest->mapped_bytes = MIN_OF(read_residence(pager->resident_fd).mapped_bytes, step_bytes);
    }
    if (now.heap_bytes > pager->resident_bytes / 4 * 3 && now.heap_bytes > lowest->heap_bytes + 2 * step_bytes) {
        malloc_trim(0);
        lowest->heap_bytes = read_residence(pager->resident_fd).heap_bytes;
    }
    int64_t slack_bytes =
        MIN_OF((pager->resident_bytes - now.heap_bytes) / MAPPED_SHARE - now.mapped_bytes - coming_bytes,
               pager->resident_bytes / 4 * 3 - now.heap_bytes);
    pager->slack_bytes = MAX_OF(slack_bytes, 0);
}

void pager_expect(struct pager *pager, int64_t mapped_bytes)
{
    /* Where no slack is left, a look for each tiny column would cost more than reading it. */
    if (atomic_fetch_sub(&pager->slack_bytes, mapped_bytes) - mapped_bytes >= -pager->resident_bytes / 64)
        return;
    pthread_mutex_lock(&pager->mutex);
    give_back(pager, mapped_bytes);
    pthread_mutex_unlock(&pager->mutex);
}

static void *watch_residence(void *context)
{
    struct pager *pager = context;
    pthread_mutex_lock(&pager->mutex);
    while (!pager->is_ending) {
        give_back(pager, 0);
        int64_t period_ns = pager->slack_bytes / MOST_BYTES_PER_NS;
        period_ns = MIN_OF(MAX_OF(period_ns, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += (until.tv_nsec + period_ns) / NANOSECONDS;
        until.tv_nsec = (until.tv_nsec + period_ns) % NANOSECONDS;
        pthread_cond_timedwait(&pager->ending, &pager->mutex, &until);
    }
    pthread_mutex_unlock(&pager->mutex);
    return NULL;
}

struct pager *pager_new(const char *folder, int64_t resident_bytes)
{
    mem_limit_heaps((size_t)resident_bytes);
    struct pager *pager = mem_alloc(1, sizeof *pager);
    *pager = (struct pager){
        .folder = folder, .resident_bytes = resident_bytes, .resident_fd = open(RESIDENT_PATH, O_RDONLY | O_CLOEXEC)};
    pthread_mutex_init(&pager->mutex, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&pager->ending, &attributes);
    pthread_condattr_destroy(&attributes);
    return pager;
}

void pager_free(struct pager *pager)
{
    if (pager == NULL)
        return;
    atomic_compare_exchange_strong(&pager_of_arrays, &(struct pager *){pager}, NULL);
    pthread_mutex_lock(&pager->mutex);
    pager->is_ending = true;
    pthread_cond_signal(&pager->ending);
    pthread_mutex_unlock(&pager->mutex);
    if (pager->has_thread)
        pthread_join(pager->thread, NULL);
    pthread_cond_destroy(&pager->ending);
    pthread_mutex_destroy(&pager->mutex);
    if (pager->resident_fd >= 0)
        close(pager->resident_fd);
    map_free(&pager->mappings);
    free(pager);
    mem_return_pages();
}

static void start_thread(struct pager *pager)
{
    if (!pager->has_thread)
        pager->has_thread = pthread_create(&pager->thread, NULL, watch_residence, pager) == 0;
}

void pager_keep_heap(struct pager *pager)
{
    mem_keep_pages((size_t)MIN_OF(pager->resident_bytes, INT32_MAX));
    pthread_mutex_lock(&pager->mutex);
    start_thread(pager);
    pthread_mutex_unlock(&pager->mutex);
}

/* Small work never needs the thread. */
static void add_mapping(struct pager *pager, struct mapping mapping)
{
    struct mapping *kept = mem_copy(&mapping, 1, sizeof mapping);
    map_put(&pager->mappings, &kept->start, sizeof kept->start, kept);
    pager->mapped_bytes += (int64_t)mapping.size;
    pager->file_bytes += mapping.path != NULL ? (int64_t)mapping.size : 0;
    if (pager->mapped_bytes > pager->resident_bytes / 32)
        start_thread(pager);
}

/* Zeroed if there is none. */
static struct mapping take_mapping(struct pager *pager, const void *start)
{
    pthread_mutex_lock(&pager->mutex);
    struct mapping *kept = map_remove(&pager->mappings, &start, sizeof start);
    struct mapping mapping = kept != NULL ? *kept : (struct mapping){0};
    pager->mapped_bytes -= (int64_t)mapping.size;
    pager->file_bytes -= mapping.path != NULL ? (int64_t)mapping.size : 0;
    pthread_mutex_unlock(&pager->mutex);
    free(kept);
    return mapping;
}

void pager_watch(struct pager *pager, const void *start, size_t size)
{
    pthread_mutex_lock(&pager->mutex);
    add_mapping(pager, (struct mapping){(void *)start, size, NULL});
    pthread_mutex_unlock(&pager->mutex);
}

void pager_forget(struct pager *pager, const void *start)
{
    take_mapping(pager, start);
}

void pager_allow(struct pager *pager, int64_t heap_bytes)
{
    pthread_mutex_lock(&pager->mutex);
    pager->allowed_heap_bytes = heap_bytes;
    pthread_mutex_unlock(&pager->mutex);
}

int64_t pager_file_bytes(struct pager *pager)
{
    pthread_mutex_lock(&pager->mutex);
    int64_t bytes = pager->file_bytes;
    pthread_mutex_unlock(&pager->mutex);
    return bytes;
}

bool pager_check(struct pager *pager, struct error *err)
{
    pthread_mutex_lock(&pager->mutex);
    bool ok = pager->failure.kind == ERROR_NONE;
    if (!ok)
        *err = pager->failure;
    pthread_mutex_unlock(&pager->mutex);
    return ok;
}

/* False if the bytes are not in a file of its own. */
static bool remove_file(struct pager *pager, void *data)
{
    struct mapping mapping = take_mapping(pager, data);
    if (mapping.path == NULL)
        return false;
    munmap(mapping.start, mapping.size);
    unlink(mapping.path);
    free(mapping.path);
    return true;
}

void pager_release(struct pager *pager, char *data, size_t capacity)
{
    if (capacity >= MIN_FILE_BYTES && remove_file(pager, data))
        return;
    free(data);
    pthread_mutex_lock(&pager->mutex);
    pager->heap_bytes -= (int64_t)capacity;
    pthread_mutex_unlock(&pager->mutex);
}

/* The blocks are reserved first, as a full disk would otherwise show as SIGBUS. On failure: NULL. */
static char *map_file(const char *path, size_t size, struct error *err)
{
    if (!fault_point("file.reserve", ERROR_FAILED, err))
        return NULL;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_fill_errno(err, "can't create %s", path);
        return NULL;
    }
    errno = posix_fallocate(fd, 0, (off_t)size);
    void *start = errno == 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (start == MAP_FAILED)
        error_fill_errno(err, "can't write %s", path);
    close(fd);
    return start != MAP_FAILED ? start : NULL;
}

/* Of the file that holds these bytes; 0 if they are on the heap. */
static size_t file_size_of(struct pager *pager, const void *data)
{
    pthread_mutex_lock(&pager->mutex);
    const struct mapping *mapping = map_get(&pager->mappings, &data, sizeof data);
    size_t size = mapping != NULL ? mapping->size : 0;
    pthread_mutex_unlock(&pager->mutex);
    return size;
}

/* Maps a file of that capacity: the one that holds `data`, whose old mapping then goes; or else, if `data` is NULL, a
 * new one. NULL if that fails now, or for a new one if it has before. */
static char *map_larger(struct pager *pager, char *data, size_t capacity)
{
    pthread_mutex_lock(&pager->mutex);
    const struct mapping *mapping = map_get(&pager->mappings, &data, sizeof data);
    char *path = NULL;
    if (mapping != NULL)
        path = mem_strdup(mapping->path);
    else if (pager->failure.kind == ERROR_NONE)
        path = mem_printf("%s/buffer-%llu", pager->folder, (unsigned long long)pager->files_made++);
    pthread_mutex_unlock(&pager->mutex);
    if (path == NULL)
        return NULL;

    struct error err;
    char *moved = map_file(path, capacity, &err);
    pthread_mutex_lock(&pager->mutex);
    if (moved != NULL)
        add_mapping(pager, (struct mapping){moved, capacity, path});
    else
        pager->failure = err;
    pthread_mutex_unlock(&pager->mutex);
    if (moved == NULL) {
        unlink(path);
        free(path);
    } else if (data != NULL) {
        struct mapping old = take_mapping(pager, data);
        munmap(data, old.size);
        free(old.path);
    }
    return moved;
}

/* False if it is to move into a file instead. */
static bool count_on_heap(struct pager *pager, size_t old_capacity, size_t capacity, bool is_forced)
{
    pthread_mutex_lock(&pager->mutex);
    int64_t heap_bytes = pager->heap_bytes + (int64_t)(capacity - old_capacity);
    bool stays = is_forced || heap_bytes <= pager->allowed_heap_bytes || capacity < MIN_FILE_BYTES;
    if (stays)
        pager->heap_bytes = heap_bytes;
    pthread_mutex_unlock(&pager->mutex);
    return stays;
}

char *pager_resize(struct pager *pager, char *data, size_t size, size_t old_capacity, size_t capacity)
{
    bool has_file = old_capacity >= MIN_FILE_BYTES && file_size_of(pager, data) > 0;
    if (!has_file && count_on_heap(pager, old_capacity, capacity, false))
        return mem_resize(data, capacity, 1);
    char *moved = map_larger(pager, has_file ? data : NULL, capacity);
    if (moved != NULL && has_file)
        return moved;
    if (moved == NULL) {
        moved = mem_resize(NULL, capacity, 1);
        count_on_heap(pager, 0, capacity, true);
    }
    if (size > 0)
        memcpy(moved, data, size);
    pager_release(pager, data, old_capacity);
    return moved;
}

void pager_page_arrays(struct pager *pager, bool pages)
{
    if (pages)
        pager_of_arrays = pager;
    pager->pages_arrays = pages;
}

static void *resize_array(struct pager *pager, void *old, size_t bytes, size_t least_file_bytes)
{
    size_t file_size = file_size_of(pager, old);
    if (file_size == 0 && (!pager->pages_arrays || bytes < least_file_bytes))
        return mem_resize(old, bytes, 1);
    if (file_size >= bytes)
        return old;
    char *moved = map_larger(pager, file_size > 0 ? old : NULL, bytes);
    if (moved != NULL && file_size > 0)
        return moved;
    if (moved == NULL)
        moved = mem_resize(NULL, bytes, 1);
    if (old != NULL)
        memcpy(moved, old, file_size > 0 ? file_size : MIN_OF(malloc_usable_size(old), bytes));
    paged_free(old);
    return moved;
}

void *paged_resize(void *old, size_t count, size_t size)
{
    struct pager *pager = pager_of_arrays;
    if (pager == NULL)
        return mem_resize(old, count, size);
    return resize_array(pager, old, count * size, (size_t)MAX_OF(pager->resident_bytes / PAGED_SHARE, MIN_FILE_BYTES));
}

void *paged_piece(size_t bytes)
{
    struct pager *pager = pager_of_arrays;
    return pager != NULL ? resize_array(pager, NULL, bytes, PAGED_PIECE_LEAST_BYTES) : mem_resize(NULL, bytes, 1);
}

void paged_free(void *array)
{
    struct pager *pager = pager_of_arrays;
    if (pager == NULL || array == NULL || !remove_file(pager, array))
        free(array);
}

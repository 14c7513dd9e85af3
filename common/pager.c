#include "common/pager.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define RESIDENT_PATH "/proc/self/statm"

enum {
    SHORTEST_PERIOD_NS = 2000000,
    LONGEST_PERIOD_NS = 32000000,
    MOST_BYTES_PER_NS = 64, /* at which pages come in, where one fault maps 2 MB of a file */
    MAPPED_SHARE = 3,       /* mapped pages are dropped once they take 1 in so many of the bytes that the heap leaves */
    JUMPS_STEP_BYTES = 16 << 20,
    NANOSECONDS = 1000000000,
    MIN_FILE_BYTES = 64 << 10, /* a smaller buffer is not worth a file */
    PAGED_SHARE = 512,         /* an array of less than 1 in so many of the limit's bytes stays on the heap */
    /* The heap is counted again when between these shares of the limit have been allocated. */
    SHORTEST_COUNT_SHARE = 256,
    LONGEST_COUNT_SHARE = 16,
};

struct residence {
    int64_t heap_bytes;
    int64_t mapped_bytes;
};

struct pager {
    struct mem_counter counter;
    const char *folder;
    int64_t resident_bytes;
    int64_t max_heap_bytes;
    int resident_fd;
    atomic_int_fast64_t slack_bytes;      /* by how much the process may grow before it is looked at again */
    atomic_int_fast64_t heap_slack_bytes; /* how much it may allocate before its heap is counted again */
    atomic_int_fast64_t admitted_bytes;   /* to the heap, which the allocator may not have counted yet */
    atomic_int_fast64_t kept_bytes;       /* of mappings whose pages are never dropped */
    atomic_bool is_heap_full;
    atomic_bool pages_arrays;

    pthread_mutex_t mutex; /* guards the rest. Nothing is allocated while it is held */
    int64_t buffer_bytes;  /* on the heap */
    int64_t allowed_buffer_bytes;
    struct error failure;
    struct residence lowest; /* of each kind since it was last given back: what can't go is not tried at every look */

    pthread_cond_t ending;
    pthread_t thread;
    bool has_thread, is_ending;
};

static struct pager *_Atomic pager_in_use;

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

/* With the kept mappings as a part of the heap. */
static struct residence measure(const struct pager *pager)
{
    struct residence now = read_residence(pager->resident_fd);
    int64_t kept_bytes = MIN_OF(pager->kept_bytes, now.mapped_bytes);
    return (struct residence){now.heap_bytes + kept_bytes, now.mapped_bytes - kept_bytes};
}

/* Makes room for a heap of so many bytes at least and for so many more mapped ones, and sets the slack. Called with the
 * mutex held. */
static void give_back(struct pager *pager, int64_t heap_bytes, int64_t coming_bytes)
{
    struct residence now = measure(pager), *lowest = &pager->lowest;
    lowest->heap_bytes = MIN_OF(lowest->heap_bytes, now.heap_bytes);
    lowest->mapped_bytes = MIN_OF(lowest->mapped_bytes, now.mapped_bytes);
    int64_t step_bytes = pager->resident_bytes / 64;
    int64_t most_mapped_bytes = (pager->resident_bytes - MAX_OF(now.heap_bytes, heap_bytes)) / MAPPED_SHARE;
    if (now.mapped_bytes + coming_bytes > most_mapped_bytes && now.mapped_bytes > lowest->mapped_bytes + step_bytes) {
        mappings_drop_pages();
        lowest->mapped_bytes = MIN_OF(measure(pager).mapped_bytes, step_bytes);
    }
    if (now.heap_bytes > pager->resident_bytes / 4 * 3 && now.heap_bytes > lowest->heap_bytes + 2 * step_bytes) {
        malloc_trim(0);
        lowest->heap_bytes = measure(pager).heap_bytes;
    }
    int64_t slack_bytes =
        MIN_OF(most_mapped_bytes - now.mapped_bytes - coming_bytes, pager->resident_bytes / 4 * 3 - now.heap_bytes);
    pager->slack_bytes = MAX_OF(slack_bytes, 0);
}

/* Where no slack is left, a look for each few bytes would cost more than reading them. */
static void use_slack(struct pager *pager, int64_t bytes, int64_t least_step_bytes, int64_t coming_bytes)
{
    if (atomic_fetch_sub(&pager->slack_bytes, bytes) - bytes >= -MAX_OF(pager->resident_bytes / 64, least_step_bytes))
        return;
    pthread_mutex_lock(&pager->mutex);
    give_back(pager, 0, coming_bytes);
    pthread_mutex_unlock(&pager->mutex);
}

void pager_expect(int64_t mapped_bytes)
{
    struct pager *pager = pager_in_use;
    if (pager != NULL)
        use_slack(pager, mapped_bytes, 0, mapped_bytes);
}

void pager_note_jumps(int64_t most_bytes)
{
    struct pager *pager = pager_in_use;
    if (pager != NULL)
        use_slack(pager, most_bytes, JUMPS_STEP_BYTES, 0);
}

static void *watch_residence(void *context)
{
    struct pager *pager = context;
    pthread_mutex_lock(&pager->mutex);
    while (!pager->is_ending) {
        give_back(pager, 0, 0);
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

/* Small work never needs it. */
static void start_thread(struct pager *pager, bool is_needed)
{
    pthread_mutex_lock(&pager->mutex);
    if (!pager->has_thread && (is_needed || mappings_bytes() > pager->resident_bytes / 32))
        pager->has_thread = pthread_create(&pager->thread, NULL, watch_residence, pager) == 0;
    pthread_mutex_unlock(&pager->mutex);
}

/* Whether the heap has room for a block that is among the admitted bytes already. */
static bool count_heap(struct pager *pager, int64_t block_bytes)
{
    pthread_mutex_lock(&pager->mutex);
    int64_t heap_bytes = pager->admitted_bytes + pager->kept_bytes;
    heap_bytes += (int64_t)mem_heap_bytes();
    bool fits = heap_bytes <= pager->max_heap_bytes;
    heap_bytes -= fits ? 0 : block_bytes;
    int64_t spare_bytes = pager->max_heap_bytes - heap_bytes,
            least_bytes = pager->resident_bytes / SHORTEST_COUNT_SHARE;
    pager->is_heap_full = spare_bytes < least_bytes;
    pager->heap_slack_bytes = MIN_OF(MAX_OF(spare_bytes, least_bytes), pager->resident_bytes / LONGEST_COUNT_SHARE);
    give_back(pager, heap_bytes, 0);
    pthread_mutex_unlock(&pager->mutex);
    return fits;
}

/* Grows the block's file, or moves the block into a new one. NULL if that fails, or has before. */
static void *resize_in_file(struct pager *pager, void *old, size_t bytes)
{
    size_t file_bytes = file_block_size(old);
    if (file_bytes >= bytes)
        return old;
    struct error err;
    if (!pager_check(pager, &err))
        return NULL;
    void *block = file_bytes > 0 ? file_block_grow(old, bytes, &err) : file_block_new(pager->folder, bytes, &err);
    if (block == NULL) {
        pthread_mutex_lock(&pager->mutex);
        pager->failure = err;
        pthread_mutex_unlock(&pager->mutex);
        return NULL;
    }
    start_thread(pager, false);
    if (file_bytes == 0 && old != NULL) {
        memcpy(block, old, MIN_OF(malloc_usable_size(old), bytes));
        mem_free(old);
    }
    return block;
}

static void *resize_preferring_file(struct pager *pager, void *old, size_t bytes)
{
    void *block = resize_in_file(pager, old, bytes);
    return block != NULL ? block : mem_resize_on_heap(old, bytes);
}

/* A block that grows counts whole, as it may be copied. */
static void *resize_counted(struct mem_counter *counter, void *old, size_t bytes, size_t counted_bytes)
{
    struct pager *pager = (struct pager *)counter;
    if (file_block_size(old) > 0)
        return resize_preferring_file(pager, old, bytes);
    if (old != NULL && bytes <= malloc_usable_size(old))
        return mem_resize_on_heap(old, bytes);
    pager->admitted_bytes += (int64_t)bytes;
    bool has_slack = atomic_fetch_sub(&pager->heap_slack_bytes, (int64_t)counted_bytes) >= (int64_t)counted_bytes;
    bool fits = has_slack ? !pager->is_heap_full : count_heap(pager, (int64_t)bytes);
    void *block = fits || bytes < MIN_FILE_BYTES ? mem_resize_on_heap(old, bytes) : NULL;
    pager->admitted_bytes -= (int64_t)bytes;
    return block != NULL ? block : resize_preferring_file(pager, old, bytes);
}

struct pager *pager_new(const char *folder, int64_t resident_bytes, int64_t max_heap_bytes)
{
    mem_limit_heaps((size_t)resident_bytes);
    struct pager *pager = mem_alloc(1, sizeof *pager);
    *pager = (struct pager){{resize_counted},
                            folder,
                            resident_bytes,
                            max_heap_bytes,
                            .resident_fd = open(RESIDENT_PATH, O_RDONLY | O_CLOEXEC)};
    pthread_mutex_init(&pager->mutex, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&pager->ending, &attributes);
    pthread_condattr_destroy(&attributes);
    pager_in_use = pager;
    mem_count_with(&pager->counter);
    return pager;
}

void pager_free(struct pager *pager)
{
    if (pager == NULL)
        return;
    mem_count_with(NULL);
    pager_in_use = NULL;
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
    mem_free(pager);
    mem_return_pages();
}

void pager_keep_heap(struct pager *pager)
{
    mem_keep_pages((size_t)MIN_OF(pager->resident_bytes, INT32_MAX));
    start_thread(pager, true);
}

void pager_watch(struct pager *pager, const void *start, size_t size)
{
    mapping_add(start, size);
    start_thread(pager, false);
}

void pager_count_kept(struct pager *pager, int64_t bytes)
{
    pager->kept_bytes += bytes;
    pager->heap_slack_bytes -= MAX_OF(bytes, 0);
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

void pager_allow(struct pager *pager, int64_t heap_bytes)
{
    pthread_mutex_lock(&pager->mutex);
    pager->allowed_buffer_bytes = heap_bytes;
    pthread_mutex_unlock(&pager->mutex);
}

/* Returns whether the buffers are then within their allowance. */
static bool count_buffer(struct pager *pager, int64_t bytes)
{
    pthread_mutex_lock(&pager->mutex);
    pager->buffer_bytes += bytes;
    bool is_within = pager->buffer_bytes <= pager->allowed_buffer_bytes;
    pthread_mutex_unlock(&pager->mutex);
    return is_within;
}

char *pager_resize(struct pager *pager, char *data, size_t old_capacity, size_t capacity)
{
    int64_t old_heap_bytes = file_block_size(data) > 0 ? 0 : (int64_t)old_capacity;
    bool stays = count_buffer(pager, (int64_t)capacity - old_heap_bytes) || capacity < MIN_FILE_BYTES;
    data = stays ? mem_resize(data, capacity, 1) : resize_preferring_file(pager, data, capacity);
    if (file_block_size(data) > 0)
        count_buffer(pager, -(int64_t)capacity);
    return data;
}

void pager_release(struct pager *pager, char *data, size_t capacity)
{
    if (file_block_size(data) == 0)
        count_buffer(pager, -(int64_t)capacity);
    mem_free(data);
}

void pager_page_arrays(struct pager *pager, bool pages)
{
    pager->pages_arrays = pages;
}

void *paged_resize(void *old, size_t count, size_t size)
{
    struct pager *pager = pager_in_use;
    size_t bytes = mem_array_bytes(count, size);
    bool is_paged = pager != NULL && pager->pages_arrays &&
                    bytes >= (size_t)MAX_OF(pager->resident_bytes / PAGED_SHARE, MIN_FILE_BYTES);
    return is_paged ? resize_preferring_file(pager, old, bytes) : mem_resize(old, bytes, 1);
}

void *paged_piece(size_t bytes)
{
    struct pager *pager = pager_in_use;
    bool is_paged = pager != NULL && pager->pages_arrays && bytes >= PAGED_PIECE_LEAST_BYTES;
    return is_paged ? resize_preferring_file(pager, NULL, bytes) : mem_resize(NULL, bytes, 1);
}

/* The file is cut into pieces, which are deflated apart, each with the bytes before it as its history. Each ends on a
 * whole byte and only the last ends the stream, so that back to back they are one. */
#include "segment/file/container/zip_deflate.h"

#include "common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_BYTES = ZIP_DEFLATE_PIECE_BYTES,
    DEFLATED_BYTES = PIECE_BYTES + PIECE_BYTES / 16, /* what won't shrink is stored, at five bytes for each block */
    MAX_RING_SIZE = ZIP_DEFLATE_MAX_THREADS + 2,
    HISTORY_BYTES = IGZIP_HIST_SIZE,
    SAMPLE_BYTES = 16 * 1024,
    LEAST_BYTES_TO_SAMPLE = 8 * SAMPLE_BYTES,
    SLOW_LEAST_BYTES = SAMPLE_BYTES / 5, /* the slow level is taken if a sample deflates to a size between these */
    SLOW_MOST_BYTES = SAMPLE_BYTES / 4 * 3,
};

/* The small tables make short blocks, whose codes follow each column's bytes more closely. */
struct deflate_level {
    uint32_t number;
    uint32_t table_bytes;
};

static const struct deflate_level quick_level = {2, ISAL_DEF_LVL2_SMALL}, slow_level = {3, ISAL_DEF_LVL3_SMALL};

struct deflated_piece {
    uint8_t read[HISTORY_BYTES + PIECE_BYTES];
    uint8_t deflated[DEFLATED_BYTES];
    uint8_t tables[ISAL_DEF_LVL3_SMALL]; /* the larger */
    struct isal_zstream stream;
    uint8_t *plain; /* in what was read, after the history */
    size_t plain_size;
    size_t size;
};

/* A thread of its own runs the pool, and leaves each piece for the one that libzip reads on. */
struct deflating {
    const char *path;
    struct pool *pool;
    int fd;
    uint64_t file_size;
    size_t piece_count;
    struct deflated_piece *pieces; /* a ring, of those in flight and those that wait for the reader */
    size_t ring_size;
    pthread_t thread;
    sem_t vacant;
    sem_t offered; /* once for each piece, and once more at the end */
    atomic_size_t offered_count;
    atomic_bool is_closing;

    /* The reader's own. */
    size_t taken_count;
    size_t given_bytes; /* of the next piece; 0 until it has waited for that */
    uint32_t crc;
    uint64_t deflated_size;
    zip_error_t error;
};

/* Returns the size, or 0 on failure. */
static size_t deflate_bytes(struct deflated_piece *piece, size_t first, size_t size, struct deflate_level level,
                            bool is_last)
{
    struct isal_zstream *stream = &piece->stream;
    memset(stream, 0, sizeof *stream); /* or what the last piece left would change the bytes */
    isal_deflate_init(stream);
    stream->level = level.number;
    stream->level_buf = piece->tables;
    stream->level_buf_size = level.table_bytes;
    stream->end_of_stream = is_last;
    stream->flush = is_last ? NO_FLUSH : FULL_FLUSH;
    stream->next_in = piece->plain + first;
    stream->avail_in = (uint32_t)size;
    stream->next_out = piece->deflated;
    stream->avail_out = sizeof piece->deflated;
    uint32_t history = (uint32_t)MIN_OF(stream->next_in - piece->read, HISTORY_BYTES);
    bool ok = (history == 0 || isal_deflate_set_dict(stream, stream->next_in - history, history) == COMP_OK) &&
              isal_deflate(stream) == COMP_OK && stream->avail_in == 0 && stream->avail_out > 0;
    return ok ? stream->total_out : 0;
}

/* The slow level takes up to four times as long. It gains nothing on what shrinks greatly, as the bitmaps of rare
 * values do, or hardly at all. Without a history, the quick level of ISA-L 2.30 now and then gives other bytes for the
 * same input, by the address of its state. */
static struct deflate_level choose_level(struct deflated_piece *piece)
{
    if (piece->plain == piece->read || piece->plain_size < LEAST_BYTES_TO_SAMPLE)
        return slow_level;
    size_t size = deflate_bytes(piece, (piece->plain_size - SAMPLE_BYTES) / 2, SAMPLE_BYTES, quick_level, true);
    return size > SLOW_LEAST_BYTES && size < SLOW_MOST_BYTES ? slow_level : quick_level;
}

static bool deflate_piece(void *context, struct pool_item *item, struct error *err)
{
    const struct deflating *file = context;
    struct deflated_piece *piece = &file->pieces[item->index % file->ring_size];
    uint64_t offset = (uint64_t)item->index * PIECE_BYTES;
    piece->plain_size = (size_t)MIN_OF(file->file_size - offset, (uint64_t)PIECE_BYTES);
    size_t history = offset > 0 ? HISTORY_BYTES : 0, size = history + piece->plain_size;
    piece->plain = piece->read + history;
    if (pread(file->fd, piece->read, size, (off_t)(offset - history)) != (ssize_t)size)
        return error_errno(err, "can't read %s", file->path);
    piece->size = deflate_bytes(piece, 0, piece->plain_size, choose_level(piece), item->index + 1 == file->piece_count);
    return piece->size > 0 || error_set(err, ERROR_FAILED, "can't deflate %s", file->path);
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

static bool await_vacancy(void *context, struct pool_item *item, struct error *err)
{
    (void)item;
    struct deflating *file = context;
    wait_for(&file->vacant);
    return !file->is_closing || error_set(err, ERROR_FAILED, "the zip takes no more");
}

static bool offer_piece(void *context, struct pool_item *item, struct error *err)
{
    (void)item, (void)err;
    struct deflating *file = context;
    file->offered_count++;
    sem_post(&file->offered);
    return true;
}

/* With a window no larger than the ring, a thread awaits a vacancy only while the reader has a piece to take. */
static void *deflate_pieces(void *context)
{
    static const struct pool_stage stages[] = {
        {.run = await_vacancy, .ordered = true}, {.run = deflate_piece}, {.run = offer_piece, .ordered = true}};
    struct deflating *file = context;
    struct pipeline pipeline = {stages, COUNT_OF(stages), file, file->piece_count, .window = file->ring_size};
    struct error err;
    pool_run(file->pool, &pipeline, &err);
    sem_post(&file->offered);
    return NULL;
}

static zip_int64_t give_bytes(struct deflating *file, void *out, size_t room)
{
    if (file->taken_count == file->piece_count || room == 0)
        return 0;
    if (file->given_bytes == 0)
        wait_for(&file->offered);
    const struct deflated_piece *piece = &file->pieces[file->taken_count % file->ring_size];
    if (file->taken_count == file->offered_count) {
        sem_post(&file->offered); /* so that another read fails too */
        zip_error_set(&file->error, ZIP_ER_READ, EIO);
        return -1;
    }
    size_t size = MIN_OF(room, piece->size - file->given_bytes);
    memcpy(out, piece->deflated + file->given_bytes, size);
    file->given_bytes += size;
    if (file->given_bytes == piece->size) {
        file->crc = crc32_gzip_refl(file->crc, piece->plain, piece->plain_size);
        file->deflated_size += piece->size;
        file->given_bytes = 0;
        file->taken_count++;
        sem_post(&file->vacant);
    }
    return (zip_int64_t)size;
}

/* libzip asks again after the last byte. */
static zip_int64_t describe(const struct deflating *file, zip_stat_t *status)
{
    zip_stat_init(status);
    status->valid = ZIP_STAT_SIZE | ZIP_STAT_COMP_METHOD |
                    (file->taken_count == file->piece_count ? ZIP_STAT_CRC | ZIP_STAT_COMP_SIZE : 0);
    status->size = file->file_size;
    status->comp_method = ZIP_CM_DEFLATE;
    status->crc = file->crc;
    status->comp_size = file->deflated_size;
    return sizeof *status;
}

static void release_file(struct deflating *file)
{
    sem_destroy(&file->offered);
    sem_destroy(&file->vacant);
    close(file->fd);
    mem_free(file->pieces);
}

static zip_int64_t open_file(struct deflating *file)
{
    file->fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (file->fd < 0) {
        zip_error_set(&file->error, ZIP_ER_OPEN, errno);
        return -1;
    }
    file->ring_size = MIN_OF(file->piece_count, (size_t)MIN_OF(4 * pool_threads(file->pool), MAX_RING_SIZE));
    file->pieces = mem_alloc(file->ring_size, sizeof *file->pieces);
    sem_init(&file->offered, 0, 0);
    sem_init(&file->vacant, 0, (unsigned)file->ring_size);
    int failure = pthread_create(&file->thread, NULL, deflate_pieces, file);
    if (failure == 0)
        return 0;
    release_file(file);
    zip_error_set(&file->error, ZIP_ER_OPEN, failure);
    return -1;
}

static void close_file(struct deflating *file)
{
    file->is_closing = true;
    sem_post(&file->vacant);
    pthread_join(file->thread, NULL);
    release_file(file);
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    struct deflating *file = context;
    if (command == ZIP_SOURCE_SUPPORTS)
        return ZIP_SOURCE_SUPPORTS_READABLE;
    if (command == ZIP_SOURCE_STAT)
        return describe(file, data);
    if (command == ZIP_SOURCE_OPEN)
        return open_file(file);
    if (command == ZIP_SOURCE_READ)
        return give_bytes(file, data, size);
    if (command == ZIP_SOURCE_ERROR)
        return zip_error_to_data(&file->error, data, size);
    if (command == ZIP_SOURCE_CLOSE) {
        close_file(file);
    } else if (command == ZIP_SOURCE_FREE) {
        zip_error_fini(&file->error);
        mem_free(file);
    }
    return 0;
}

zip_source_t *zip_deflate_file(zip_t *zip, const char *path, struct pool *pool)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        zip_error_set(zip_get_error(zip), ZIP_ER_OPEN, errno);
        return NULL;
    }
    struct deflating *file = mem_alloc(1, sizeof *file);
    *file = (struct deflating){.path = path, .pool = pool, .file_size = (uint64_t)status.st_size};
    file->piece_count =
        (size_t)MAX_OF((file->file_size + PIECE_BYTES - 1) / PIECE_BYTES, 1); /* an empty file has one too */
    zip_error_init(&file->error);
    zip_source_t *source = zip_source_function(zip, serve, file);
    if (source == NULL)
        mem_free(file);
    return source;
}

/* The file is cut into pieces, which are deflated apart. Each ends on a whole byte and only the last ends the stream,
 * so that back to back they are one. */
#include "segment/file/container/zip_deflate.h"

#include "common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_BYTES = ZIP_DEFLATE_PIECE_BYTES,
    DEFLATED_BYTES = PIECE_BYTES + PIECE_BYTES / 64, /* what won't shrink is stored, at five bytes for each block */
    LEVEL = 3,
    LEVEL_BYTES =
        ISAL_DEF_LVL3_SMALL, /* which makes short blocks, whose codes follow each column's bytes more closely */
    MAX_PIECES = ZIP_DEFLATE_MAX_THREADS, /* in one round */
};

struct deflated_piece {
    uint8_t plain[PIECE_BYTES];
    uint8_t deflated[DEFLATED_BYTES];
    uint8_t tables[LEVEL_BYTES];
    struct isal_zstream stream;
    size_t plain_size;
    size_t size;
};

struct deflating {
    const char *path;
    struct pool *pool;
    int fd;
    uint64_t file_size;
    uint64_t offset; /* of the next round in the file */
    uint32_t crc;    /* of all before that */
    uint64_t deflated_size;
    bool has_ended;
    zip_error_t error;

    struct deflated_piece *pieces;
    size_t piece_count; /* of this round */
    size_t next_piece;
    size_t given_bytes; /* of that */
};

static bool deflate_piece(void *context, struct pool_item *item, struct error *err)
{
    const struct deflating *file = context;
    struct deflated_piece *piece = &file->pieces[item->index];
    uint64_t offset = file->offset + item->index * PIECE_BYTES;
    piece->plain_size = (size_t)MIN_OF(file->file_size - offset, (uint64_t)PIECE_BYTES);
    if (pread(file->fd, piece->plain, piece->plain_size, (off_t)offset) != (ssize_t)piece->plain_size)
        return error_errno(err, "can't read %s", file->path);
    struct isal_zstream *stream = &piece->stream;
    isal_deflate_stateless_init(stream);
    stream->level = LEVEL;
    stream->level_buf = piece->tables;
    stream->level_buf_size = sizeof piece->tables;
    stream->end_of_stream = offset + piece->plain_size == file->file_size;
    stream->flush = stream->end_of_stream ? NO_FLUSH : FULL_FLUSH;
    stream->next_in = piece->plain;
    stream->avail_in = (uint32_t)piece->plain_size;
    stream->next_out = piece->deflated;
    stream->avail_out = sizeof piece->deflated;
    if (isal_deflate_stateless(stream) != COMP_OK)
        return error_set(err, ERROR_FAILED, "can't deflate %s", file->path);
    piece->size = stream->total_out;
    return true;
}

static bool add_to_checksum(void *context, struct pool_item *item, struct error *err)
{
    (void)err;
    struct deflating *file = context;
    const struct deflated_piece *piece = &file->pieces[item->index];
    file->crc = crc32_gzip_refl(file->crc, piece->plain, piece->plain_size);
    file->deflated_size += piece->size;
    return true;
}

/* An empty file has one piece too. */
static size_t count_pieces(const struct deflating *file)
{
    uint64_t left = (file->file_size - file->offset + PIECE_BYTES - 1) / PIECE_BYTES;
    return (size_t)MAX_OF(MIN_OF(left, (uint64_t)MAX_PIECES), 1);
}

static bool run_round(struct deflating *file)
{
    static const struct pool_stage stages[] = {{.run = deflate_piece}, {.run = add_to_checksum, .ordered = true}};
    file->piece_count = count_pieces(file);
    file->next_piece = 0;
    struct pipeline pipeline = {stages, COUNT_OF(stages), file, .item_count = file->piece_count};
    struct error err;
    if (!pool_run(file->pool, &pipeline, &err)) {
        zip_error_set(&file->error, ZIP_ER_READ, EIO);
        return false;
    }
    file->offset = MIN_OF(file->offset + file->piece_count * PIECE_BYTES, file->file_size);
    file->has_ended = file->offset == file->file_size;
    return true;
}

static zip_int64_t give_bytes(struct deflating *file, void *out, size_t room)
{
    if (file->next_piece == file->piece_count && file->has_ended)
        return 0;
    if (file->next_piece == file->piece_count && !run_round(file))
        return -1;
    const struct deflated_piece *piece = &file->pieces[file->next_piece];
    size_t size = MIN_OF(room, piece->size - file->given_bytes);
    memcpy(out, piece->deflated + file->given_bytes, size);
    file->given_bytes += size;
    if (file->given_bytes == piece->size) {
        file->given_bytes = 0;
        file->next_piece++;
    }
    return (zip_int64_t)size;
}

/* libzip asks again after the last byte. */
static zip_int64_t describe(const struct deflating *file, zip_stat_t *status)
{
    zip_stat_init(status);
    status->valid = ZIP_STAT_SIZE | ZIP_STAT_COMP_METHOD | (file->has_ended ? ZIP_STAT_CRC | ZIP_STAT_COMP_SIZE : 0);
    status->size = file->file_size;
    status->comp_method = ZIP_CM_DEFLATE;
    status->crc = file->crc;
    status->comp_size = file->deflated_size;
    return sizeof *status;
}

static zip_int64_t open_file(struct deflating *file)
{
    file->fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (file->fd < 0) {
        zip_error_set(&file->error, ZIP_ER_OPEN, errno);
        return -1;
    }
    file->pieces = mem_alloc(count_pieces(file), sizeof *file->pieces);
    return 0;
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
        close(file->fd);
        free(file->pieces);
    } else if (command == ZIP_SOURCE_FREE) {
        zip_error_fini(&file->error);
        free(file);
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
    zip_error_init(&file->error);
    zip_source_t *source = zip_source_function(zip, serve, file);
    if (source == NULL)
        free(file);
    return source;
}

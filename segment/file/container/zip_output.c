#include "segment/file/container/zip_output.h"

#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    WRITE_STEP_BYTES = 1 << 20
};

static bool flush(struct zip_output *output)
{
    struct buffer *pending = &output->pending;
    bool ok = file_write_all(output->fd, pending->data, pending->size, output->path, &output->failure);
    buffer_set_size(pending, 0);
    return ok;
}

static bool add_bytes(struct zip_output *output, const void *bytes, size_t size)
{
    buffer_add(&output->pending, bytes, size);
    if (output->pending.size < WRITE_STEP_BYTES)
        return true;
    if (!flush(output))
        return false;
    syncer_add(output->syncer, output->fd, output->path);
    return true;
}

/* libzip goes back to each file's header once it knows the checksum. */
static bool seek(struct zip_output *output, const zip_source_args_seek_t *to)
{
    return flush(output) && (lseek(output->fd, to->offset, to->whence) >= 0 ||
                             error_errno(&output->failure, "can't write %s", output->path));
}

static bool close_file(struct zip_output *output)
{
    int fd = output->fd;
    output->fd = -1;
    return fd < 0 || close(fd) == 0 || error_errno(&output->failure, "can't write %s", output->path);
}

static zip_int64_t answer(struct zip_output *output, bool ok, zip_int64_t value)
{
    if (!ok)
        zip_error_set(&output->error, ZIP_ER_WRITE, EIO);
    return ok ? value : -1;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    struct zip_output *output = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: /* whatever is there counts for nothing */
        zip_error_set(&output->error, ZIP_ER_READ, ENOENT);
        return -1;
    case ZIP_SOURCE_BEGIN_WRITE:
        output->fd = open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        return answer(output, output->fd >= 0 || error_errno(&output->failure, "can't create %s", output->path), 0);
    case ZIP_SOURCE_WRITE:
        return answer(output, add_bytes(output, data, size), (zip_int64_t)size);
    case ZIP_SOURCE_SEEK_WRITE:
        return answer(output, seek(output, data), 0);
    case ZIP_SOURCE_TELL_WRITE:
        return lseek(output->fd, 0, SEEK_CUR) + (zip_int64_t)output->pending.size;
    case ZIP_SOURCE_COMMIT_WRITE:
        return answer(output, flush(output) && close_file(output), 0);
    case ZIP_SOURCE_ROLLBACK_WRITE:
        if (output->fd >= 0)
            close(output->fd);
        unlink(output->path);
        return 0;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&output->error, data, size);
    case ZIP_SOURCE_FREE:
        buffer_free(&output->pending);
        zip_error_fini(&output->error);
        return 0;
    default:
        return 0;
    }
}

zip_t *zip_output_open(struct zip_output *output, zip_error_t *cause)
{
    zip_error_init(&output->error);
    zip_source_t *source = zip_source_function_create(serve, output, cause);
    zip_t *zip = source == NULL ? NULL : zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, cause);
    if (zip == NULL)
        zip_source_free(source);
    return zip;
}

#include "common/file.h"

#include "common/fault.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_STEP_BYTES = 64 * 1024,
    WALK_MAX_OPEN_FOLDERS = 16
};

static bool read_all(int fd, const char *path, size_t max_bytes, struct buffer *out, struct error *err)
{
    char step[READ_STEP_BYTES]; /* not in the buffer, as most files are far smaller */
    for (size_t start = out->size; out->size - start <= max_bytes;) {
        ssize_t got = read(fd, step, sizeof step);
        if (got == 0)
            return true;
        if (got > 0)
            buffer_add(out, step, (size_t)got);
        else if (errno != EINTR)
            return error_errno(err, "can't read %s", path);
    }
    return error_set(err, ERROR_LIMIT, "%s is larger than the limit of %s", path, text_bytes((int64_t)max_bytes).text);
}

bool file_read(const char *path, size_t max_bytes, struct buffer *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "can't read %s", path);
    bool ok = read_all(fd, path, max_bytes, out, err);
    close(fd);
    return ok;
}

bool file_write_all(int fd, const void *bytes, size_t size, const char *path, struct error *err)
{
    if (!fault_point("file.write", ERROR_FAILED, err))
        return error_wrap(err, "can't write %s", path);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return error_errno(err, "can't write %s", path);
    }
    return true;
}

bool file_write(const char *path, const void *bytes, size_t size, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_errno(err, "can't create %s", path);
    bool ok = file_write_all(fd, bytes, size, path, err);
    if (close(fd) != 0 && ok)
        return error_errno(err, "can't write %s", path);
    return ok;
}

bool file_sync(const char *path, struct error *err)
{
    if (!fault_point("file.sync", ERROR_FAILED, err))
        return error_wrap(err, "can't sync %s", path);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "can't open %s", path);
    bool ok = fsync(fd) == 0 || error_errno(err, "can't sync %s", path);
    close(fd);
    return ok;
}

static bool make_folder(const char *path)
{
    if (mkdir(path, 0777) == 0)
        return true;
    int cause = errno == EEXIST ? ENOTDIR : errno;
    struct stat status;
    bool exists = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    errno = cause;
    return exists;
}

void file_uncache(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
}

bool file_make_folders(const char *path, struct error *err)
{
    char *partial = mem_strndup(path, strlen(path));
    bool ok = true;
    for (char *slash = strchr(partial + (*partial == '/'), '/'); ok && slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        ok = make_folder(partial);
        *slash = '/';
    }
    ok = (ok && make_folder(partial)) || error_errno(err, "can't create the folder %s", path);
    mem_free(partial);
    return ok;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

bool file_remove_tree(const char *path, struct error *err)
{
    if (nftw(path, remove_entry, WALK_MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT &&
        errno != ENOTDIR)
        return error_errno(err, "can't remove %s", path);
    return true;
}

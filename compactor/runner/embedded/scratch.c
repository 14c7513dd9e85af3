#include "compactor/runner/embedded/scratch.h"

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_PREFIX "tamp-scratch-"

static const char *resolve(const char *base)
{
    if (base == NULL)
        base = getenv("TMPDIR");
    return base != NULL && *base != '\0' ? base : "/tmp";
}

/* -1 unless the folder is still there, is this user's, and was not locked. */
static int lock_folder(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &status) != 0 || status.st_uid != geteuid() ||
                    access(path, F_OK) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

bool scratch_make(const char *base, struct scratch *scratch, struct error *err)
{
    base = resolve(base);
    if (!file_make_folders(base, err))
        return false;
    /* Another process's sweep may take a folder before it is locked. */
    for (int tries = 0; tries < 3; tries++) {
        char *path = mem_printf("%s/" NAME_PREFIX "XXXXXX", base);
        int fd = mkdtemp(path) != NULL ? lock_folder(path) : -1;
        if (fd >= 0) {
            *scratch = (struct scratch){path, fd};
            return true;
        }
        error_errno(err, "can't make a scratch folder in %s", base);
        rmdir(path);
        mem_free(path);
    }
    return error_hint(err, "set embedded.scratchDir to a local folder that tampd may write");
}

void scratch_remove(struct scratch *scratch)
{
    if (scratch->path == NULL)
        return;
    struct error err;
    if (!file_remove_tree(scratch->path, &err))
        log_failure(LOG_LEVEL_WARNING, "scratch_left", &err);
    close(scratch->lock_fd);
    mem_free(scratch->path);
    scratch->path = NULL;
}

void scratch_sweep(const char *base)
{
    base = resolve(base);
    DIR *folder = opendir(base);
    if (folder == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (!text_starts_with(entry->d_name, NAME_PREFIX))
            continue;
        struct scratch scratch = {.path = mem_printf("%s/%s", base, entry->d_name)};
        scratch.lock_fd = lock_folder(scratch.path);
        if (scratch.lock_fd >= 0)
            scratch_remove(&scratch);
        mem_free(scratch.path);
    }
    closedir(folder);
}

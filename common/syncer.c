#include "common/syncer.h"

#include "common/fault.h"
#include "common/memory.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

struct open_file {
    int fd;
    char *path; /* NULL if there is no file */
};

struct syncer {
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    struct open_file next; /* only the latest waits, as one flush of a device serves all its files */
    struct error failure;
    pthread_t thread;
    bool has_thread, is_ending;
};

static void close_file(struct open_file *file)
{
    if (file->path != NULL)
        close(file->fd);
    mem_free(file->path);
    file->path = NULL;
}

static void *sync_files(void *context)
{
    struct syncer *syncer = context;
    pthread_mutex_lock(&syncer->mutex);
    while (syncer->next.path != NULL || !syncer->is_ending) {
        struct open_file file = syncer->next;
        if (file.path == NULL) {
            pthread_cond_wait(&syncer->changed, &syncer->mutex);
            continue;
        }
        syncer->next.path = NULL;
        pthread_mutex_unlock(&syncer->mutex);
        struct error err;
        bool ok = fdatasync(file.fd) == 0 || error_errno(&err, "can't sync %s", file.path);
        close_file(&file);
        pthread_mutex_lock(&syncer->mutex);
        if (!ok && syncer->failure.kind == ERROR_NONE)
            syncer->failure = err;
    }
    pthread_mutex_unlock(&syncer->mutex);
    return NULL;
}

struct syncer *syncer_new(void)
{
    struct syncer *syncer = mem_alloc(1, sizeof *syncer);
    *syncer = (struct syncer){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return syncer;
}

void syncer_add(struct syncer *syncer, int fd, const char *path)
{
    if (syncer == NULL)
        return;
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    pthread_mutex_lock(&syncer->mutex);
    if (!syncer->has_thread)
        syncer->has_thread = pthread_create(&syncer->thread, NULL, sync_files, syncer) == 0;
    close_file(&syncer->next);
    int own_fd = syncer->has_thread ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (own_fd >= 0)
        syncer->next = (struct open_file){own_fd, mem_strdup(path)};
    pthread_cond_signal(&syncer->changed);
    pthread_mutex_unlock(&syncer->mutex);
}

static void join(struct syncer *syncer)
{
    pthread_mutex_lock(&syncer->mutex);
    syncer->is_ending = true;
    pthread_cond_signal(&syncer->changed);
    pthread_mutex_unlock(&syncer->mutex);
    if (syncer->has_thread)
        pthread_join(syncer->thread, NULL);
    syncer->has_thread = syncer->is_ending = false;
}

bool syncer_finish(struct syncer *syncer, struct error *err)
{
    if (syncer == NULL)
        return true;
    join(syncer);
    if (syncer->failure.kind != ERROR_NONE)
        *err = syncer->failure;
    return syncer->failure.kind == ERROR_NONE && fault_point("file.sync.early", ERROR_FAILED, err);
}

void syncer_free(struct syncer *syncer)
{
    if (syncer != NULL)
        join(syncer);
    mem_free(syncer);
}

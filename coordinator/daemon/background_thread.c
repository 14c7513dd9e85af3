#include "coordinator/daemon/background_thread.h"

#include "common/memory.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct worker {
    void (*run)(void *argument);
    void *argument;
    pthread_t thread;
    sem_t begun;
    sem_t ended; /* hands the memory back; `ended_fd` only wakes a poll() */
    int ended_fd;
    bool busy;
    bool stopping;
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    for (await(&worker->begun); !worker->stopping; await(&worker->begun)) {
        worker->run(worker->argument);
        sem_post(&worker->ended);
        eventfd_write(worker->ended_fd, 1);
    }
    return NULL;
}

struct worker *worker_new(void (*run)(void *argument), void *argument, struct error *err)
{
    struct worker *worker = mem_alloc(1, sizeof *worker);
    *worker = (struct worker){.run = run, .argument = argument, .ended_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    sem_init(&worker->begun, 0, 0);
    sem_init(&worker->ended, 0, 0);
    if (worker->ended_fd >= 0 && pthread_create(&worker->thread, NULL, serve, worker) == 0)
        return worker;
    error_set(err, ERROR_FAILED, "can't start a thread");
    if (worker->ended_fd >= 0)
        close(worker->ended_fd);
    free(worker);
    return NULL;
}

void worker_begin(struct worker *worker)
{
    worker->busy = true;
    sem_post(&worker->begun);
}

bool worker_is_busy(const struct worker *worker)
{
    return worker->busy;
}

int worker_fd(const struct worker *worker)
{
    return worker->ended_fd;
}

bool worker_collect(struct worker *worker, int wait_ms)
{
    if (!worker->busy || poll(&(struct pollfd){.fd = worker->ended_fd, .events = POLLIN}, 1, wait_ms) <= 0)
        return false;
    eventfd_read(worker->ended_fd, &(eventfd_t){0});
    await(&worker->ended);
    worker->busy = false;
    return true;
}

void worker_free(struct worker *worker)
{
    if (worker == NULL)
        return;
    worker->stopping = true;
    sem_post(&worker->begun);
    pthread_join(worker->thread, NULL);
    close(worker->ended_fd);
    sem_destroy(&worker->begun);
    sem_destroy(&worker->ended);
    free(worker);
}

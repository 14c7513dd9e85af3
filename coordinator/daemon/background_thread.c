#include "coordinator/daemon/background_thread.h"

#include "common/memory.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct background_thread {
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
    struct background_thread *thread = argument;
    for (await(&thread->begun); !thread->stopping; await(&thread->begun)) {
        thread->run(thread->argument);
        sem_post(&thread->ended);
        eventfd_write(thread->ended_fd, 1);
    }
    return NULL;
}

struct background_thread *background_thread_new(void (*run)(void *argument), void *argument, struct error *err)
{
    struct background_thread *thread = mem_alloc(1, sizeof *thread);
    *thread = (struct background_thread){
        .run = run, .argument = argument, .ended_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    sem_init(&thread->begun, 0, 0);
    sem_init(&thread->ended, 0, 0);
    if (thread->ended_fd >= 0 && pthread_create(&thread->thread, NULL, serve, thread) == 0)
        return thread;
    error_set(err, ERROR_FAILED, "can't start a thread");
    if (thread->ended_fd >= 0)
        close(thread->ended_fd);
    mem_free(thread);
    return NULL;
}

void background_thread_begin(struct background_thread *thread)
{
    thread->busy = true;
    sem_post(&thread->begun);
}

bool background_thread_is_busy(const struct background_thread *thread)
{
    return thread->busy;
}

int background_thread_fd(const struct background_thread *thread)
{
    return thread->ended_fd;
}

bool background_thread_collect(struct background_thread *thread, int wait_ms)
{
    if (!thread->busy || poll(&(struct pollfd){.fd = thread->ended_fd, .events = POLLIN}, 1, wait_ms) <= 0)
        return false;
    eventfd_read(thread->ended_fd, &(eventfd_t){0});
    await(&thread->ended);
    thread->busy = false;
    return true;
}

void background_thread_free(struct background_thread *thread)
{
    if (thread == NULL)
        return;
    thread->stopping = true;
    sem_post(&thread->begun);
    pthread_join(thread->thread, NULL);
    close(thread->ended_fd);
    sem_destroy(&thread->begun);
    sem_destroy(&thread->ended);
    mem_free(thread);
}

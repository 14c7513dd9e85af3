#include "common/clock.h"

#include <errno.h>
#include <time.h>

enum {
    MILLISECOND_NS = 1000 * 1000
};

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_MS * MILLISECOND_NS + now.tv_nsec;
}

int64_t clock_now_ms(void)
{
    return read_ns(CLOCK_REALTIME) / MILLISECOND_NS;
}

int64_t clock_monotonic_ms(void)
{
    return read_ns(CLOCK_MONOTONIC) / MILLISECOND_NS;
}

int64_t clock_monotonic_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

int64_t clock_thread_cpu_ns(void)
{
    return read_ns(CLOCK_THREAD_CPUTIME_ID);
}

void clock_sleep_ms(int64_t duration_ms)
{
    struct timespec left = {.tv_sec = duration_ms / SECOND_MS, .tv_nsec = duration_ms % SECOND_MS * MILLISECOND_NS};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

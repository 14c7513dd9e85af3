/* clock.h: the only place that asks the time. Pure code takes `now_ms` as an argument instead. */
#pragma once

#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* UTC milliseconds since 1970. */
int64_t clock_now_ms(void);
/* From an arbitrary start; never goes back. For deadlines and durations. */
int64_t clock_monotonic_ms(void);
int64_t clock_monotonic_ns(void);
/* CPU time of the calling thread. */
int64_t clock_thread_cpu_ns(void);
void clock_sleep_ms(int64_t duration_ms);

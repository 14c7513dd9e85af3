/* random.h: a small seeded generator for jitter and simulations, and unguessable text for ids. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Any value of `state` is a seed; equal seeds give equal sequences. */
struct random {
    uint64_t state;
};

struct random random_from_system(void);
uint64_t random_next(struct random *random);
/* 0 to bound - 1; `bound` is above 0. */
uint64_t random_below(struct random *random, uint64_t bound);
/* The wait after `failures` in a row (from 1): first_ms doubled each time up to max_ms, then plus up to 25%. */
int64_t random_backoff_ms(struct random *random, unsigned failures, int64_t first_ms, int64_t max_ms);
/* Fills `out` with `size` - 1 hex digits from the system's generator, and a NUL. */
void random_hex(char *out, size_t size);

#include "common/random.h"

#include <stdlib.h>
#include <unistd.h>

struct random random_from_system(void)
{
    struct random random;
    if (getentropy(&random.state, sizeof random.state) != 0)
        abort(); /* ids that might repeat are not safe to publish under */
    return random;
}

/* SplitMix64. */
uint64_t random_next(struct random *random)
{
    uint64_t bits = random->state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
    return bits ^ (bits >> 31);
}

uint64_t random_below(struct random *random, uint64_t bound)
{
    return random_next(random) % bound;
}

int64_t random_backoff_ms(struct random *random, unsigned failures, int64_t first_ms, int64_t max_ms)
{
    int64_t wait_ms = first_ms < max_ms ? first_ms : max_ms;
    for (unsigned i = 1; i < failures && wait_ms > 0 && wait_ms < max_ms; i++)
        wait_ms = wait_ms > max_ms / 2 ? max_ms : 2 * wait_ms;
    return wait_ms + (int64_t)random_below(random, (uint64_t)wait_ms / 4 + 1);
}

void random_hex(char *out, size_t size)
{
    uint64_t bits = 0;
    for (size_t i = 0; i + 1 < size; i++, bits >>= 4) {
        if (i % 16 == 0)
            bits = random_from_system().state;
        out[i] = "0123456789abcdef"[bits & 15];
    }
    out[size - 1] = '\0';
}

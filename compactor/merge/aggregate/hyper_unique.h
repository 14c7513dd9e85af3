/* hyper_unique.h: Druid's own HyperLogLog, version 1. Its results depend on the order of the steps, so they are taken
 * in Druid's order, which gives Druid's bytes. */
#pragma once

#include "common/buffer.h"
#include "segment/file/slice.h"

enum {
    HYPER_UNIQUE_REGISTERS = 2048
};

/* The one value that is too large for its register. */
struct hyper_unique_overflow {
    uint8_t value;
    uint16_t number; /* of the register */
};

/* A zeroed one is empty. */
struct hyper_unique {
    uint8_t registers[HYPER_UNIQUE_REGISTERS]; /* each 0 to 15, counted from `offset` */
    unsigned filled;                           /* registers above 0 */
    uint8_t offset;
    struct hyper_unique_overflow overflow;
};

/* Counts a string, which is not null. */
void hyper_unique_add(struct hyper_unique *sketch, struct slice text);
/* ERROR_UNSUPPORTED for a stored sketch of version 0, and ERROR_CORRUPT for damage. */
bool hyper_unique_check(struct slice cell, struct error *err);
/* Unites a stored sketch, which has passed the check, into this one. */
void hyper_unique_fold(struct hyper_unique *sketch, struct slice cell);
/* Appends the stored form. */
void hyper_unique_pack(const struct hyper_unique *sketch, struct buffer *out);

/* long_packing.h: `longEncoding: auto`. Each long is stored in a few bits, most significant first: as its position in
 * a table of up to 256 values, or as its distance from the least value. */
#pragma once

#include "common/buffer.h"
#include "segment/file/column/column.h"
#include "segment/file/cursor.h"

enum {
    LONG_TABLE_MAX_VALUES = 256,
    LONG_NEAR_VALUES = 1024,
};

struct long_packing {
    size_t bits;
    uint64_t base;
    struct slice table; /* big-endian longs; null if distances are stored */
};

bool long_packing_parse(struct cursor *in, struct long_packing *packing, struct error *err);
/* False if a position is outside the table. */
bool long_packing_unpack(const struct long_packing *packing, const uint8_t *block, size_t first, size_t count,
                         union number *numbers);

struct long_packer {
    size_t bits;
    int64_t base;
    size_t table_count;                    /* 0 if distances are stored */
    int64_t table[LONG_TABLE_MAX_VALUES];  /* ascending */
    bool are_near;                         /* all values lie less than LONG_NEAR_VALUES above the base */
    uint8_t near_places[LONG_NEAR_VALUES]; /* in the table, by that distance */
};

/* False if the longs lie too far apart to be packed, or there are none. */
bool long_packer_plan(struct long_packer *packer, const union number *numbers, size_t count);
void long_packer_write_header(const struct long_packer *packer, struct buffer *out);
/* May write up to 7 bytes beyond the last value. */
void long_packer_pack(const struct long_packer *packer, const union number *numbers, size_t count, uint8_t *block);

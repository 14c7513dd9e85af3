#include "segment/segment.h"

#include <inttypes.h>

/* UTF-8 sorts as UTF-16 does, except that U+E000 to U+FFFF (lead bytes EE and EF) come after all longer characters. */
static int utf16_rank(unsigned char byte)
{
    return byte == 0xEE || byte == 0xEF ? byte + 0x100 : byte;
}

int segment_version_compare(const char *a, const char *b)
{
    if (a == b)
        return 0;
    while (*a != '\0' && *a == *b) {
        a++;
        b++;
    }
    return utf16_rank((unsigned char)*a) - utf16_rank((unsigned char)*b);
}

int segment_compare(const void *left, const void *right)
{
    const struct segment *a = left;
    const struct segment *b = right;
    int order = interval_compare(a->interval, b->interval);
    if (order == 0)
        order = segment_version_compare(a->version, b->version);
    return order != 0 ? order : (a->partition > b->partition) - (a->partition < b->partition);
}

void segment_add_id(struct buffer *out, const char *datasource, struct interval interval, const char *version,
                    int32_t partition)
{
    buffer_printf(out, "%s_%s_%s_%s", datasource, instant_format(interval.start_ms).text,
                  instant_format(interval.end_ms).text, version);
    if (partition != 0)
        buffer_printf(out, "_%" PRId32, partition);
}

bool shard_can_upgrade(enum shard_type type)
{
    return type == SHARD_NUMBERED || type == SHARD_HASHED || type == SHARD_DIM_VALUE_SET || type == SHARD_RANGE ||
           type == SHARD_SINGLE;
}

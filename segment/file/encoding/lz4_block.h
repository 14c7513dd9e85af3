/* lz4_block.h: the format of an LZ4 block, for tamp's own encoders. A block is sequences of literal bytes and a match,
 * which copies earlier bytes, and then the last literals. */
#pragma once

#include "segment/file/bytes.h"

#include <lz4.h>

enum {
    MIN_MATCH = 4,
    TOKEN_MAX = 15,    /* a token holds two lengths up to this; a longer one goes on in further bytes */
    LAST_LITERALS = 5, /* the format keeps matches out of a block's last bytes */
    LOOKAHEAD = 48,    /* covers the longest key, the format's 12 bytes without a match, and a short copy's excess */
    SHORT_COPY = 16,
};

/* For the hashes of keys. */
#define MIX_A UINT64_C(0x9E3779B97F4A7C15)
#define MIX_B UINT64_C(0xC4CEB9FE1A85EC53)
#define MIX_C UINT64_C(0xFF51AFD7ED558CCD)

/* Where its first sequence goes. */
static inline uint8_t *lz4_block_begin(struct slice plain, struct buffer *out)
{
    return (uint8_t *)buffer_reserve(out, LZ4_COMPRESSBOUND(plain.size) + SHORT_COPY);
}

static inline size_t count_equal(const uint8_t *at, const uint8_t *from, const uint8_t *end)
{
    size_t count = 0;
    for (; at + count + 8 <= end; count += 8) {
        uint64_t difference = load_le(at + count, 8) ^ load_le(from + count, 8);
        if (difference != 0)
            return count + (size_t)__builtin_ctzll(difference) / 8;
    }
    while (at + count < end && at[count] == from[count])
        count++;
    return count;
}

static inline uint8_t *put_length(uint8_t *out, size_t length)
{
    if (length < TOKEN_MAX)
        return out;
    for (length -= TOKEN_MAX; length >= UINT8_MAX; length -= UINT8_MAX)
        *out++ = UINT8_MAX;
    *out++ = (uint8_t)length;
    return out;
}

static inline uint8_t *put_sequence(uint8_t *out, struct slice literals, size_t distance, size_t length)
{
    *out++ = (uint8_t)(MIN_OF(literals.size, TOKEN_MAX) << 4 | MIN_OF(length - MIN_MATCH, TOKEN_MAX));
    out = put_length(out, literals.size);
    if (literals.size <= SHORT_COPY)
        memcpy(out, literals.data, SHORT_COPY); /* two moves, where a call would cost more than the search */
    else
        memcpy(out, literals.data, literals.size);
    out += literals.size;
    store_le(out, distance, 2);
    return put_length(out + 2, length - MIN_MATCH);
}

static inline void lz4_block_end(uint8_t *to, struct slice literals, struct buffer *out)
{
    *to++ = (uint8_t)(MIN_OF(literals.size, TOKEN_MAX) << 4);
    to = mempcpy(put_length(to, literals.size), literals.data, literals.size);
    buffer_set_size(out, (size_t)(to - (uint8_t *)out->data));
}

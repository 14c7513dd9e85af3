/* An LZ4 encoder for arrays of 4- or 8-byte numbers. In those, a byte or two of each word vary and the rest recur, so
 * the library's quick encoder, which looks up 4 to 5 bytes, finds short matches everywhere and the long ones never. Its
 * slow encoder finds them by walking long chains. This one looks only once for each word, but for keys of several
 * lengths, which start at the word's noisiest byte or just after it. The result is an ordinary LZ4 block. */
#include "segment/file/bytes.h"
#include "segment/file/encoding/codec.h"

#include <lz4.h>

enum {
    MIN_MATCH = 4,
    TOKEN_MAX = 15,    /* a token holds two lengths up to this; a longer one goes on in further bytes */
    LAST_LITERALS = 5, /* the format keeps matches out of a block's last bytes */
    LOOKAHEAD = 48,    /* covers the longest key, the format's 12 bytes without a match, and a short copy's excess */
    SHORT_COPY = 16,
};

/* Where each key was last seen. `whole` keys start at the noisiest byte, and the others skip one or two bytes. */
struct word_tables {
    uint16_t whole_4_words[1 << 12];
    uint16_t whole_2_words[1 << 13];
    uint16_t whole_word[1 << 14];
    uint16_t skip_1_2_words[1 << 14];
    uint16_t skip_2_2_words[1 << 13];
    uint16_t skip_1_word[1 << 12];
    uint16_t skip_2_4_bytes[1 << 13];
};

#define MIX_A UINT64_C(0x9E3779B97F4A7C15)
#define MIX_B UINT64_C(0xC4CEB9FE1A85EC53)
#define MIX_C UINT64_C(0xFF51AFD7ED558CCD)

/* Puts `at` into the table, by the top bits of the hash, and gives what was there. */
#define EXCHANGE(table, hash, at) exchange(&(table)[(hash) >> (64 - __builtin_ctz(COUNT_OF(table)))], at)

static inline size_t exchange(uint16_t *slot, size_t at)
{
    size_t old = *slot;
    *slot = (uint16_t)at;
    return old;
}

/* The bytes at `at` were at `from` before. */
struct word_match {
    size_t at, from;
};

/* Remembers the keys at `at`. Unless `is_wanted` is false, returns the longest that was seen before; else `at` is 0. */
static inline struct word_match find_match(struct word_tables *tables, const uint8_t *in, size_t at, bool is_wanted)
{
    uint64_t a = load_le(in + at, 8), b = load_le(in + at + 8, 8), c = load_le(in + at + 16, 8);
    uint64_t first = a * MIX_A, second = b * MIX_B, both = first + second;
    uint64_t all = (both ^ both >> 29) * MIX_A + c * MIX_B + load_le(in + at + 24, 8) * MIX_C;
    size_t four = EXCHANGE(tables->whole_4_words, all, at);
    size_t two = EXCHANGE(tables->whole_2_words, both, at);
    size_t two_after_1 = EXCHANGE(tables->skip_1_2_words, (a >> 8) * MIX_A + second, at);
    size_t two_after_2 = EXCHANGE(tables->skip_2_2_words, (a >> 16) * MIX_A + second, at);
    size_t one = EXCHANGE(tables->whole_word, first, at);
    size_t one_after_1 = EXCHANGE(tables->skip_1_word, (a >> 8) * MIX_A, at);
    size_t bytes_after_2 = EXCHANGE(tables->skip_2_4_bytes, (a >> 16 << 32) * MIX_A, at);
    if (!is_wanted)
        return (struct word_match){0};

    if (((load_le(in + four, 8) ^ a) | (load_le(in + four + 8, 8) ^ b) | (load_le(in + four + 16, 8) ^ c)) == 0)
        return (struct word_match){at, four};
    if (((load_le(in + two, 8) ^ a) | (load_le(in + two + 8, 8) ^ b)) == 0)
        return (struct word_match){at, two};
    if (((load_le(in + two_after_1, 8) ^ a) >> 8 | (load_le(in + two_after_1 + 8, 8) ^ b)) == 0)
        return (struct word_match){at + 1, two_after_1 + 1};
    if (((load_le(in + two_after_2, 8) ^ a) >> 16 | (load_le(in + two_after_2 + 8, 8) ^ b)) == 0)
        return (struct word_match){at + 2, two_after_2 + 2};
    if (load_le(in + one, 8) == a)
        return (struct word_match){at, one};
    if ((load_le(in + one_after_1, 8) ^ a) >> 8 == 0)
        return (struct word_match){at + 1, one_after_1 + 1};
    if (load_le(in + bytes_after_2 + 2, 4) == load_le(in + at + 2, 4))
        return (struct word_match){at + 2, bytes_after_2 + 2};
    if (load_le(in + at - 4, 4) == a >> 32) /* the upper half of the word before, as in times */
        return (struct word_match){at + 4, at - 4};
    return (struct word_match){0};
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

void lz4_words_compress(struct slice plain, size_t stride, size_t phase, struct buffer *out)
{
    struct word_tables tables = {0};
    const uint8_t *in = plain.data;
    uint8_t *start = (uint8_t *)buffer_reserve(out, LZ4_COMPRESSBOUND(plain.size) + SHORT_COPY), *to = start;
    size_t done = 0;
    for (size_t at = 8 + phase; at + LOOKAHEAD <= plain.size; at += stride) {
        struct word_match match = find_match(&tables, in, at, done < at + MIN_MATCH);
        if (match.at == 0)
            continue;
        size_t distance = match.at - match.from, first = MAX_OF(match.at, done);
        while (first > done && first > distance && in[first - 1] == in[first - 1 - distance])
            first--;
        size_t length = count_equal(in + first, in + first - distance, in + plain.size - LAST_LITERALS);
        if (length < MIN_MATCH)
            continue;
        to = put_sequence(to, (struct slice){in + done, first - done}, distance, length);
        done = first + length;
    }
    size_t rest = plain.size - done;
    *to++ = (uint8_t)(MIN_OF(rest, TOKEN_MAX) << 4);
    to = mempcpy(put_length(to, rest), in + done, rest);
    buffer_set_size(out, out->size + (size_t)(to - start));
}

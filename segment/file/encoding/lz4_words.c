/* An LZ4 encoder for arrays of 4- or 8-byte numbers. In those, a byte or two of each word vary and the rest recur, so
 * the library's quick encoder, which looks up 4 to 5 bytes, finds short matches everywhere and the long ones never. Its
 * slow encoder finds them by walking long chains. This one looks only once for each word, but for keys of several
 * lengths, which start at the word's noisiest byte or just after it. The result is an ordinary LZ4 block. */
#include "segment/file/encoding/codec.h"
#include "segment/file/encoding/lz4_block.h"

enum {
    LONGEST_KEY = 32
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

/* Remembers the keys at `at`. Unless `is_wanted` is false, returns the longest that was seen before; else `at` is 0. A
 * short key is passed over where a longer one matches, as it is then known from that match's source. */
static inline struct word_match find_match(struct word_tables *tables, const uint8_t *in, size_t at, bool is_wanted)
{
    uint64_t a = load_le(in + at, 8), b = load_le(in + at + 8, 8), c = load_le(in + at + 16, 8);
    uint64_t first = a * MIX_A, second = b * MIX_B, both = first + second;
    uint64_t all = (both ^ both >> 29) * MIX_A + c * MIX_B + load_le(in + at + 24, 8) * MIX_C;
    size_t four = EXCHANGE(tables->whole_4_words, all, at);
    size_t two = EXCHANGE(tables->whole_2_words, both, at);
    size_t two_after_1 = EXCHANGE(tables->skip_1_2_words, (a >> 8) * MIX_A + second, at);
    if (!is_wanted)
        return (struct word_match){0};

    if (((load_le(in + four, 8) ^ a) | (load_le(in + four + 8, 8) ^ b) | (load_le(in + four + 16, 8) ^ c)) == 0)
        return (struct word_match){at, four};
    if (((load_le(in + two, 8) ^ a) | (load_le(in + two + 8, 8) ^ b)) == 0)
        return (struct word_match){at, two};
    if (((load_le(in + two_after_1, 8) ^ a) >> 8 | (load_le(in + two_after_1 + 8, 8) ^ b)) == 0)
        return (struct word_match){at + 1, two_after_1 + 1};
    size_t two_after_2 = EXCHANGE(tables->skip_2_2_words, (a >> 16) * MIX_A + second, at);
    if (((load_le(in + two_after_2, 8) ^ a) >> 16 | (load_le(in + two_after_2 + 8, 8) ^ b)) == 0)
        return (struct word_match){at + 2, two_after_2 + 2};
    size_t one = EXCHANGE(tables->whole_word, first, at);
    size_t one_after_1 = EXCHANGE(tables->skip_1_word, (a >> 8) * MIX_A, at);
    size_t bytes_after_2 = EXCHANGE(tables->skip_2_4_bytes, (a >> 16 << 32) * MIX_A, at);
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

void lz4_words_compress(struct slice plain, size_t stride, size_t phase, struct buffer *out)
{
    struct word_tables tables = {0};
    const uint8_t *in = plain.data;
    uint8_t *to = lz4_block_begin(plain, out);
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
        /* The keys that lie wholly within the match are known from its source. */
        if (done > at + LONGEST_KEY + stride)
            at += (done - at - LONGEST_KEY) & ~(stride - 1);
    }
    lz4_block_end(to, (struct slice){in + done, plain.size - done}, out);
}

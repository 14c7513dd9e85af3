/* An LZ4 encoder for arrays of very few values, such as the ids of true and false. Any four bytes of those recur
 * thousands of times, so the library's slow encoder gives up long before it has seen the longest match. This one keeps
 * where keys of many lengths were last seen, and so finds nearly the longest in a few steps. */
#include "segment/file/encoding/codec.h"
#include "segment/file/encoding/lz4_block.h"

enum {
    KEY_COUNT = 10,
    TABLE_BITS = 14,
};

struct long_search {
    struct slice plain;
    size_t remembered; /* the keys before this place are in the tables */
    uint16_t tables[KEY_COUNT][1 << TABLE_BITS];
};

struct long_match {
    size_t at, distance, length;
};

static inline uint64_t extend_hash(uint64_t hash, const uint8_t *word, uint64_t mix)
{
    return ((hash ^ hash >> 29) + load_le(word, 8)) * mix;
}

/* The places in the tables of the first 4, 5, 6, 8, 10, 12, 16, 24, 32 and 48 bytes. */
static inline void find_slots(struct long_search *search, size_t at, uint16_t *slots[KEY_COUNT])
{
    const uint8_t *in = search->plain.data + at;
    uint64_t first = load_le(in, 8), second = load_le(in + 8, 8), of_8 = first * MIX_A;
    uint64_t of_16 = extend_hash(of_8, in + 8, MIX_B), of_24 = extend_hash(of_16, in + 16, MIX_A);
    uint64_t of_32 = extend_hash(of_24, in + 24, MIX_B);
    const uint64_t hashes[KEY_COUNT] = {
        (uint32_t)first * MIX_A,
        (first << 24 >> 24) * MIX_A,
        (first << 16 >> 16) * MIX_A,
        of_8,
        of_8 + (uint16_t)second * MIX_B,
        of_8 + (uint32_t)second * MIX_B,
        of_16,
        of_24,
        of_32,
        extend_hash(of_32, in + 32, MIX_A) + load_le(in + 40, 8) * MIX_B,
    };
#pragma GCC unroll 10
    for (size_t key = 0; key < KEY_COUNT; key++)
        slots[key] = &search->tables[key][hashes[key] >> (64 - TABLE_BITS)];
}

/* The longest match that holds the bytes at `at`, and none before `done`. Its length is 0 if there is none. */
static struct long_match find_longest(struct long_search *search, size_t at, size_t done)
{
    uint16_t *slots[KEY_COUNT];
    for (; search->remembered < at; search->remembered++) {
        find_slots(search, search->remembered, slots);
#pragma GCC unroll 10
        for (size_t key = 0; key < KEY_COUNT; key++)
            *slots[key] = (uint16_t)search->remembered;
    }
    find_slots(search, at, slots);
    const uint8_t *in = search->plain.data;
    struct long_match best = {0};
    for (size_t key = 0; key < KEY_COUNT; key++) {
        size_t from = *slots[key], before = 0;
        if (key > 0 && from == *slots[key - 1])
            continue;
        size_t length = count_equal(in + at, in + from, in + search->plain.size - LAST_LITERALS);
        while (length >= MIN_MATCH && at - before > done && from > before &&
               in[at - before - 1] == in[from - before - 1])
            before++;
        if (length >= MIN_MATCH && before + length > best.length)
            best = (struct long_match){at - before, at - from, before + length};
    }
    return best;
}

void lz4_long_compress(struct slice plain, struct buffer *out)
{
    struct long_search *search = mem_alloc(1, sizeof *search);
    search->plain = plain;
    uint8_t *to = lz4_block_begin(plain, out);
    size_t done = 0;
    for (size_t at = 1; at + LOOKAHEAD <= plain.size; at = MAX_OF(at + 1, done)) {
        struct long_match match = find_longest(search, at, done);
        if (match.length == 0)
            continue;
        /* A literal more is cheaper than a match that ends sooner. */
        for (struct long_match next;
             at + 1 + LOOKAHEAD <= plain.size && (next = find_longest(search, at + 1, done)).length > match.length;
             at++)
            match = next;
        to = put_sequence(to, (struct slice){plain.data + done, match.at - done}, match.distance, match.length);
        done = match.at + match.length;
    }
    lz4_block_end(to, (struct slice){plain.data + done, plain.size - done}, out);
    free(search);
}

/* An LZ4 encoder for 8-byte numbers that each lie close to the one before, as sorted times do. Nearly every word is a
 * sequence: its low bytes, and a match for the others. So there is little to search, and no branch to mispredict. */
#include "segment/file/encoding/codec.h"
#include "segment/file/encoding/lz4_block.h"

enum {
    WORD_BYTES = 8,
    LOW_BYTES = 2, /* those above them stay the same for a minute */
};

void lz4_times_compress(struct slice plain, struct buffer *out)
{
    uint16_t by_next_byte[UINT8_MAX + 1] = {0}; /* the latest word that this byte followed */
    const uint8_t *in = plain.data;
    uint8_t *to = lz4_block_begin(plain, out);
    size_t done = 0;
    for (size_t at = WORD_BYTES; at + LOOKAHEAD <= plain.size; at += WORD_BYTES) {
        size_t next = at + WORD_BYTES, earlier = by_next_byte[in[next]];
        by_next_byte[in[next]] = (uint16_t)at;
        uint64_t word = load_le(in + at, 8), changes = word ^ load_le(in + at - WORD_BYTES, 8);
        size_t changed_bytes = (size_t)(63 - __builtin_clzll(changes | 1)) / 8 + 1;
        if (changed_bytes > WORD_BYTES - MIN_MATCH)
            continue;
        size_t first = at + changed_bytes, distance = WORD_BYTES, end = next;
        if (load_le(in + next, 8) == word) {
            end += count_equal(in + next, in + at, in + plain.size - LAST_LITERALS) / WORD_BYTES * WORD_BYTES;
            at = end - WORD_BYTES;
        } else {
            /* A word with the same high bytes, and the same byte after them, spares the next word a literal. */
            uint64_t others = load_le(in + earlier + LOW_BYTES, 8) ^ load_le(in + at + LOW_BYTES, 8);
            size_t is_longer = (changed_bytes >= LOW_BYTES) & (others << 8 == 0);
            first -= (changed_bytes - LOW_BYTES) & -is_longer;
            distance += (at - earlier - WORD_BYTES) & -is_longer;
            end += is_longer;
        }
        to = put_sequence(to, (struct slice){in + done, first - done}, distance, end - first);
        done = end;
    }
    lz4_block_end(to, (struct slice){in + done, plain.size - done}, out);
}

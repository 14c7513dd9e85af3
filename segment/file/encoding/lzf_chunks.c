/* An LZF block is a series of chunks: "ZV", a kind, one or two 16-bit sizes, and the bytes.
 * liblzf inflates them. It does not compress them: lzf_compress() never clears its hash table, so what it writes
 * depends on what the thread's stack held before, and a segment must be the same for any number of threads. */
#include "segment/file/bytes.h"
#include "segment/file/encoding/codec.h"

#include <lzf.h>

enum {
    CHUNK_MAGIC = 'Z' << 8 | 'V',
    CHUNK_PLAIN = 0,
    CHUNK_PACKED = 1,
    CHUNK_MAX_BYTES = 0xFFFF,

    MAX_LITERALS = 32,
    MIN_MATCH = 3,
    LONG_MATCH = 9, /* from here on, the length takes a byte of its own */
    MAX_MATCH = LONG_MATCH + 255,
    MAX_DISTANCE = 8192,
    HASH_BITS = 13,
};

static void put_literals(struct buffer *out, const uint8_t *bytes, size_t count)
{
    for (size_t done = 0; done < count; done += MAX_LITERALS) {
        size_t step = MIN_OF(count - done, (size_t)MAX_LITERALS);
        put_u8(out, (unsigned)step - 1);
        put_slice(out, (struct slice){bytes + done, step});
    }
}

static void put_match(struct buffer *out, size_t length, size_t distance)
{
    put_u8(out, (unsigned)((MIN_OF(length, (size_t)LONG_MATCH) - 2) << 5 | (distance - 1) >> 8));
    if (length >= LONG_MATCH)
        put_u8(out, (unsigned)length - LONG_MATCH);
    put_u8(out, (distance - 1) & 0xFF);
}

static void pack(struct slice plain, struct buffer *out)
{
    uint16_t last_seen[1 << HASH_BITS] = {0};
    size_t literals_at = 0;
    for (size_t at = 0; at + MIN_MATCH <= plain.size;) {
        uint32_t hash = (uint32_t)load_le(plain.data + at, MIN_MATCH) * UINT32_C(2654435761) >> (32 - HASH_BITS);
        size_t distance = at - last_seen[hash];
        last_seen[hash] = (uint16_t)at;
        struct slice here = {plain.data + at, MIN_OF(plain.size - at, (size_t)MAX_MATCH)};
        size_t length = slice_common_prefix(here, (struct slice){here.data - distance, here.size});
        if (distance == 0 || distance > MAX_DISTANCE || length < MIN_MATCH) {
            at++;
            continue;
        }
        put_literals(out, plain.data + literals_at, at - literals_at);
        put_match(out, length, distance);
        at += length;
        literals_at = at;
    }
    put_literals(out, plain.data + literals_at, plain.size - literals_at);
}

void lzf_chunks_compress(struct slice plain, struct buffer *out)
{
    struct buffer packed = {0};
    for (size_t done = 0; done < plain.size; done += CHUNK_MAX_BYTES) {
        struct slice chunk = {plain.data + done, MIN_OF(plain.size - done, (size_t)CHUNK_MAX_BYTES)};
        buffer_set_size(&packed, 0);
        pack(chunk, &packed);
        bool is_smaller = packed.size + 2 < chunk.size;
        put_be(out, CHUNK_MAGIC, 2);
        put_u8(out, is_smaller ? CHUNK_PACKED : CHUNK_PLAIN);
        if (is_smaller)
            put_be(out, packed.size, 2);
        put_be(out, chunk.size, 2);
        put_slice(out, is_smaller ? slice_of_buffer(&packed) : chunk);
    }
    buffer_free(&packed);
}

static bool inflate_chunk(struct cursor *in, uint8_t *scratch, size_t room, size_t *size, struct error *err)
{
    uint64_t magic;
    uint8_t kind;
    uint64_t stored_size;
    if (!cursor_be(in, 2, &magic, err) || !cursor_u8(in, &kind, err) || !cursor_be(in, 2, &stored_size, err))
        return false;
    uint64_t plain_size = stored_size;
    struct slice stored;
    if ((kind == CHUNK_PACKED && !cursor_be(in, 2, &plain_size, err)) || !cursor_take(in, stored_size, &stored, err))
        return false;
    if (magic != CHUNK_MAGIC || kind > CHUNK_PACKED || plain_size > room - *size)
        return cursor_fail(in, err, "damaged LZF header");
    if (kind == CHUNK_PLAIN)
        memcpy(scratch + *size, stored.data, stored.size);
    else if (stored.size == 0 ||
             lzf_decompress(stored.data, (unsigned)stored.size, scratch + *size, (unsigned)plain_size) != plain_size)
        return cursor_fail(in, err, "damaged LZF data");
    *size += plain_size;
    return true;
}

bool lzf_chunks_inflate(struct slice block, uint8_t *scratch, size_t room, size_t *size, struct error *err)
{
    *size = 0;
    for (struct cursor in = cursor_over(block); cursor_left(&in) > 0;) {
        if (!inflate_chunk(&in, scratch, room, size, err))
            return false;
    }
    return true;
}

#include "segment/file/encoding/codec.h"

#include "segment/file/bytes.h"

#include <lz4.h>
#include <lz4hc.h>
#include <zstd.h>

bool codec_from_id(const struct cursor *in, uint8_t id, enum codec *codec, struct error *err)
{
    if (id > CODEC_ZSTD && id < CODEC_NONE)
        return cursor_fail(in, err, "unknown compression 0x%02X", id);
    *codec = (enum codec)id;
    return true;
}

static void compress_lz4(struct slice plain, int level, struct buffer *out)
{
    int room = LZ4_compressBound((int)plain.size);
    const char *from = (const char *)plain.data;
    char *to = buffer_reserve(out, (size_t)room);
    int size = level <= CODEC_QUICK_LEVEL ? LZ4_compress_fast(from, to, (int)plain.size, room, MAX_OF(-level, 1))
                                          : LZ4_compress_HC(from, to, (int)plain.size, room, level);
    if (size == 0)
        abort(); /* as below */
    buffer_set_size(out, out->size + (size_t)size);
}

/* To zstd, level 0 is its default. */
static void compress_zstd(struct slice plain, int level, struct buffer *out)
{
    size_t room = ZSTD_compressBound(plain.size);
    size_t size = ZSTD_compress(buffer_reserve(out, room), room, plain.data, plain.size, level);
    if (ZSTD_isError(size))
        abort(); /* with this much room it can only be out of memory, which memory.h makes fatal too */
    buffer_set_size(out, out->size + size);
}

void codec_compress(enum codec codec, struct slice plain, struct buffer *out)
{
    codec_compress_at(codec, CODEC_QUICK_LEVEL, plain, out);
}

void codec_compress_at(enum codec codec, int level, struct slice plain, struct buffer *out)
{
    switch (codec) {
    case CODEC_LZ4:
        compress_lz4(plain, level, out);
        break;
    case CODEC_ZSTD:
        compress_zstd(plain, level, out);
        break;
    case CODEC_LZF:
        lzf_chunks_compress(plain, out);
        break;
    case CODEC_NONE:
    case CODEC_UNCOMPRESSED:
        put_slice(out, plain);
        break;
    }
}

bool codec_inflate(enum codec codec, struct slice block, uint8_t *scratch, struct slice *plain, struct error *err)
{
    return codec_inflate_up_to(codec, block, scratch, BLOCK_MAX_BYTES, plain, err);
}

bool codec_inflate_up_to(enum codec codec, struct slice block, uint8_t *scratch, size_t room, struct slice *plain,
                         struct error *err)
{
    *plain = (struct slice){.data = scratch};
    switch (codec) {
    case CODEC_LZ4: {
        int size = LZ4_decompress_safe((const char *)block.data, (char *)scratch, (int)block.size, (int)room);
        plain->size = (size_t)size;
        return size >= 0 || error_set(err, ERROR_CORRUPT, "damaged LZ4 data");
    }
    case CODEC_ZSTD:
        plain->size = ZSTD_decompress(scratch, room, block.data, block.size);
        return !ZSTD_isError(plain->size) ||
               error_set(err, ERROR_CORRUPT, "damaged zstd data: %s", ZSTD_getErrorName(plain->size));
    case CODEC_LZF:
        return lzf_chunks_inflate(block, scratch, room, &plain->size, err);
    case CODEC_NONE:
    case CODEC_UNCOMPRESSED:
        break;
    }
    *plain = block;
    return true;
}

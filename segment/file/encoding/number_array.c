#include "segment/file/encoding/number_array.h"

enum {
    VERSION_LZF_ONLY = 1,
    LAYOUT_VERSION = 2,
    PACKED_CODEC_SHIFT = 126, /* is subtracted from the codec's id, as a signed byte, to say that longs are packed */
    PACKED_PADDING_BYTES = 4,
};

static size_t plain_bits(enum column_type type)
{
    return type == COLUMN_FLOAT ? 32 : 64;
}

bool number_array_parse(struct cursor *in, const struct parse_context *context, enum column_type type,
                        struct number_array *array, struct error *err)
{
    *array = (struct number_array){.type = type, .blocks.value_bits = plain_bits(type)};
    struct blocks *blocks = &array->blocks;
    uint8_t version;
    if (!cursor_u8(in, &version, err))
        return false;
    if (version != LAYOUT_VERSION && version != VERSION_LZF_ONLY)
        return cursor_fail(in, err, "an array of numbers has the unknown version %u", version);

    uint8_t codec_id = CODEC_LZF;
    if (!cursor_count_be(in, &blocks->value_count, err) || !cursor_count_be(in, &blocks->values_per_block, err) ||
        (version == LAYOUT_VERSION && !cursor_u8(in, &codec_id, err)))
        return false;
    array->is_packed = type == COLUMN_LONG && codec_id >= 0x80 && codec_id < CODEC_NONE;
    if (array->is_packed) {
        codec_id = (uint8_t)(codec_id + PACKED_CODEC_SHIFT);
        if (!long_packing_parse(in, &array->packing, err))
            return false;
        blocks->value_bits = array->packing.bits;
    }
    return codec_from_id(in, codec_id, &blocks->codec, err) && blocks_parse(in, context, blocks, err);
}

struct number_decoder {
    const struct number_array *array;
    union number *out;
    bool is_valid;
};

static void decode_numbers(void *context, const struct block_span *span)
{
    struct number_decoder *decoder = context;
    union number *restrict out = decoder->out + span->done;
    const uint8_t *restrict block = span->block;
    size_t first = span->first;
    size_t count = span->count;
    if (decoder->array->is_packed) {
        decoder->is_valid &= long_packing_unpack(&decoder->array->packing, block, first, count, out);
    } else if (decoder->array->type == COLUMN_FLOAT) {
        for (size_t i = 0; i < count; i++)
            out[i].as_double = float_from_bits(load_le(block + 4 * (first + i), 4));
    } else {
        memcpy(out, block + 8 * first, 8 * count);
        for (size_t i = 0; i < count; i++)
            out[i].bits = le64toh(out[i].bits);
    }
}

bool number_array_read(const struct number_array *array, size_t first, size_t count, union number *numbers,
                       struct error *err)
{
    struct number_decoder decoder = {.array = array, .out = numbers, .is_valid = true};
    return blocks_read(&array->blocks, first, count, decode_numbers, &decoder, err) &&
           (decoder.is_valid || error_set(err, ERROR_CORRUPT, "a long is not in the table of values"));
}

struct number_encoder {
    enum column_type type;
    const union number *numbers;
    const struct long_packer *packer; /* NULL unless longs are packed */
};

static void encode_numbers(const void *context, size_t first, size_t count, uint8_t *block)
{
    const struct number_encoder *encoder = context;
    const union number *numbers = encoder->numbers;
    if (encoder->packer != NULL) {
        long_packer_pack(encoder->packer, numbers + first, count, block);
    } else if (encoder->type == COLUMN_FLOAT) {
        for (size_t i = 0; i < count; i++)
            store_le(block + 4 * i, float_to_bits(numbers[first + i].as_double), 4);
    } else {
        for (size_t i = 0; i < count; i++)
            store_le(block + 8 * i, numbers[first + i].bits, 8);
    }
}

void number_array_write(enum column_type type, const union number *numbers, size_t count, struct packing packing,
                        bool pack_longs, struct buffer *out)
{
    struct long_packer packer;
    bool is_packed = type == COLUMN_LONG && pack_longs && long_packer_plan(&packer, numbers, count);
    struct block_source source = {
        .value_count = count,
        .value_bits = is_packed ? packer.bits : plain_bits(type),
        .padding_bytes = is_packed ? PACKED_PADDING_BYTES : 0,
        .encode = encode_numbers,
        .context = &(struct number_encoder){type, numbers, is_packed ? &packer : NULL},
    };
    put_u8(out, LAYOUT_VERSION);
    put_be(out, count, 4);
    put_be(out, packing.codec == CODEC_NONE ? 0 : blocks_values_per_block(&source), 4);
    put_u8(out, (uint8_t)(packing.codec - (is_packed ? PACKED_CODEC_SHIFT : 0)));
    if (is_packed)
        long_packer_write_header(&packer, out);
    blocks_write(&source, packing, out);
}

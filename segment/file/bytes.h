/* bytes.h: integers of 1 to 8 bytes in either byte order. Nothing in a segment is aligned. With a constant `width`,
 * each load and store compiles to a move. */
#pragma once

#include "common/buffer.h"
#include "segment/file/slice.h"

#include <endian.h>

static inline uint64_t load_le(const uint8_t *at, size_t width)
{
    uint64_t value = 0;
    memcpy(&value, at, width);
    return le64toh(value);
}

static inline uint64_t load_be(const uint8_t *at, size_t width)
{
    uint64_t value = 0;
    memcpy(&value, at, width);
    return be64toh(value) >> (64 - 8 * width);
}

static inline void store_le(uint8_t *at, uint64_t value, size_t width)
{
    value = htole64(value);
    memcpy(at, &value, width);
}

static inline void store_be(uint8_t *at, uint64_t value, size_t width)
{
    value = htobe64(value << (64 - 8 * width));
    memcpy(at, &value, width);
}

/* Appends `count` bytes for the caller to fill, and returns where they are. */
static inline uint8_t *put_space(struct buffer *out, size_t count)
{
    uint8_t *at = (uint8_t *)buffer_reserve(out, count);
    out->size += count;
    at[count] = '\0';
    return at;
}

static inline void put_u8(struct buffer *out, unsigned value)
{
    *put_space(out, 1) = (uint8_t)value;
}

static inline void put_le(struct buffer *out, uint64_t value, size_t width)
{
    store_le(put_space(out, width), value, width);
}

static inline void put_be(struct buffer *out, uint64_t value, size_t width)
{
    store_be(put_space(out, width), value, width);
}

static inline void put_slice(struct buffer *out, struct slice bytes)
{
    if (bytes.size > 0)
        memcpy(put_space(out, bytes.size), bytes.data, bytes.size);
}

/* Seven bits a byte, low group first. Unlike in LEB128, the top bit marks the last byte. */
static inline void put_vbyte(struct buffer *out, size_t value)
{
    for (; value >= 0x80; value >>= 7)
        put_u8(out, value & 0x7F);
    put_u8(out, (unsigned)value | 0x80);
}

/* Leaves room for a big-endian 32-bit size, which put_size_end() sets to the number of bytes appended after it. */
static inline size_t put_size_begin(struct buffer *out)
{
    put_be(out, 0, 4);
    return out->size;
}

static inline void put_size_end(struct buffer *out, size_t begin)
{
    store_be((uint8_t *)out->data + begin - 4, out->size - begin, 4);
}

static inline struct slice slice_of_buffer(const struct buffer *buffer)
{
    return (struct slice){(const uint8_t *)buffer_text(buffer), buffer->size};
}

/* Between the 32 bits of a stored float and the double that holds it in memory. */
static inline double float_from_bits(uint64_t bits)
{
    return (union {
               uint32_t bits;
               float value;
           }){.bits = (uint32_t)bits}
        .value;
}

static inline uint32_t float_to_bits(double value)
{
    return (union {
               float value;
               uint32_t bits;
           }){.value = (float)value}
        .bits;
}

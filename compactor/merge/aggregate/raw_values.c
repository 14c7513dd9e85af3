#include "compactor/merge/aggregate/raw_values.h"

#include "common/text.h"
#include "compactor/merge/aggregate/operations.h"
#include "compactor/merge/java/numeral.h"
#include "segment/file/bytes.h"

struct raw_text {
    union sketch_value value;
    enum {
        TEXT_ADDS_NOTHING,
        TEXT_ADDS_VALUE,
        TEXT_REFUSED, /* which matters only if a row has it */
    } outcome;
};

#define JAVA_NAN_BITS UINT64_C(0x7FF8000000000000)

static bool takes_hashes(const struct aggregator *aggregator)
{
    return aggregator->operand == OPERAND_STRING;
}

/* False unless the text is UTF-8. */
static bool encode_utf16(struct slice text, struct buffer *out)
{
    uint8_t *units = (uint8_t *)buffer_reserve(out, 2 * text.size);
    size_t size = 0;
    for (size_t at = 0, length; at < text.size; at += length, size += 2) {
        uint32_t unit = text.data[at];
        length = unit < 0x80 ? 1 : text_utf8_decode((const char *)text.data + at, text.size - at, &unit);
        if (length == 0)
            return false;
        if (unit >= 0x10000) {
            store_le(units + size, 0xD800 + ((unit - 0x10000) >> 10), 2);
            size += 2;
            unit = 0xDC00 + unit % 0x400;
        }
        store_le(units + size, unit, 2);
    }
    buffer_set_size(out, size);
    return true;
}

static struct raw_text hash_text(const struct aggregator *aggregator, struct slice text, struct buffer *scratch)
{
    if (aggregator->aggregation == AGGREGATE_HLL && !aggregator->hashes_utf8) {
        scratch->size = 0;
        if (!encode_utf16(text, scratch))
            return (struct raw_text){.outcome = TEXT_REFUSED};
        text = slice_of_buffer(scratch);
    }
    return (struct raw_text){{.hash = sketch_hash(text.data, text.size)}, TEXT_ADDS_VALUE};
}

static struct raw_text parse_text(const struct aggregator *aggregator, struct slice text)
{
    static const struct {
        const char *text;
        double number;
    } words[] = {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (slice_equal(text, slice_of_text(words[i].text)))
            return (struct raw_text){{.number = words[i].number}, TEXT_ADDS_VALUE};
    struct numeral numeral = numeral_parse(text);
    if (numeral.kind == NUMERAL_NONE || numeral.kind == NUMERAL_UNSURE)
        return (struct raw_text){.outcome = TEXT_REFUSED};
    double number = aggregator->operand == OPERAND_FLOAT ? numeral.as_float : numeral.as_double;
    return (struct raw_text){{.number = number}, TEXT_ADDS_VALUE};
}

/* Each distinct string is hashed or parsed once. */
static bool prepare_texts(struct raw_values *raw, struct error *err)
{
    const struct vector *vector = raw->vector;
    bool hashes = takes_hashes(raw->aggregator);
    if (!hashes && vector->values.offsets != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "%s of a list is not supported", raw->aggregator->type);
    raw->by_id = mem_alloc(vector->dictionary.count, sizeof *raw->by_id);
    struct buffer scratch = {0};
    for (uint32_t id = 0; id < vector->dictionary.count; id++) {
        struct slice text = vector->dictionary.values[id];
        if (text.size > 0)
            raw->by_id[id] = hashes ? hash_text(raw->aggregator, text, &scratch) : parse_text(raw->aggregator, text);
    }
    buffer_free(&scratch);
    for (size_t i = 0; i < column_values_id_count(&vector->values); i++)
        if (raw->by_id[vector->values.ids[i]].outcome == TEXT_REFUSED)
            return error_set(err, ERROR_UNSUPPORTED, "%s of text that is %s is not supported", raw->aggregator->type,
                             hashes ? "not UTF-8" : "no plain number");
    return true;
}

bool raw_values_prepare(struct raw_values *raw, const struct aggregator *aggregator, enum complex_type type,
                        struct vector *vector, struct error *err)
{
    *raw = (struct raw_values){aggregator, vector, NULL};
    if (vector->type == COLUMN_COMPLEX)
        return error_set(err, ERROR_UNSUPPORTED, "%s of a column of type %s is not supported", aggregator->type,
                         column_type_name(&(struct column_schema){.complex_type = vector->complex_type}));
    if (!aggregator->takes_raw_values)
        return error_set(err, ERROR_UNSUPPORTED, "it holds raw values, and this %s takes only sketches",
                         aggregator->type);
    if (type == COMPLEX_THETA_SKETCH && vector->type == COLUMN_FLOAT)
        return error_set(err, ERROR_UNSUPPORTED, "Druid has no hash of a float for a theta sketch");

    /* A tuple's key is always text. The sketches of ranks have their own rule for text. */
    bool converts = type == COMPLEX_TUPLE_SKETCH || type == COMPLEX_VARIANCE ||
                    (!takes_hashes(aggregator) && vector_is_numeric(vector));
    if (converts && !vector_convert(vector, operand_column_type(aggregator->operand), CONVERT_AS_METRIC, err))
        return false;
    return vector->type != COLUMN_STRING || prepare_texts(raw, err);
}

void raw_values_free(struct raw_values *raw)
{
    mem_free(raw->by_id);
}

/* Equal doubles hash alike, and so do all NaNs. */
static struct murmur128 hash_number(enum column_type type, union number number)
{
    if (type != COLUMN_LONG && (number.as_double == 0 || isnan(number.as_double)))
        number.bits = number.as_double == 0 ? 0 : JAVA_NAN_BITS;
    uint8_t bytes[8];
    store_le(bytes, number.bits, sizeof bytes);
    return sketch_hash(bytes, sizeof bytes);
}

bool raw_values_get(const struct raw_values *raw, size_t row, size_t index, union sketch_value *value)
{
    const struct vector *vector = raw->vector;
    if (vector->type == COLUMN_STRING) {
        const struct raw_text *text = &raw->by_id[vector_list(vector, row).ids[index]];
        *value = text->value;
        return text->outcome == TEXT_ADDS_VALUE;
    }
    union number number = vector->values.numbers[row];
    if (takes_hashes(raw->aggregator))
        value->hash = hash_number(vector->type, number);
    else
        value->number = vector->type == COLUMN_LONG ? (double)number.as_long : number.as_double;
    return true;
}

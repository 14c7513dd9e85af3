#include "compactor/merge/column/dump.h"

#include "common/text.h"
#include "compactor/merge/java/numeral.h"
#include "segment/file/bytes.h"
#include "segment/file/column/document.h"
#include "segment/file/column/pair.h"

#include <inttypes.h>
#include <openssl/bn.h>
#include <openssl/evp.h>

enum {
    MAX_BIG_NUMBER_BYTES = 1024 /* printing takes the square of this */
};

void slice_put_json(struct slice text, struct buffer *out)
{
    static const char plain[] = "\"\\\b\t\n\f\r", letters[] = "\"\\btnfr";
    if (text.data == NULL) {
        buffer_add_text(out, "null");
        return;
    }
    buffer_add_char(out, '"');
    size_t done = 0;
    for (size_t at = 0, length; at < text.size; at += MAX_OF(length, 1)) {
        uint8_t byte = text.data[at];
        length = byte < 0x80 ? byte >= 0x20 && byte != '"' && byte != '\\'
                             : text_utf8_length((const char *)text.data + at, text.size - at);
        if (length > 0)
            continue;
        put_slice(out, (struct slice){text.data + done, at - done});
        done = at + 1;
        const char *known = memchr(plain, byte, sizeof plain - 1);
        if (known != NULL)
            buffer_printf(out, "\\%c", letters[known - plain]);
        else
            buffer_printf(out, "\\u%04X", byte < 0x80 ? byte : 0xFFFD);
    }
    put_slice(out, (struct slice){text.data + done, text.size - done});
    buffer_add_char(out, '"');
}

/* Where releases of Java differ on the digits, each choice reads back as the same number. */
static void put_number(enum column_type type, union number number, struct buffer *out)
{
    struct numeral_text text;
    numeral_format(type, number, &text);
    bool is_quoted = type != COLUMN_LONG && !isfinite(number.as_double);
    buffer_add(out, "\"", is_quoted);
    buffer_add(out, text.text, text.size);
    buffer_add(out, "\"", is_quoted);
}

static void put_scalar(struct scalar value, struct buffer *out)
{
    if (value.type == VALUE_LONG || value.type == VALUE_DOUBLE)
        put_number(value_type_to_column(value.type), value.number, out);
    else
        slice_put_json(value.text, out);
}

static void put_base64(struct slice bytes, struct buffer *out)
{
    buffer_add_char(out, '"');
    int size = EVP_EncodeBlock((uint8_t *)buffer_reserve(out, (bytes.size / 3 + 2) * 4), bytes.data, (int)bytes.size);
    buffer_set_size(out, out->size + (size_t)size);
    buffer_add_char(out, '"');
}

void global_put_json(const struct global_dictionary *dictionary, uint32_t id, struct buffer *out)
{
    if (!global_is_array(dictionary, id)) {
        put_scalar(global_scalar(dictionary, id), out);
        return;
    }
    struct element_list array = global_elements(dictionary, id);
    buffer_add_char(out, '[');
    for (size_t i = 0; i < array.count; i++) {
        buffer_add(out, ",", i > 0);
        put_scalar(global_scalar(dictionary, array.ids[i]), out);
    }
    buffer_add_char(out, ']');
}

/* `bytes` are big-endian, in two's complement. */
static bool put_big_number(struct buffer *bytes, int64_t scale, struct buffer *out, struct error *err)
{
    if (bytes->size > MAX_BIG_NUMBER_BYTES)
        return error_set(err, ERROR_LIMIT, "it holds a number of more than %d bytes", MAX_BIG_NUMBER_BYTES);
    uint8_t *magnitude = (uint8_t *)bytes->data;
    bool is_negative = bytes->size > 0 && magnitude[0] >= 0x80;
    for (size_t i = 0; is_negative && i < bytes->size; i++)
        magnitude[i] ^= 0xFF;
    BIGNUM *number = BN_bin2bn(magnitude, (int)bytes->size, NULL);
    char *digits = number != NULL && BN_add_word(number, is_negative) == 1 ? BN_bn2dec(number) : NULL;
    if (digits == NULL)
        abort(); /* out of memory, which memory.h makes fatal too */
    buffer_printf(out, "%s%s", is_negative ? "-" : "", digits);
    if (scale != 0)
        buffer_printf(out, "E%" PRId64, -scale);
    OPENSSL_free(digits);
    BN_free(number);
    return true;
}

static bool put_opaque(const struct smile_node *node, struct buffer *out, struct error *err)
{
    struct buffer bytes = {0};
    int32_t scale;
    bool ok = true;
    if (smile_unpack_opaque(node, &bytes, &scale))
        ok = put_big_number(&bytes, scale, out, err);
    else
        put_base64(slice_of_buffer(&bytes), out);
    buffer_free(&bytes);
    return ok;
}

static bool put_node(const struct smile_node *node, struct buffer *out, struct error *err)
{
    if (node->kind == SMILE_OPAQUE)
        return put_opaque(node, out, err);
    if (!smile_is_container(node)) {
        if (node->kind == SMILE_BOOLEAN)
            buffer_add_text(out, node->number.as_long ? "true" : "false");
        else if (node->kind == SMILE_FLOAT)
            put_number(COLUMN_FLOAT, node->number, out);
        else
            put_scalar(smile_scalar(node), out);
        return true;
    }
    buffer_add_char(out, node->kind == SMILE_OBJECT ? '{' : '[');
    SMILE_EACH(child, node)
    {
        buffer_add(out, ",", child > node + 1);
        if (node->kind == SMILE_OBJECT) {
            slice_put_json(child->key, out);
            buffer_add_char(out, ':');
        }
        if (!put_node(child, out, err))
            return false;
    }
    buffer_add_char(out, node->kind == SMILE_OBJECT ? '}' : ']');
    return true;
}

static bool put_document(const struct nested_values *nested, size_t row, struct buffer *out, struct error *err)
{
    struct slice document = nested->documents[row];
    struct buffer rebuilt = {0};
    struct smile_tree tree = {0};
    bool ok = document.size > 0 || document_rebuild(nested, row, &rebuilt, err);
    ok = ok && smile_parse(document.size > 0 ? document : slice_of_buffer(&rebuilt), &tree, err) &&
         put_node(tree.items, out, err);
    mem_free(tree.items);
    buffer_free(&rebuilt);
    return ok;
}

static void put_strings(const struct dictionary *dictionary, const struct column_values *values, size_t row,
                        struct buffer *out)
{
    size_t start = values->offsets == NULL ? row : values->offsets[row];
    size_t end = values->offsets == NULL ? row + 1 : values->offsets[row + 1];
    if (end - start <= 1) {
        slice_put_json(start == end ? (struct slice){0} : dictionary->values[values->ids[start]], out);
        return;
    }
    for (size_t i = start; i < end; i++) {
        buffer_add_char(out, i == start ? '[' : ',');
        slice_put_json(dictionary->values[values->ids[i]], out);
    }
    buffer_add_char(out, ']');
}

static void put_pair(enum complex_type type, struct pair pair, struct buffer *out)
{
    buffer_printf(out, "{\"lhs\":%" PRId64 ",\"rhs\":", pair.time_ms);
    if (pair.is_null || type == COMPLEX_PAIR_STRING)
        slice_put_json(pair.text, out);
    else if (type == COMPLEX_PAIR_LONG)
        put_number(COLUMN_LONG, pair.number, out);
    else
        put_number(type == COMPLEX_PAIR_FLOAT ? COLUMN_FLOAT : COLUMN_DOUBLE, pair.number, out);
    buffer_add_char(out, '}');
}

/* Druid prints the image of an empty sketch where none is stored. */
static struct slice printed_image(enum complex_type type, struct slice cell)
{
    static const uint8_t empty_images[][8] = {
        [COMPLEX_THETA_SKETCH] = {1, 3, 3, 0, 0, 0x1E},
        [COMPLEX_QUANTILES_SKETCH] = {1, 3, 8, 0x1E, 128},
        [COMPLEX_KLL_DOUBLES_SKETCH] = {2, 1, 15, 1, 200, 0, 8},
        [COMPLEX_KLL_FLOATS_SKETCH] = {2, 1, 15, 1, 200, 0, 8},
    };
    bool gets_header = cell.size == 0 && type < COUNT_OF(empty_images) && empty_images[type][0] != 0;
    return gets_header ? (struct slice){empty_images[type], sizeof empty_images[type]} : cell;
}

static void put_cell(enum complex_type type, struct slice cell, struct buffer *out)
{
    if (cell.data == NULL)
        buffer_add_text(out, "null");
    else if (complex_type_is_pair(type))
        put_pair(type, pair_unpack(type, cell), out);
    else
        put_base64(printed_image(type, cell), out);
}

bool column_put_json(const struct column_schema *schema, const struct dictionary *dictionary,
                     const struct column_values *values, size_t row, struct buffer *out, struct error *err)
{
    const struct nested_values *nested = values->nested;
    if (nested != NULL && nested->documents != NULL && nested->documents[row].data != NULL)
        return put_document(nested, row, out, err);
    if (nested != NULL ? nested_is_null(nested, row) : values->nulls != NULL && values->nulls[row])
        buffer_add_text(out, "null");
    else if (nested != NULL)
        global_put_json(&nested->dictionary, nested_root(nested, row), out);
    else if (schema->type == COLUMN_STRING)
        put_strings(dictionary, values, row, out);
    else if (schema->type == COLUMN_COMPLEX)
        put_cell(schema->complex_type, values->cells[row], out);
    else
        put_number(schema->type, values->numbers[row], out);
    return true;
}

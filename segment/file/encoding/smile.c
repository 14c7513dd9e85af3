#include "segment/file/encoding/smile.h"

#include "common/map.h"
#include "segment/file/bytes.h"
#include "segment/file/cursor.h"

#define MAGIC ":)\n"

enum {
    MAGIC_BYTES = 3,
    HEADER_BYTES = 4,
    FLAG_SHARED_KEYS = 0x01,
    FLAG_RAW_BINARY = 0x04,
    MAX_SHARED_KEYS = 1024,
    MAX_SHORT_BYTES = 64,
    MAX_SHORT_UTF8_KEY_BYTES = 56,
    FLOAT_GROUPS = 5, /* of 7 bits */
    DOUBLE_GROUPS = 10,
};

enum token {
    TOKEN_EMPTY = 0x20, /* as a value and as a key */
    TOKEN_NULL = 0x21,
    TOKEN_FALSE = 0x22,
    TOKEN_TRUE = 0x23,
    TOKEN_INT = 0x24,
    TOKEN_LONG = 0x25,
    TOKEN_BIG_INTEGER = 0x26,
    TOKEN_FLOAT = 0x28,
    TOKEN_DOUBLE = 0x29,
    TOKEN_BIG_DECIMAL = 0x2A,
    TOKEN_ASCII = 0x40, /* plus the size less 1 */
    TOKEN_UTF8 = 0x80,  /* plus the size less 2 */
    TOKEN_SMALL_INT = 0xC0,
    TOKEN_LONG_ASCII = 0xE0,
    TOKEN_LONG_UTF8 = 0xE4,
    TOKEN_BINARY = 0xE8,
    TOKEN_SHARED_VALUE = 0xEC, /* and the next three */
    TOKEN_START_ARRAY = 0xF8,
    TOKEN_END_ARRAY = 0xF9,
    TOKEN_START_OBJECT = 0xFA,
    TOKEN_END_OBJECT = 0xFB,
    TOKEN_END_STRING = 0xFC,
    TOKEN_RAW_BINARY = 0xFD,

    KEY_FAR_SHARED = 0x30, /* and the next three */
    KEY_LONG = 0x34,
    KEY_NEAR_SHARED = 0x40,
    KEY_ASCII = 0x80, /* plus the size less 1 */
    KEY_UTF8 = 0xC0,  /* plus the size less 2 */
};

struct smile_parser {
    struct cursor in;
    struct smile_tree *tree;
    size_t key_count;
    struct slice keys[MAX_SHARED_KEYS];
};

bool smile_has_header(struct slice document)
{
    return document.size > HEADER_BYTES && memcmp(document.data, MAGIC, MAGIC_BYTES) == 0;
}

bool smile_is_null(struct slice document)
{
    return document.size == HEADER_BYTES + 1 && smile_has_header(document) && document.data[HEADER_BYTES] == TOKEN_NULL;
}

/* Seven bits a byte, high group first. The last byte has its top bit set, and holds six. */
static bool parse_unsigned(struct cursor *in, uint64_t *value, struct error *err)
{
    *value = 0;
    for (size_t i = 0; i < DOUBLE_GROUPS; i++) {
        uint8_t byte;
        if (!cursor_u8(in, &byte, err))
            return false;
        *value = byte >= 0x80 ? *value << 6 | (byte & 0x3F) : *value << 7 | byte;
        if (byte >= 0x80)
            return true;
    }
    return cursor_fail(in, err, "an integer has no end");
}

static uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ (0 - (value & 1));
}

static bool parse_groups(struct cursor *in, size_t count, uint64_t *bits, struct error *err)
{
    struct slice groups;
    if (!cursor_take(in, count, &groups, err))
        return false;
    *bits = 0;
    for (size_t i = 0; i < count; i++)
        *bits = *bits << 7 | (groups.data[i] & 0x7F);
    return true;
}

static bool parse_long_text(struct cursor *in, struct slice *text, struct error *err)
{
    const uint8_t *start = in->base + in->offset, *end = memchr(start, TOKEN_END_STRING, cursor_left(in));
    if (end == NULL)
        return cursor_fail(in, err, "a string has no end");
    *text = (struct slice){start, (size_t)(end - start)};
    in->offset += text->size + 1;
    return true;
}

static bool parse_opaque(struct cursor *in, uint8_t token, struct slice *encoding, struct error *err)
{
    size_t start = in->offset - 1;
    uint64_t scale;
    uint64_t size;
    if ((token == TOKEN_BIG_DECIMAL && !parse_unsigned(in, &scale, err)) || !parse_unsigned(in, &size, err))
        return false;
    if (token != TOKEN_RAW_BINARY && size <= cursor_left(in))
        size += (size + 6) / 7; /* seven bits a byte */
    if (!cursor_take(in, size, encoding, err))
        return false;
    *encoding = (struct slice){in->base + start, in->offset - start};
    return true;
}

static bool parse_scalar(struct cursor *in, uint8_t token, struct smile_node *node, struct error *err)
{
    node->kind = SMILE_STRING;
    if (token >= TOKEN_ASCII && token < TOKEN_SMALL_INT)
        return cursor_take(in, (token & 0x3Fu) + (token < TOKEN_UTF8 ? 1 : 2), &node->text, err);
    if (token >= TOKEN_SMALL_INT && token < TOKEN_LONG_ASCII) {
        node->kind = SMILE_LONG;
        node->number.bits = unzigzag(token & 0x1F);
        return true;
    }
    uint64_t bits = 0;
    bool ok = true;
    switch (token) {
    case TOKEN_EMPTY:
        return cursor_take(in, 0, &node->text, err);
    case TOKEN_LONG_ASCII:
    case TOKEN_LONG_UTF8:
        return parse_long_text(in, &node->text, err);
    case TOKEN_NULL:
        node->kind = SMILE_NULL;
        return true;
    case TOKEN_FALSE:
    case TOKEN_TRUE:
        node->kind = SMILE_BOOLEAN;
        node->number.as_long = token == TOKEN_TRUE;
        return true;
    case TOKEN_INT:
    case TOKEN_LONG:
        node->kind = SMILE_LONG;
        ok = parse_unsigned(in, &bits, err);
        node->number.bits = unzigzag(bits);
        return ok;
    case TOKEN_FLOAT:
        node->kind = SMILE_FLOAT;
        ok = parse_groups(in, FLOAT_GROUPS, &bits, err);
        node->number.as_double = float_from_bits(bits);
        return ok;
    case TOKEN_DOUBLE:
        node->kind = SMILE_DOUBLE;
        return parse_groups(in, DOUBLE_GROUPS, &node->number.bits, err);
    case TOKEN_BIG_INTEGER:
    case TOKEN_BIG_DECIMAL:
    case TOKEN_BINARY:
    case TOKEN_RAW_BINARY:
        node->kind = SMILE_OPAQUE;
        return parse_opaque(in, token, &node->text, err);
    default:
        if ((token > 0 && token < TOKEN_EMPTY) || (token & ~3u) == TOKEN_SHARED_VALUE)
            return error_set(err, ERROR_UNSUPPORTED, "its Smile shares string values");
        return cursor_fail(in, err, "0x%02X starts no value", token);
    }
}

static bool parse_shared_key(struct smile_parser *parser, uint8_t token, struct slice *key, struct error *err)
{
    uint8_t low = token & 0x3F;
    if (token < KEY_NEAR_SHARED && !cursor_u8(&parser->in, &low, err))
        return false;
    size_t number = (token < KEY_NEAR_SHARED ? (token & 3u) << 8 : 0) | low;
    if (number >= parser->key_count)
        return cursor_fail(&parser->in, err, "there is no key number %zu", number);
    *key = parser->keys[number];
    return true;
}

static bool parse_key(struct smile_parser *parser, uint8_t token, struct slice *key, struct error *err)
{
    struct cursor *in = &parser->in;
    if (token == TOKEN_EMPTY)
        return cursor_take(in, 0, key, err);
    if ((token & ~3u) == KEY_FAR_SHARED || (token >= KEY_NEAR_SHARED && token < KEY_ASCII))
        return parse_shared_key(parser, token, key, err);
    if (token != KEY_LONG && (token < KEY_ASCII || token >= TOKEN_START_ARRAY))
        return cursor_fail(in, err, "0x%02X starts no key", token);
    if (token == KEY_LONG ? !parse_long_text(in, key, err)
                          : !cursor_take(in, (token & 0x3Fu) + (token < KEY_UTF8 ? 1 : 2), key, err))
        return false;
    parser->key_count %= MAX_SHARED_KEYS;
    parser->keys[parser->key_count++] = *key;
    return true;
}

static bool parse_value(struct smile_parser *parser, uint8_t token, struct slice key, size_t depth, struct error *err)
{
    struct smile_tree *tree = parser->tree;
    size_t at = tree->count;
    struct smile_node *node = at < tree->capacity ? &tree->items[tree->count++] : LIST_PUSH(tree);
    *node = (struct smile_node){.size = 1, .key = key};
    if (token != TOKEN_START_ARRAY && token != TOKEN_START_OBJECT)
        return parse_scalar(&parser->in, token, node, err);
    if (depth == NESTED_MAX_DEPTH)
        return error_set(err, ERROR_LIMIT, "it is nested more than %d deep", NESTED_MAX_DEPTH);

    bool is_object = token == TOKEN_START_OBJECT;
    node->kind = is_object ? SMILE_OBJECT : SMILE_ARRAY;
    while (cursor_u8(&parser->in, &token, err)) {
        if (token == (is_object ? TOKEN_END_OBJECT : TOKEN_END_ARRAY)) {
            tree->items[at].size = (uint32_t)(tree->count - at);
            return true;
        }
        struct slice member = {0};
        if (is_object && (!parse_key(parser, token, &member, err) || !cursor_u8(&parser->in, &token, err)))
            return false;
        if (!parse_value(parser, token, member, depth + 1, err))
            return false;
    }
    return false;
}

bool smile_parse(struct slice document, struct smile_tree *tree, struct error *err)
{
    if (!smile_has_header(document) || document.size > INT32_MAX)
        return error_set(err, ERROR_CORRUPT, "it is not Smile");
    struct smile_parser parser; /* not zeroed, for the keys take longer to clear than a document to parse */
    parser.in = (struct cursor){document.data, document.size, HEADER_BYTES + 1};
    parser.tree = tree;
    parser.key_count = 0;
    tree->count = 0;
    if (!parse_value(&parser, document.data[HEADER_BYTES], (struct slice){0}, 0, err))
        return false;
    return cursor_left(&parser.in) == 0 || cursor_fail(&parser.in, err, "more follows the document's end");
}

struct scalar smile_scalar(const struct smile_node *node)
{
    static const enum value_type types[SMILE_OBJECT + 1] = {
        [SMILE_BOOLEAN] = VALUE_LONG,  [SMILE_LONG] = VALUE_LONG,     [SMILE_FLOAT] = VALUE_DOUBLE,
        [SMILE_DOUBLE] = VALUE_DOUBLE, [SMILE_STRING] = VALUE_STRING,
    };
    return (struct scalar){types[node->kind], node->text, node->number};
}

/* Each seven bytes are spread over eight. The last of a shorter run has its few bits at the low end. */
static void unpack_groups(const uint8_t *groups, size_t size, struct buffer *out)
{
    for (size_t done = 0; done < size; done += 7) {
        size_t count = MIN_OF(size - done, 7);
        uint64_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits = bits << 7 | (*groups++ & 0x7F);
        put_be(out, bits << count | (*groups++ & ((1u << count) - 1)), count);
    }
}

bool smile_unpack_opaque(const struct smile_node *node, struct buffer *bytes, int32_t *scale)
{
    uint8_t token = node->text.data[0];
    struct cursor in = {node->text.data, node->text.size, 1};
    struct error err;
    uint64_t zigzag = 0;
    uint64_t size = 0;
    if ((token == TOKEN_BIG_DECIMAL && !parse_unsigned(&in, &zigzag, &err)) || !parse_unsigned(&in, &size, &err))
        abort(); /* it has been parsed before */
    *scale = (int32_t)unzigzag(zigzag);
    if (token == TOKEN_RAW_BINARY)
        put_slice(bytes, (struct slice){in.base + in.offset, size});
    else
        unpack_groups(in.base + in.offset, size, bytes);
    return token == TOKEN_BIG_INTEGER || token == TOKEN_BIG_DECIMAL;
}

void smile_put_header(struct buffer *out)
{
    buffer_add_text(out, MAGIC);
    put_u8(out, FLAG_SHARED_KEYS | FLAG_RAW_BINARY);
}

static void put_groups(struct buffer *out, uint64_t bits, size_t count)
{
    while (count-- > 0)
        put_u8(out, bits >> 7 * count & 0x7F);
}

static void put_long(struct buffer *out, int64_t value)
{
    uint64_t zigzag = (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
    if (zigzag < 0x20) {
        put_u8(out, TOKEN_SMALL_INT + (unsigned)zigzag);
        return;
    }
    size_t groups = 0;
    for (uint64_t rest = zigzag >> 6; rest != 0; rest >>= 7)
        groups++;
    put_u8(out, zigzag <= UINT32_MAX ? TOKEN_INT : TOKEN_LONG);
    put_groups(out, zigzag >> 6, groups);
    put_u8(out, 0x80 | (zigzag & 0x3F));
}

static bool is_ascii(struct slice text)
{
    uint8_t all = 0;
    for (size_t i = 0; i < text.size; i++)
        all |= text.data[i];
    return all < 0x80;
}

/* The tokens of strings, or of keys. */
struct text_tokens {
    unsigned ascii;
    unsigned utf8;
    size_t max_utf8_bytes;
    unsigned long_ascii;
    unsigned long_utf8;
};

static void put_text(struct buffer *out, struct slice text, const struct text_tokens *tokens)
{
    /* The byte that ends a long text is not UTF-8, but a damaged short one may hold it, and must stay short. */
    bool ascii =
        is_ascii(text) || (text.size <= MAX_SHORT_BYTES && memchr(text.data, TOKEN_END_STRING, text.size) != NULL);
    bool is_short = ascii ? text.size <= MAX_SHORT_BYTES : text.size >= 2 && text.size <= tokens->max_utf8_bytes;
    if (text.size == 0)
        put_u8(out, TOKEN_EMPTY);
    else if (is_short)
        put_u8(out, (ascii ? tokens->ascii - 1 : tokens->utf8 - 2) + (unsigned)text.size);
    else
        put_u8(out, ascii ? tokens->long_ascii : tokens->long_utf8);
    put_slice(out, text);
    if (!is_short)
        put_u8(out, TOKEN_END_STRING);
}

void smile_put_key(struct buffer *out, struct slice key)
{
    put_text(out, key, &(struct text_tokens){KEY_ASCII, KEY_UTF8, MAX_SHORT_UTF8_KEY_BYTES, KEY_LONG, KEY_LONG});
}

void smile_put_scalar(struct buffer *out, struct scalar value)
{
    if (value.type == VALUE_STRING) {
        put_text(
            out, value.text,
            &(struct text_tokens){TOKEN_ASCII, TOKEN_UTF8, MAX_SHORT_BYTES + 1, TOKEN_LONG_ASCII, TOKEN_LONG_UTF8});
    } else if (value.type == VALUE_LONG) {
        put_long(out, value.number.as_long);
    } else if (value.type == VALUE_DOUBLE) {
        put_u8(out, TOKEN_DOUBLE);
        put_groups(out, value.number.bits, DOUBLE_GROUPS);
    } else {
        put_u8(out, TOKEN_NULL);
    }
}

void smile_put_boolean(struct buffer *out, bool value)
{
    put_u8(out, value ? TOKEN_TRUE : TOKEN_FALSE);
}

void smile_put_start(struct buffer *out, enum smile_kind container)
{
    put_u8(out, container == SMILE_OBJECT ? TOKEN_START_OBJECT : TOKEN_START_ARRAY);
}

void smile_put_end(struct buffer *out, enum smile_kind container)
{
    put_u8(out, container == SMILE_OBJECT ? TOKEN_END_OBJECT : TOKEN_END_ARRAY);
}

void smile_put_global(struct buffer *out, const struct global_dictionary *dictionary, uint32_t id)
{
    if (!global_is_array(dictionary, id)) {
        smile_put_scalar(out, global_scalar(dictionary, id));
        return;
    }
    struct element_list elements = global_elements(dictionary, id);
    smile_put_start(out, SMILE_ARRAY);
    for (size_t i = 0; i < elements.count; i++)
        smile_put_scalar(out, global_scalar(dictionary, elements.ids[i]));
    smile_put_end(out, SMILE_ARRAY);
}

static int compare_members(const void *left, const void *right)
{
    const struct smile_node *a = *(const struct smile_node *const *)left, *b = *(const struct smile_node *const *)right;
    int order = slice_compare(a->key, b->key);
    return order != 0 ? order : (a > b) - (a < b);
}

static void put_sorted_children(struct buffer *out, const struct smile_node *node)
{
    const struct smile_node **children = mem_resize(NULL, node->size, sizeof(const struct smile_node *));
    size_t count = 0;
    SMILE_EACH(child, node)
    children[count++] = child;
    if (node->kind == SMILE_OBJECT)
        mem_sort(children, count, sizeof(const struct smile_node *), compare_members);
    smile_put_start(out, node->kind);
    for (size_t i = 0; i < count; i++) {
        if (node->kind == SMILE_OBJECT)
            smile_put_key(out, children[i]->key);
        smile_put_canonical(out, children[i]);
    }
    smile_put_end(out, node->kind);
    mem_free(children);
}

void smile_put_canonical(struct buffer *out, const struct smile_node *node)
{
    if (smile_is_container(node)) {
        put_sorted_children(out, node);
    } else if (node->kind == SMILE_OPAQUE) {
        put_slice(out, node->text);
    } else if (node->kind == SMILE_BOOLEAN) {
        smile_put_boolean(out, node->number.as_long != 0);
    } else if (node->kind == SMILE_FLOAT) {
        put_u8(out, TOKEN_FLOAT);
        put_groups(out, float_to_bits(node->number.as_double), FLOAT_GROUPS);
    } else {
        smile_put_scalar(out, smile_scalar(node));
    }
}

uint64_t smile_hash(const struct smile_node *node, uint64_t seed)
{
    if (node->text.data != NULL)
        return hash_bytes(node->text.data, node->text.size, seed + node->kind);
    uint64_t content = node->number.bits;
    SMILE_EACH(child, node)
    {
        if (node->kind == SMILE_OBJECT)
            content += hash_bytes(child->key.data, child->key.size, smile_hash(child, seed));
        else
            content = smile_hash(child, content + seed);
    }
    return hash_bytes(&content, sizeof content, seed + node->kind);
}

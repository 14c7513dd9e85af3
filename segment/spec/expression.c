#include "segment/spec/expression.h"

#include "common/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"

struct expression_parser {
    const char *start, *at;
    struct arena *arena;
    size_t nesting;
    const char *columns[EXPRESSION_MAX_COLUMNS];
    size_t column_count;
    struct error *err;
};

/* Of two that start alike, the longer comes first. && and || share a level, as in Druid. */
static const struct binary_operator {
    const char *text;
    int level;
} operators[] = {
    {"&&", 1}, {"||", 1}, {"<=", 2}, {">=", 2}, {"==", 2}, {"!=", 2}, {"<", 2},
    {">", 2},  {"+", 3},  {"-", 3},  {"*", 4},  {"/", 4},  {"%", 4},  {"^", 5},
};

enum {
    POWER_LEVEL = 5, /* the one operator that groups from the right */
    UNARY_LEVEL = 6,
};

static const struct expression_node *parse_level(struct expression_parser *parser, int level);

static const struct expression_node *fail(struct expression_parser *parser, const char *what)
{
    error_fill(parser->err, ERROR_UNSUPPORTED, "offset %td of the expression: %s", parser->at - parser->start, what);
    return NULL;
}

static const struct expression_node *fail_too_deep(struct expression_parser *parser)
{
    error_fill(parser->err, ERROR_LIMIT, "the expression is nested more than %d levels deep", EXPRESSION_MAX_DEPTH);
    return NULL;
}

static char peek(struct expression_parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
    return *parser->at;
}

static bool take(struct expression_parser *parser, char wanted)
{
    bool found = peek(parser) == wanted;
    parser->at += found;
    return found;
}

static const struct expression_node *new_node(struct expression_parser *parser, struct expression_node node)
{
    return arena_copy(parser->arena, &node, 1, sizeof node);
}

static const struct expression_node *new_call(struct expression_parser *parser, const char *name,
                                              const struct expression_node *const *arguments, size_t count)
{
    struct expression_node call = {EXPRESSION_CALL, .text = name, .size = strlen(name), .argument_count = count};
    for (size_t i = 0; i < count; i++) {
        if (arguments[i] == NULL)
            return NULL;
        call.depth = MAX_OF(call.depth, arguments[i]->depth + 1);
    }
    if (call.depth > EXPRESSION_MAX_DEPTH)
        return fail_too_deep(parser);
    call.arguments = arena_copy(parser->arena, arguments, count, sizeof *arguments);
    return new_node(parser, call);
}

static const struct expression_node *new_column(struct expression_parser *parser, const char *name)
{
    size_t column = 0;
    while (column < parser->column_count && strcmp(parser->columns[column], name) != 0)
        column++;
    if (column == EXPRESSION_MAX_COLUMNS) {
        error_fill(parser->err, ERROR_LIMIT, "the expression reads more than %d columns", EXPRESSION_MAX_COLUMNS);
        return NULL;
    }
    if (column == parser->column_count)
        parser->columns[parser->column_count++] = name;
    return new_node(parser,
                    (struct expression_node){EXPRESSION_COLUMN, .text = name, .size = strlen(name), .column = column});
}

static const struct expression_node *parse_number(struct expression_parser *parser)
{
    const char *start = parser->at;
    const char *whole_end = parser->at += strspn(start, DIGITS);
    if (*parser->at == '.')
        parser->at += 1 + strspn(parser->at + 1, DIGITS);
    if (*parser->at == 'e' || *parser->at == 'E') {
        const char *exponent = parser->at + 1 + (parser->at[1] == '-');
        if (isdigit((unsigned char)*exponent))
            parser->at = exponent + strspn(exponent, DIGITS);
    }
    const char *text = arena_strndup(parser->arena, start, (size_t)(parser->at - start));
    if (parser->at != whole_end)
        return new_node(parser, (struct expression_node){EXPRESSION_DOUBLE, .as_double = strtod(text, NULL)});
    struct expression_node number = {.kind = EXPRESSION_LONG};
    return text_to_int64(text, &number.as_long) ? new_node(parser, number) : fail(parser, "the number is too large");
}

/* Reads \uXXXX, which is next. */
static bool take_code_unit(struct expression_parser *parser, uint32_t *unit)
{
    char hex[5] = "";
    if (!text_starts_with(parser->at, "\\u") || strspn(parser->at + 2, DIGITS "abcdefABCDEF") < 4)
        return false;
    memcpy(hex, parser->at + 2, 4);
    *unit = (uint32_t)strtoul(hex, NULL, 16);
    parser->at += 6;
    return true;
}

static bool take_escape(struct expression_parser *parser, struct buffer *out)
{
    static const char letters[] = "'\"\\/bfnrt", meanings[] = "'\"\\/\b\f\n\r\t";
    const char *letter = parser->at[1] != '\0' ? strchr(letters, parser->at[1]) : NULL;
    if (letter != NULL) {
        buffer_add_char(out, meanings[letter - letters]);
        parser->at += 2;
        return true;
    }
    uint32_t code, low;
    if (!take_code_unit(parser, &code))
        return false;
    if (code >= 0xD800 && code <= 0xDFFF) {
        if (code >= 0xDC00 || !take_code_unit(parser, &low) || low < 0xDC00 || low > 0xDFFF)
            return false;
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    text_add_utf8(out, code);
    return true;
}

/* A string in single quotes, or a column in double ones. */
static const struct expression_node *parse_quoted(struct expression_parser *parser)
{
    struct buffer text = {0};
    char quote = *parser->at++;
    bool ok = true;
    while (ok && *parser->at != quote) {
        if (*parser->at == '\0') {
            ok = false;
        } else if (*parser->at == '\\') {
            ok = take_escape(parser, &text);
        } else if (text_starts_with(parser->at, "\xC0\x80")) {
            buffer_add_char(&text, '\0');
            parser->at += 2;
        } else {
            buffer_add_char(&text, *parser->at++);
        }
    }
    struct expression_node string = {EXPRESSION_STRING, .size = text.size};
    string.text = arena_copy(parser->arena, buffer_text(&text), text.size + 1, 1);
    buffer_free(&text);
    if (!ok || (quote == '"' && strlen(string.text) != string.size))
        return fail(parser, "the quoted text is malformed");
    parser->at++;
    return quote == '"' ? new_column(parser, string.text) : new_node(parser, string);
}

static const struct expression_node *parse_call(struct expression_parser *parser, char *name)
{
    struct {
        const struct expression_node **items;
        size_t count, capacity;
    } arguments = {0};
    for (char *letter = name; *letter != '\0'; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    bool ok = true;
    if (peek(parser) != ')') {
        do {
            const struct expression_node *argument = parse_level(parser, 0);
            *LIST_PUSH(&arguments) = argument;
            ok = argument != NULL;
        } while (ok && take(parser, ','));
    }
    const struct expression_node *call = NULL;
    if (ok)
        call =
            take(parser, ')') ? new_call(parser, name, arguments.items, arguments.count) : fail(parser, "expected )");
    mem_free(arguments.items);
    return call;
}

static const struct expression_node *parse_word(struct expression_parser *parser)
{
    const char *start = parser->at;
    while (isalnum((unsigned char)*parser->at) || *parser->at == '_' || *parser->at == '$')
        parser->at++;
    if (parser->at == start)
        return fail(parser, "expected a value, a column or a function");
    char *word = arena_strndup(parser->arena, start, (size_t)(parser->at - start));
    if (strcmp(word, "null") == 0)
        return new_node(parser, (struct expression_node){.kind = EXPRESSION_NULL});
    if (strcmp(word, "NaN") == 0 || strcmp(word, "Infinity") == 0)
        return new_node(parser,
                        (struct expression_node){EXPRESSION_DOUBLE, .as_double = *word == 'N' ? NAN : INFINITY});
    return take(parser, '(') ? parse_call(parser, word) : new_column(parser, word);
}

static const struct expression_node *parse_operand(struct expression_parser *parser)
{
    char first = peek(parser);
    if (take(parser, '-') || take(parser, '!')) {
        const struct expression_node *operand = parse_level(parser, UNARY_LEVEL);
        return new_call(parser, first == '-' ? "-" : "!", &operand, 1);
    }
    if (take(parser, '(')) {
        const struct expression_node *inner = parse_level(parser, 0);
        return inner == NULL || take(parser, ')') ? inner : fail(parser, "expected )");
    }
    if (first == '\'' || first == '"')
        return parse_quoted(parser);
    return isdigit((unsigned char)first) ? parse_number(parser) : parse_word(parser);
}

static const struct binary_operator *peek_operator(struct expression_parser *parser)
{
    peek(parser);
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (text_starts_with(parser->at, operators[i].text))
            return &operators[i];
    }
    return NULL;
}

/* An operand, and all operators of at least this level that follow it. */
static const struct expression_node *parse_level(struct expression_parser *parser, int level)
{
    if (++parser->nesting > EXPRESSION_MAX_DEPTH)
        return fail_too_deep(parser);
    const struct expression_node *left = parse_operand(parser);
    const struct binary_operator *next;
    while (left != NULL && (next = peek_operator(parser)) != NULL && next->level >= level) {
        parser->at += strlen(next->text);
        const struct expression_node *sides[] = {left, parse_level(parser, next->level + (next->level != POWER_LEVEL))};
        left = new_call(parser, next->text, sides, COUNT_OF(sides));
    }
    parser->nesting--;
    return left;
}

const struct expression *expression_parse(const char *text, struct arena *arena, struct error *err)
{
    if (strlen(text) > EXPRESSION_MAX_BYTES) {
        error_fill(err, ERROR_LIMIT, "the expression is longer than %d bytes", EXPRESSION_MAX_BYTES);
        return NULL;
    }
    struct expression_parser parser = {text, text, arena, .err = err};
    const struct expression_node *root = parse_level(&parser, 0);
    if (root != NULL && peek(&parser) != '\0')
        root = fail(&parser, "expected an operator");
    if (root == NULL)
        return NULL;
    struct expression expression = {
        root, arena_copy(arena, parser.columns, parser.column_count, sizeof *parser.columns), parser.column_count};
    return arena_copy(arena, &expression, 1, sizeof expression);
}

bool expression_is_null_for_nulls(const struct expression_node *node)
{
    static const char *const passes_null_on[] = {"lower", "upper",           "strlen",    "substring",
                                                 "cast",  "timestamp_floor", "json_value"};
    if (node->kind != EXPRESSION_CALL)
        return node->kind == EXPRESSION_COLUMN || node->kind == EXPRESSION_NULL;
    if (text_find(node->text, passes_null_on, COUNT_OF(passes_null_on)) >= 0)
        return node->argument_count > 0 && expression_is_null_for_nulls(node->arguments[0]);
    size_t nulls = 0;
    for (size_t i = 0; i < node->argument_count; i++)
        nulls += expression_is_null_for_nulls(node->arguments[i]);
    if (text_equal(node->text, "&&") || text_equal(node->text, "||") || text_equal(node->text, "nvl"))
        return nulls == node->argument_count;
    return nulls > 0 && (ispunct((unsigned char)node->text[0]) ? strchr("_$", node->text[0]) == NULL
                                                               : text_equal(node->text, "concat"));
}

#include "compactor/merge/java/numeral.h"

#include "common/text.h"

#include <ctype.h>
#include <float.h>
#include <stdio.h>

enum {
    MAX_PLAIN_LENGTH = 63,
};

static size_t skip_digits(const char **at)
{
    size_t count = strspn(*at, "0123456789");
    *at += count;
    return count;
}

/* The count of digits before the exponent in text such as -1.5e3, which every parser reads alike; else 0. */
static size_t plain_digits(const char *at)
{
    at += *at == '-';
    size_t digits = skip_digits(&at);
    if (digits > 0 && at[0] == '.' && isdigit((unsigned char)at[1])) {
        at++;
        digits += skip_digits(&at);
    }
    if (*at == 'e' || *at == 'E') {
        at += at[1] == '-' || at[1] == '+' ? 2 : 1;
        size_t exponent_digits = skip_digits(&at);
        if (exponent_digits == 0 || exponent_digits > 3)
            return 0;
    }
    return *at == '\0' ? digits : 0;
}

static bool might_be_number(struct slice text)
{
    if (memmem(text.data, text.size, "NaN", 3) != NULL || memmem(text.data, text.size, "Infinity", 8) != NULL)
        return true;
    bool has_digit = false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte < 0x80 && isalpha(byte) && !isxdigit(byte) && strchr("xXpP", byte) == NULL)
            return false;
        has_digit |= byte >= 0x80 || isdigit(byte); /* Java knows the digits of other scripts */
    }
    return has_digit;
}

struct numeral numeral_parse(struct slice text)
{
    char copy[MAX_PLAIN_LENGTH + 1] = "";
    if (text.size <= MAX_PLAIN_LENGTH && memchr(text.data, '\0', text.size) == NULL)
        memcpy(copy, text.data, text.size);
    size_t digits = plain_digits(copy);
    if (digits == 0)
        return (struct numeral){.kind = might_be_number(text) ? NUMERAL_UNSURE : NUMERAL_NONE};

    struct numeral numeral = {NUMERAL_WHOLE, 0, strtod(copy, NULL), strtof(copy, NULL)};
    if (text_to_int64(copy, &numeral.as_long))
        return numeral;
    bool underflows = !isnormal(numeral.as_double) && strpbrk(copy, "eE") != NULL;
    if (digits > DBL_DIG || underflows || fabs(numeral.as_double) > 0x1p53)
        numeral.kind = NUMERAL_ROUGH;
    else if (numeral.as_double != floor(numeral.as_double))
        numeral.kind = NUMERAL_DECIMAL;
    else
        numeral.as_long = (int64_t)numeral.as_double;
    return numeral;
}

bool numeral_to_long(struct slice text, int64_t *value)
{
    struct numeral numeral = numeral_parse(text);
    *value = numeral.as_long;
    for (size_t i = 0; i < text.size; i++) {
        if (!isdigit(text.data[i]) && text.data[i] != '-')
            return false;
    }
    return numeral.kind == NUMERAL_WHOLE;
}

static void add_text(struct numeral_text *out, const char *text, size_t size)
{
    memcpy(out->text + out->size, text, size);
    out->size += size;
    out->text[out->size] = '\0';
}

static void add_long(struct numeral_text *out, int64_t value)
{
    char digits[20];
    size_t at = sizeof digits;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do {
        digits[--at] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest != 0);
    add_text(out, "-", value < 0);
    add_text(out, digits + at, sizeof digits - at);
}

/* d.ddd x 10^exponent, without trailing zeros. */
struct decimal {
    char digits[32];
    int count;
    int exponent;
};

static struct decimal decimal_of_text(const char *scientific)
{
    struct decimal decimal = {.count = 0};
    const char *at = scientific;
    for (; *at != 'e'; at++)
        if (*at != '.')
            decimal.digits[decimal.count++] = *at;
    while (decimal.count > 1 && decimal.digits[decimal.count - 1] == '0')
        decimal.count--;
    decimal.exponent = (int)strtol(at + 1, NULL, 10);
    return decimal;
}

static int mantissa_bits(enum column_type type)
{
    return type == COLUMN_FLOAT ? FLT_MANT_DIG : DBL_MANT_DIG;
}

/* Any decimal of so many digits reads back unchanged. */
static int sure_digits(enum column_type type)
{
    return type == COLUMN_FLOAT ? FLT_DIG : DBL_DIG;
}

static struct decimal shortest_decimal(enum column_type type, double magnitude)
{
    char text[40];
    for (int digits = sure_digits(type);; digits++) {
        snprintf(text, sizeof text, "%.*e", digits - 1, magnitude);
        if ((type == COLUMN_FLOAT ? strtof(text, NULL) : strtod(text, NULL)) == magnitude)
            return decimal_of_text(text);
    }
}

/* Whether the decimal lies just halfway to a neighbouring number, and reads back only by the rule for ties. */
static bool is_halfway(enum column_type type, double magnitude, const struct decimal *decimal)
{
    char text[48];
    snprintf(text, sizeof text, "0.%.*se%d", decimal->count, decimal->digits, decimal->exponent + 1);
    int exponent;
    frexp(magnitude, &exponent);
    return fabsl(strtold(text, NULL) - magnitude) >= ldexpl(1, exponent - mantissa_bits(type) - 1);
}

/* Before release 19, Java prints more than the shortest digits for some powers of two, subnormal numbers, large whole
 * numbers and halfway cases, and may round the last of many digits the other way. */
static bool every_java_agrees(enum column_type type, double magnitude, const struct decimal *shortest)
{
    char text[40];
    snprintf(text, sizeof text, "%.24e", magnitude);
    int exact_count = decimal_of_text(text).count, exponent;
    bool is_power_of_two = frexp(magnitude, &exponent) == 0.5;
    if (exponent > 63)
        return !is_power_of_two && !is_halfway(type, magnitude, shortest) &&
               (shortest->count <= sure_digits(type) || exponent > 90);
    if (exact_count == shortest->count)
        return true;
    return !is_power_of_two && exponent <= mantissa_bits(type) && exact_count != shortest->count + 1 &&
           magnitude >= (type == COLUMN_FLOAT ? FLT_MIN : DBL_MIN);
}

static void add_decimal(struct numeral_text *out, const struct decimal *decimal)
{
    bool is_plain = decimal->exponent >= -3 && decimal->exponent < 7;
    int point = is_plain ? decimal->exponent + 1 : 1; /* digits before the point */
    for (int i = MIN_OF(point - 1, 0); i < MAX_OF(decimal->count, point + 1); i++) {
        add_text(out, ".", i == point);
        add_text(out, i >= 0 && i < decimal->count ? &decimal->digits[i] : "0", 1);
    }
    if (!is_plain) {
        add_text(out, "E", 1);
        add_long(out, decimal->exponent);
    }
}

bool numeral_format(enum column_type type, union number number, struct numeral_text *out)
{
    out->size = 0;
    if (type == COLUMN_LONG) {
        add_long(out, number.as_long);
        return true;
    }
    double magnitude = fabs(number.as_double);
    add_text(out, "-", signbit(number.as_double) && !isnan(magnitude));
    if (!isfinite(magnitude) || magnitude == 0) {
        const char *name = isnan(magnitude) ? "NaN" : magnitude == 0 ? "0.0" : "Infinity";
        add_text(out, name, strlen(name));
        return true;
    }
    struct decimal decimal = shortest_decimal(type, magnitude);
    add_decimal(out, &decimal);
    return every_java_agrees(type, magnitude, &decimal);
}

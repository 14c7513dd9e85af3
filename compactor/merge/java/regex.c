#include "compactor/merge/java/regex.h"

#include "common/text.h"

#include <ctype.h>

struct regex_translation {
    const char *start, *at, *end;
    struct buffer *out;
    bool ignores_case;
    bool dot_takes_all;
    bool needs_ascii;
};

/* Each function below is false at the first thing that it does not know, and leaves `at` there. */

static bool sees(const struct regex_translation *regex, const char *text)
{
    return (size_t)(regex->end - regex->at) >= strlen(text) && memcmp(regex->at, text, strlen(text)) == 0;
}

static bool take(struct regex_translation *regex, const char *text)
{
    bool found = sees(regex, text);
    regex->at += found ? strlen(text) : 0;
    return found;
}

/* Takes the first of the texts that comes next, which means the same to both. */
static bool copy_any(struct regex_translation *regex, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (take(regex, texts[i])) {
            buffer_add_text(regex->out, texts[i]);
            return true;
        }
    }
    return false;
}

static bool copy_class_escape(struct regex_translation *regex)
{
    static const char *const classes[] = {"\\d", "\\D", "\\s", "\\S", "\\w", "\\W"};
    return copy_any(regex, classes, COUNT_OF(classes));
}

static bool take_character(struct regex_translation *regex, uint32_t *code)
{
    size_t length = regex->at < regex->end ? text_utf8_decode(regex->at, (size_t)(regex->end - regex->at), code) : 0;
    regex->at += length;
    return length > 0;
}

static bool take_hex(struct regex_translation *regex, size_t digits, uint32_t *code)
{
    char hex[5] = "";
    if ((size_t)(regex->end - regex->at) < digits)
        return false;
    memcpy(hex, regex->at, digits);
    *code = (uint32_t)strtoul(hex, NULL, 16);
    regex->at += digits;
    return strspn(hex, "0123456789abcdefABCDEF") == digits && (*code < 0xD800 || *code > 0xDFFF);
}

/* One character, plain or escaped. */
static bool take_literal(struct regex_translation *regex, uint32_t *code)
{
    static const char letters[] = "tnrfae", meanings[] = "\t\n\r\f\a\033";
    if (take(regex, "\\x"))
        return take_hex(regex, 2, code);
    if (take(regex, "\\u"))
        return take_hex(regex, 4, code);
    if (take(regex, "\\") && regex->at < regex->end && isalnum((unsigned char)*regex->at)) {
        const char *letter = strchr(letters, *regex->at);
        if (letter == NULL)
            return false;
        *code = (uint32_t)meanings[letter - letters];
        regex->at++;
        return true;
    }
    return take_character(regex, code);
}

/* Inside a class. Java ignores the case of ASCII letters alone, where PCRE2 would take the Kelvin sign for a k. */
static void add_range(struct regex_translation *regex, uint32_t first, uint32_t last)
{
    buffer_printf(regex->out, "\\x{%x}-\\x{%x}", first, last);
    for (uint32_t code = first; regex->ignores_case && code <= MIN_OF(last, 'z'); code++) {
        if (isalpha((int)code))
            buffer_add_char(regex->out, (char)(code ^ 0x20));
    }
}

static void add_literal(struct regex_translation *regex, uint32_t code)
{
    buffer_add_char(regex->out, '[');
    add_range(regex, code, code);
    buffer_add_char(regex->out, ']');
}

/* After its opening bracket. Nested classes and && are Java's alone. */
static bool translate_class(struct regex_translation *regex)
{
    buffer_add_text(regex->out, take(regex, "^") ? "[^" : "[");
    do {
        uint32_t first, last;
        if (sees(regex, "[") || sees(regex, "]") || sees(regex, "&&"))
            return false;
        if (copy_class_escape(regex)) {
            if (sees(regex, "-") && !sees(regex, "-]"))
                return false;
            continue;
        }
        if (!take_literal(regex, &first))
            return false;
        last = first;
        if (!sees(regex, "-]") && take(regex, "-") && (sees(regex, "[") || !take_literal(regex, &last) || last < first))
            return false;
        add_range(regex, first, last);
    } while (!take(regex, "]"));
    buffer_add_char(regex->out, ']');
    return true;
}

static bool copy_digits(struct regex_translation *regex)
{
    const char *start = regex->at;
    while (regex->at < regex->end && isdigit((unsigned char)*regex->at))
        buffer_add_char(regex->out, *regex->at++);
    return regex->at > start;
}

/* Takes one if it comes next. */
static bool translate_quantifier(struct regex_translation *regex)
{
    static const char *const signs[] = {"?", "+", "*"}, *const brace = "{", *const comma = ",", *const close = "}";
    if (copy_any(regex, &brace, 1)) {
        if (!copy_digits(regex))
            return false;
        if (copy_any(regex, &comma, 1))
            copy_digits(regex);
        if (!copy_any(regex, &close, 1))
            return false;
    } else if (!copy_any(regex, signs, COUNT_OF(signs))) {
        return true;
    }
    copy_any(regex, signs, 2); /* reluctant, or possessive */
    return true;
}

static bool translate_quotation(struct regex_translation *regex)
{
    do {
        uint32_t code;
        if (sees(regex, "\\E") || !take_character(regex, &code))
            return false;
        add_literal(regex, code);
    } while (regex->at < regex->end && !take(regex, "\\E"));
    return true;
}

/* Something that a quantifier may follow. */
static bool translate_atom(struct regex_translation *regex)
{
    static const char *const close = ")";
    if (copy_any(regex, &close, 1) || copy_class_escape(regex))
        return true;
    if (take(regex, "["))
        return translate_class(regex);
    if (take(regex, "\\Q"))
        return translate_quotation(regex);
    if (take(regex, ".")) {
        buffer_add_text(regex->out, regex->dot_takes_all ? "(?s:.)" : "[^\\n\\r\\x{85}\\x{2028}\\x{2029}]");
        return true;
    }
    uint32_t code;
    if (sees(regex, "*") || sees(regex, "+") || sees(regex, "?") || sees(regex, "{") || !take_literal(regex, &code))
        return false;
    add_literal(regex, code);
    return true;
}

static bool translate_next(struct regex_translation *regex)
{
    /* Java's releases differ on which letters make a word, and look behind by UTF-16 units. */
    static const char *const in_ascii[] = {"\\b", "\\B", "(?<=", "(?<!"};
    static const char *const alike[] = {"(?:", "(?=", "(?!", "(?>", "(", "|", "^", "\\A", "\\z"};
    if (copy_any(regex, in_ascii, COUNT_OF(in_ascii)))
        return regex->needs_ascii = true;
    if (copy_any(regex, alike, COUNT_OF(alike)))
        return true;
    if (take(regex, "$") || take(regex, "\\Z")) {
        buffer_add_text(regex->out, JAVA_REGEX_END);
        return true;
    }
    return translate_atom(regex) && translate_quantifier(regex);
}

bool java_regex_translate(struct slice pattern, struct buffer *out, bool *needs_ascii, struct error *err)
{
    const char *text = (const char *)pattern.data;
    struct regex_translation regex = {text, text, text + pattern.size, .out = out};
    const char *before;
    do {
        before = regex.at;
        bool both = take(&regex, "(?is)") || take(&regex, "(?si)");
        regex.ignores_case |= both || take(&regex, "(?i)");
        regex.dot_takes_all |= both || take(&regex, "(?s)");
    } while (regex.at != before);
    while (regex.at < regex.end) {
        if (!translate_next(&regex))
            return error_set(err, ERROR_UNSUPPORTED,
                             "its pattern is not supported at offset %td, where Java may read it differently",
                             regex.at - regex.start);
    }
    *needs_ascii = regex.needs_ascii;
    return true;
}

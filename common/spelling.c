#include "common/spelling.h"
#include "common/memory.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

enum {
    MAX_LENGTH = 255
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours. Only three rows of the usual table are ever needed. */
static size_t count_slips(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][MAX_LENGTH + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = MIN_OF(above[j], row[j - 1]) + 1;
            row[j] = MIN_OF(row[j], above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                row[j] = MIN_OF(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

const char *spelling_closest(const char *text, const char *const *names, size_t count)
{
    size_t length = strlen(text);
    size_t allowed = length < 6 ? 1 : length < 14 ? 2 : 3;
    size_t fewest = allowed + 1;
    const char *closest = NULL;
    for (size_t i = 0; i < count && length <= MAX_LENGTH; i++) {
        size_t name_length = names[i] != NULL ? strlen(names[i]) : SIZE_MAX;
        if (name_length > MIN_OF(length + allowed, (size_t)MAX_LENGTH) || name_length + allowed < length)
            continue;
        size_t slips = count_slips(text, length, names[i], name_length);
        if (slips < fewest) {
            fewest = slips;
            closest = names[i];
        }
    }
    return closest;
}

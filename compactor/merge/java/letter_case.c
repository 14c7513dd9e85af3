#include "compactor/merge/java/letter_case.h"

#include "common/text.h"

struct character_range {
    uint32_t first, last;
};

static const struct {
    struct character_range upper;
    uint32_t to_lower;
} alphabets[] = {
    {{'A', 'Z'}, 0x20}, {{0xC0, 0xD6}, 0x20}, {{0xD8, 0xDE}, 0x20}, {{0x400, 0x40F}, 0x50}, {{0x410, 0x42F}, 0x20},
};

/* Neither function changes these, once the alphabets are taken out. */
static const struct character_range caseless[] = {
    {0, 0xB4},        {0xB6, 0xDE},     {0xF7, 0xF7},     {0x590, 0x109F},  {0x2000, 0x20FF},   {0x2190, 0x24B5},
    {0x24EA, 0x2BFF}, {0x2E00, 0xA63F}, {0xAC00, 0xD7FF}, {0xFE00, 0xFF20}, {0x1F000, 0x3FFFF},
};

static bool is_within(struct character_range range, uint32_t character)
{
    return character >= range.first && character <= range.last;
}

static bool change_character(uint32_t *character, bool to_upper)
{
    for (size_t i = 0; i < COUNT_OF(alphabets); i++) {
        uint32_t distance = alphabets[i].to_lower;
        uint32_t upper = is_within(alphabets[i].upper, *character) ? *character : *character - distance;
        if (is_within(alphabets[i].upper, upper)) {
            *character = to_upper ? upper : upper + distance;
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(caseless); i++)
        if (is_within(caseless[i], *character))
            return true;
    /* These three are small letters whose capitals are longer, or lie elsewhere. */
    return !to_upper && (*character == 0xB5 || *character == 0xDF || *character == 0xFF);
}

bool letter_case_change(struct slice text, bool to_upper, uint8_t *out)
{
    for (size_t at = 0, length; at < text.size; at += length) {
        uint32_t character;
        length = text_utf8_decode((const char *)text.data + at, text.size - at, &character);
        if (length == 0 || !change_character(&character, to_upper))
            return false;
        memcpy(out + at, text.data + at, length);
        /* The alphabets take one byte or two. */
        if (length == 1) {
            out[at] = (uint8_t)character;
        } else if (length == 2) {
            out[at] = (uint8_t)(0xC0 | character >> 6);
            out[at + 1] = (uint8_t)(0x80 | character % 0x40);
        }
    }
    return true;
}

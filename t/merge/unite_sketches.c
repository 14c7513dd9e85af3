/* Unites the sketches of t/system/SketchOracle.java as the merge does. Each line of the input reads
 * "TYPE_NAME PRECISION HLL_WIDTH VALUE_COUNT IMAGE...", and gets a line with the union. Images are in hex after an "x".
 */
#include "compactor/merge/sketch/sketch.h"
#include "segment/file/bytes.h"

#include <stdio.h>

static struct slice decode_in_place(char *word)
{
    size_t size = strlen(word) / 2;
    for (size_t i = 0; i < size; i++)
        word[i] = (char)strtoul((char[]){word[1 + 2 * i], word[2 + 2 * i], '\0'}, NULL, 16);
    return (struct slice){(const uint8_t *)word, size};
}

static size_t take_number(char **line)
{
    return strtoul(strsep(line, " "), NULL, 10);
}

static bool unite_line(char *line, struct buffer *united, struct error *err)
{
    struct sketch_settings settings = {.type = complex_type_parse(strsep(&line, " "))};
    settings.precision = (uint32_t)take_number(&line);
    settings.hll_width = (enum hll_width)take_number(&line);
    settings.value_count = take_number(&line);
    struct {
        struct slice *items;
        size_t count, capacity;
    } images = {0};
    bool ok = true;
    while (ok && line != NULL) {
        struct slice image = *LIST_PUSH(&images) = decode_in_place(strsep(&line, " "));
        ok = sketch_accept(&settings, image, err);
    }
    struct sketch_union *work = sketch_union_new(settings);
    if (ok && images.count == 1 && sketch_fits(&settings, images.items[0]))
        put_slice(united, images.items[0]);
    else
        ok = ok && sketch_unite(work, (struct image_list){images.items, images.count}, united, err);
    sketch_union_free(work);
    mem_free(images.items);
    return ok;
}

int main(void)
{
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0; fflush(stdout)) {
        struct error err;
        struct buffer united = {0};
        line[strcspn(line, "\n")] = '\0';
        bool ok = unite_line(line, &united, &err);
        fputs(ok ? "x" : err.message, stdout);
        for (size_t i = 0; ok && i < united.size; i++)
            printf("%02x", (unsigned char)united.data[i]);
        putchar('\n');
        buffer_free(&united);
    }
    mem_free(line);
    return 0;
}

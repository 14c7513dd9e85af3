/* Checks each input as sketches of one type, and unites those that pass. Whatever passes must give a union that passes
 * its own verification. An input is a byte for the type, one for the precision, one for the other settings, and then
 * images between separators. */
#include "compactor/merge/sketch/sketch.h"
#include "segment/file/bytes.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define SEPARATOR "\n#~#\n"

enum {
    SETTINGS_BYTES = 3,
    MAX_IMAGES = 8,
};

static struct sketch_settings read_settings(const uint8_t *data)
{
    const struct sketch_settings choices[] = {
        {COMPLEX_THETA_SKETCH, 16U << data[1] % 8, HLL_4, 0},
        {COMPLEX_HLL_SKETCH, 4U + data[1] % 11, data[2] % 3, 0},
        {COMPLEX_QUANTILES_SKETCH, 2U << data[1] % 8, HLL_4, 0},
        {COMPLEX_KLL_DOUBLES_SKETCH, 8U + data[1], HLL_4, 0},
        {COMPLEX_KLL_FLOATS_SKETCH, 8U + data[1], HLL_4, 0},
        {COMPLEX_TUPLE_SKETCH, 16U << data[1] % 8, HLL_4, 1U + data[2] % 2},
        {COMPLEX_VARIANCE, 0, HLL_4, 0},
    };
    return choices[data[0] % COUNT_OF(choices)];
}

static void unite(struct sketch_union *work, const struct sketch_settings *settings, struct image_list images)
{
    struct error err = {.message = "the union does not fit its own settings"};
    struct buffer united = {0};
    if (sketch_unite(work, images, &united, &err) ? !sketch_fits(settings, slice_of_buffer(&united))
                                                  : err.kind != ERROR_LIMIT) {
        fprintf(stderr, "%s\n", err.message);
        abort();
    }
    buffer_free(&united);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < SETTINGS_BYTES)
        return 0;
    struct sketch_settings settings = read_settings(data);
    struct sketch_union *work = sketch_union_new(settings);
    struct slice images[MAX_IMAGES];
    size_t count = 0;
    for (size_t at = SETTINGS_BYTES, length; at < size && count < MAX_IMAGES; at += length + strlen(SEPARATOR)) {
        const uint8_t *end = memmem(data + at, size - at, SEPARATOR, strlen(SEPARATOR));
        length = end != NULL ? (size_t)(end - data) - at : size - at;
        uint8_t *copy = mem_copy(data + at, length, 1); /* so that ASan sees a read past its end */
        struct error err;
        images[count] = (struct slice){copy, length};
        if (!sketch_accept(&settings, images[count], &err))
            mem_free(copy);
        else if (!sketch_fits(&settings, images[count++]))
            unite(work, &settings, (struct image_list){&images[count - 1], 1});
    }
    unite(work, &settings, (struct image_list){images, count});
    for (size_t i = 0; i < count; i++)
        mem_free((void *)images[i].data);
    sketch_union_free(work);
    return 0;
}

#include "compactor/merge/sketch/kind.h"

enum {
    SEED = 9001
};

static const struct sketch_kind *const kinds[] = {
    [COMPLEX_THETA_SKETCH] = &theta_kind,         [COMPLEX_HLL_SKETCH] = &hll_kind,
    [COMPLEX_QUANTILES_SKETCH] = &quantiles_kind, [COMPLEX_KLL_DOUBLES_SKETCH] = &kll_kind,
    [COMPLEX_KLL_FLOATS_SKETCH] = &kll_kind,      [COMPLEX_TUPLE_SKETCH] = &tuple_kind,
    [COMPLEX_VARIANCE] = &variance_kind,
};

bool complex_type_is_sketch(enum complex_type type)
{
    return type < COUNT_OF(kinds) && kinds[type] != NULL;
}

bool sketch_check(enum complex_type type, struct slice image, struct error *err)
{
    return !complex_type_is_sketch(type) || sketch_accept(&(struct sketch_settings){.type = type}, image, err);
}

bool sketch_accept(const struct sketch_settings *settings, struct slice image, struct error *err)
{
    const struct sketch_kind *kind = kinds[settings->type];
    if (image.size == 0)
        return true;
    if (image.size < SKETCH_HEADER_BYTES)
        error_fill(err, ERROR_CORRUPT, "it is shorter than a header");
    else if (kind->check(settings, image, err))
        return true;
    return error_wrap(err, "%s of %zu bytes%s", kind->name, image.size,
                      err->kind == ERROR_CORRUPT ? " is damaged" : "");
}

bool sketch_fits(const struct sketch_settings *settings, struct slice image)
{
    return kinds[settings->type]->fits(settings, image);
}

size_t sketch_count_fitting(const struct sketch_settings *settings, struct image_list images)
{
    const struct sketch_kind *kind = kinds[settings->type];
    return kind->count_fitting != NULL ? kind->count_fitting(settings, images)
                                       : images_count_fitting(settings, images, kind->check, kind->fits);
}

struct murmur128 sketch_hash(const void *bytes, size_t size)
{
    return murmur128_hash(bytes, size, SEED);
}

void sketch_put_value(const struct sketch_settings *settings, union sketch_value value, const double *numbers,
                      struct buffer *out)
{
    kinds[settings->type]->put_value(settings, value, numbers, out);
}

struct sketch_union *sketch_union_new(struct sketch_settings settings)
{
    struct sketch_union *work = mem_alloc(1, sizeof *work);
    work->settings = settings;
    work->kind = kinds[settings.type];
    return work;
}

void sketch_union_free(struct sketch_union *work)
{
    for (size_t i = 0; i < SKETCH_MAX_LEVELS; i++)
        mem_free(work->levels[i].items);
    mem_free(work->keys.items);
    mem_free(work->spare.items);
    mem_free(work);
}

bool sketch_unite(struct sketch_union *work, struct image_list images, struct buffer *out, struct error *err)
{
    size_t start = out->size;
    if (!work->kind->unite(work, images, out))
        return error_set(err, ERROR_LIMIT, "%s would have seen more than 2^60 values", work->kind->name);
    struct slice result = {(const uint8_t *)buffer_text(out) + start, out->size - start};
    return sketch_verify_union(work, images, result, err);
}

bool sketch_verify_union(struct sketch_union *work, struct image_list images, struct slice result, struct error *err)
{
    if (sketch_accept(&work->settings, result, err)) {
        if (work->kind->is_union(work, images, result))
            return true;
        error_fill(err, ERROR_FAILED, "%s is not the union of its %zu inputs", work->kind->name, images.count);
    }
    err->kind = ERROR_FAILED;
    return error_wrap(err, "verification failed");
}

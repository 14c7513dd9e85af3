#include "t/merge/sketch_model.h"

#include "common/text.h"
#include "segment/file/bytes.h"
#include "segment/file/reader.h"
#include "t/support/cases.h"

#include <openssl/evp.h>

struct sketch_model model_new(enum complex_type type)
{
    return (struct sketch_model){.type = type, .theta = INT64_MAX, .min = INFINITY, .max = -INFINITY};
}

void model_free(struct sketch_model *model)
{
    mem_free(model->items);
}

struct buffer cell_bytes(const char *base64)
{
    struct buffer bytes = {0};
    size_t length = base64 != NULL ? strlen(base64) : 0;
    uint8_t *out = (uint8_t *)buffer_reserve(&bytes, length);
    size_t size = length > 0 ? (size_t)EVP_DecodeBlock(out, (const uint8_t *)base64, (int)length) : 0;
    for (; length > 0 && base64[length - 1] == '='; length--)
        size--;
    buffer_set_size(&bytes, size);
    return bytes;
}

static double number_at(const uint8_t *at, size_t width)
{
    return width == 8 ? (union number){.bits = load_le(at, 8)}.as_double : float_from_bits(load_le(at, 4));
}

static void read_theta(struct sketch_model *model, struct slice image)
{
    if (image.data[0] == 3)
        model->theta = load_le(image.data + 16, 8);
    for (size_t at = 8 * (size_t)image.data[0]; at < image.size; at += 8)
        LIST_PUSH(model)->key = load_le(image.data + at, 8);
}

static void read_tuple(struct sketch_model *model, struct slice image)
{
    model->value_count = image.data[5];
    model->theta = load_le(image.data + 8, 8);
    ck_assert_uint_le(model->value_count, MODEL_MAX_VALUES);
    size_t count = image.size > 16 ? load_le(image.data + 16, 4) : 0;
    for (size_t i = 0; i < count; i++) {
        struct model_entry *entry = LIST_PUSH(model);
        entry->key = load_le(image.data + 24 + 8 * i, 8);
        for (size_t v = 0; v < model->value_count; v++)
            entry->values[v] = number_at(image.data + 24 + 8 * (count + i * model->value_count + v), 8);
    }
}

static unsigned register_at(struct slice image, size_t number)
{
    const uint8_t *registers = image.data + 40;
    unsigned type = image.data[7] >> 2;
    if (type != 0)
        return type == 2 ? registers[number] : (load_le(registers + number * 6 / 8, 2) >> number * 6 % 8) % 64;
    for (size_t at = 40 + ((size_t)1 << image.data[3]) / 2; at < image.size; at += 4)
        if (load_le(image.data + at, 4) % (UINT64_C(1) << image.data[3]) == number)
            return image.data[at + 3] >> 2;
    return image.data[6] + (number % 2 == 0 ? registers[number / 2] % 16U : registers[number / 2] / 16U);
}

static void read_hll(struct sketch_model *model, struct slice image)
{
    if (image.data[7] % 4 != 2) {
        for (size_t at = 4 * (size_t)image.data[0]; at < image.size; at += 4)
            LIST_PUSH(model)->key = load_le(image.data + at, 4);
        return;
    }
    model->lg_k = image.data[3];
    double count = 1 << model->lg_k, sums[2] = {0, 0};
    for (size_t number = 0; number < (size_t)1 << model->lg_k; number++) {
        unsigned value = register_at(image, number);
        sums[value >= 32] += ldexp(1, -(int)value);
        if (value > 0)
            LIST_PUSH(model)->key = (uint64_t)value << 26 | number;
    }
    ck_assert(sums[0] == number_at(image.data + 16, 8) && sums[1] == number_at(image.data + 24, 8));
    double zeros = count - (double)model->count,
           raw = 0.7213 / (1 + 1.079 / count) * count * count / (sums[0] + sums[1]);
    model->estimate = (image.data[5] & 0x10) == 0      ? number_at(image.data + 8, 8)
                      : raw < 2.5 * count && zeros > 0 ? count * log(count / zeros)
                                                       : raw;
}

static void read_samples(struct sketch_model *model, const uint8_t **at, size_t count, size_t width, size_t level)
{
    for (; count > 0; count--, *at += width)
        *LIST_PUSH(model) = (struct model_entry){UINT64_C(1) << level, {number_at(*at, width)}};
}

static void read_quantiles(struct sketch_model *model, struct slice image)
{
    uint64_t k = load_le(image.data + 4, 2);
    model->n = load_le(image.data + 8, 8);
    model->min = number_at(image.data + 16, 8);
    model->max = number_at(image.data + 24, 8);
    model->k = model->n < 2 * k ? 0 : (uint32_t)k;
    const uint8_t *at = image.data + 32;
    read_samples(model, &at, model->n % (2 * k), 8, 0);
    for (size_t level = 1; level < 64; level++)
        read_samples(model, &at, (model->n / k >> level) % 2 * k, 8, level);
}

static void read_kll(struct sketch_model *model, struct slice image)
{
    size_t width = model->type == COMPLEX_KLL_FLOATS_SKETCH ? 4 : 8;
    const uint8_t *at = image.data + 8;
    if (image.data[1] == 2) {
        model->n = 1;
        model->min = model->max = number_at(at, width);
        read_samples(model, &at, 1, width, 0);
        return;
    }
    size_t level_count = image.data[18];
    const uint8_t *starts = image.data + 20;
    model->n = load_le(at, 8);
    model->k = level_count > 1 ? (uint32_t)load_le(image.data + 16, 2) : 0;
    model->min = number_at(starts + 4 * level_count, width);
    model->max = number_at(starts + 4 * level_count + width, width);
    at = starts + 4 * level_count + 2 * width;
    for (size_t level = 0; level + 1 < level_count; level++)
        read_samples(model, &at, load_le(starts + 4 * level + 4, 4) - load_le(starts + 4 * level, 4), width, level);
    read_samples(model, &at, (size_t)(image.data + image.size - at) / width, width, level_count - 1);
}

static void read_variance(struct sketch_model *model, struct slice image)
{
    model->n = load_be(image.data, 8);
    model->sum = (union number){.bits = load_be(image.data + 8, 8)}.as_double;
    model->squares = (union number){.bits = load_be(image.data + 16, 8)}.as_double;
}

static bool has_samples(enum complex_type type)
{
    return type == COMPLEX_QUANTILES_SKETCH || type == COMPLEX_KLL_DOUBLES_SKETCH || type == COMPLEX_KLL_FLOATS_SKETCH;
}

static int compare_keys(const void *left, const void *right)
{
    const struct model_entry *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static int compare_samples(const void *left, const void *right)
{
    const struct model_entry *a = left, *b = right;
    return (a->values[0] > b->values[0]) - (a->values[0] < b->values[0]);
}

static void sort_entries(struct sketch_model *model)
{
    mem_sort(model->items, model->count, sizeof *model->items,
             has_samples(model->type) ? compare_samples : compare_keys);
}

struct sketch_model model_of_image(enum complex_type type, struct slice image)
{
    static void (*const readers[])(struct sketch_model *, struct slice) = {
        [COMPLEX_THETA_SKETCH] = read_theta,         [COMPLEX_HLL_SKETCH] = read_hll,
        [COMPLEX_QUANTILES_SKETCH] = read_quantiles, [COMPLEX_KLL_DOUBLES_SKETCH] = read_kll,
        [COMPLEX_KLL_FLOATS_SKETCH] = read_kll,      [COMPLEX_TUPLE_SKETCH] = read_tuple,
        [COMPLEX_VARIANCE] = read_variance,
    };
    struct sketch_model model = model_new(type);
    if (image.size > 8)
        readers[type](&model, image);
    sort_entries(&model);
    return model;
}

struct sketch_model model_of_cell(enum complex_type type, const char *base64)
{
    struct buffer bytes = cell_bytes(base64);
    struct sketch_model model = model_of_image(type, slice_of_buffer(&bytes));
    buffer_free(&bytes);
    return model;
}

struct sketch_model model_of_bytes(enum complex_type type, const void *bytes, size_t size, const double *numbers)
{
    struct sketch_model model = model_new(type);
    struct murmur128 hash = sketch_hash(bytes, size);
    uint64_t value = 1;
    while (value < 63 && (hash.high >> (64 - value)) == 0)
        value++;
    LIST_PUSH(&model)->key = type == COMPLEX_HLL_SKETCH ? value << 26 | hash.low % (1 << 26) : hash.low / 2;
    for (; type == COMPLEX_TUPLE_SKETCH && model.value_count < MODEL_MAX_VALUES; model.value_count++)
        model.items[0].values[model.value_count] = numbers[model.value_count];
    return model;
}

static bool takes_hashes(enum complex_type type)
{
    return !has_samples(type) && type != COMPLEX_VARIANCE;
}

struct sketch_model model_of_number(enum complex_type type, double number, const double *numbers)
{
    if (takes_hashes(type))
        return model_of_bytes(type, &(uint64_t){htole64((union number){.as_double = number}.bits)}, 8, numbers);
    struct sketch_model model = model_new(type);
    model.n = 1;
    if (type == COMPLEX_VARIANCE) {
        model.sum = number;
    } else {
        model.min = model.max = type == COMPLEX_KLL_FLOATS_SKETCH ? (float)number : number;
        *LIST_PUSH(&model) = (struct model_entry){1, {model.min}};
    }
    return model;
}

struct buffer sketch_of_range(struct sketch_settings settings, uint64_t first, uint64_t count)
{
    struct buffer bytes = {0}, united = {0};
    for (uint64_t i = 0; i < count; i++) {
        union number number = {.as_double = (double)(first + i)};
        union sketch_value value = {.number = number.as_double};
        if (takes_hashes(settings.type))
            value.hash = sketch_hash(&(uint64_t){htole64(number.bits)}, 8);
        sketch_put_value(&settings, value, (double[]){number.as_double, 1}, &bytes);
    }
    struct slice *images = mem_alloc(count, sizeof *images);
    for (size_t i = 0; i < count; i++)
        images[i] = (struct slice){slice_of_buffer(&bytes).data + i * (bytes.size / count), bytes.size / count};
    struct error err;
    struct sketch_union *work = sketch_union_new(settings);
    ck_assert_ok(sketch_unite(work, (struct image_list){images, count}, &united, &err));
    sketch_union_free(work);
    mem_free(images);
    buffer_free(&bytes);
    return united;
}

static uint32_t least_of_set(uint32_t a, uint32_t b)
{
    return a == 0 || b == 0 ? a + b : MIN_OF(a, b);
}

void model_add(struct sketch_model *model, struct sketch_model other)
{
    for (size_t i = 0; i < other.count; i++)
        *LIST_PUSH(model) = other.items[i];
    if (model->n > 0 && other.n > 0) {
        double a = (double)model->n, b = (double)other.n, gap = model->sum / a - other.sum / b;
        model->squares += gap * gap * a * b / (a + b);
    }
    model->squares += other.squares;
    model->sum += other.sum;
    model->n += other.n;
    model->theta = MIN_OF(model->theta, other.theta);
    model->value_count = MAX_OF(model->value_count, other.value_count);
    model->lg_k = least_of_set(model->lg_k, other.lg_k);
    model->k = least_of_set(model->k, other.k);
    model->min = fmin(model->min, other.min);
    model->max = fmax(model->max, other.max);
    model_free(&other);
}

static void join_equal_keys(struct sketch_model *model)
{
    size_t count = 0;
    for (size_t i = 0; i < model->count && model->items[i].key < model->theta; i++) {
        if (count == 0 || model->items[count - 1].key != model->items[i].key)
            model->items[count++] = model->items[i];
        else
            for (size_t v = 0; v < MODEL_MAX_VALUES; v++)
                model->items[count - 1].values[v] += model->items[i].values[v];
    }
    model->count = count;
}

static void settle_hll(struct sketch_model *model, uint32_t lg_k)
{
    if (model->lg_k == 0 && model->count <= (lg_k < 8 ? 7 : (size_t)3 << (lg_k - 5)))
        return;
    model->lg_k = least_of_set(model->lg_k, lg_k);
    size_t count = (size_t)1 << model->lg_k;
    uint64_t *registers = mem_alloc(count, sizeof *registers);
    for (size_t i = 0; i < model->count; i++)
        registers[model->items[i].key % count] = model->items[i].key >> 26; /* they ascend by value */
    model->count = 0;
    for (size_t number = 0; number < count; number++)
        if (registers[number] > 0)
            LIST_PUSH(model)->key = registers[number] << 26 | number;
    mem_free(registers);
    sort_entries(model);
}

void model_settle(struct sketch_model *model, uint32_t precision)
{
    sort_entries(model);
    if (has_samples(model->type)) {
        if (model->k != 0 || model->n > (model->type == COMPLEX_QUANTILES_SKETCH ? 2 * precision - 1 : precision))
            model->k = least_of_set(model->k, precision);
        return;
    }
    join_equal_keys(model);
    if (model->type == COMPLEX_HLL_SKETCH) {
        settle_hll(model, precision);
    } else if (model->count > precision) {
        model->theta = model->items[precision].key;
        model->count = precision;
    }
}

static double greatest_rank_gap(const struct sketch_model *a, const struct sketch_model *b)
{
    double gap = 0, greatest = 0;
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        double value =
            fmin(i < a->count ? a->items[i].values[0] : INFINITY, j < b->count ? b->items[j].values[0] : INFINITY);
        for (; i < a->count && a->items[i].values[0] == value; i++)
            gap += (double)a->items[i].key;
        for (; j < b->count && b->items[j].values[0] == value; j++)
            gap -= (double)b->items[j].key;
        greatest = fmax(greatest, fabs(gap));
    }
    ck_assert_msg(gap == 0, "the weights differ");
    return greatest;
}

static bool are_close(double a, double b)
{
    return a == b || fabs(a - b) <= 1e-9 * fmax(1, fabs(b));
}

static bool have_same_entries(const struct sketch_model *a, const struct sketch_model *b)
{
    bool are_same = a->count == b->count;
    for (size_t i = 0; are_same && i < a->count; i++)
        are_same = a->items[i].key == b->items[i].key && are_close(a->items[i].values[0], b->items[i].values[0]) &&
                   are_close(a->items[i].values[1], b->items[i].values[1]);
    return are_same;
}

#define assert_equal(field) ck_assert_msg(found->field == expected->field, "%s: the " #field " differs", what)

void assert_models_agree(const struct sketch_model *found, const struct sketch_model *expected, double slack,
                         const char *what)
{
    assert_equal(theta);
    assert_equal(value_count);
    assert_equal(lg_k);
    assert_equal(n);
    assert_equal(min);
    assert_equal(max);
    assert_equal(k);
    ck_assert_msg(are_close(found->sum, expected->sum) && are_close(found->squares, expected->squares),
                  "%s: the sums differ", what);
    if (expected->estimate != 0)
        ck_assert_msg(fabs(found->estimate / expected->estimate - 1) <= 3 * 1.04 / sqrt(1 << found->lg_k),
                      "%s: the estimate is %f and not %f", what, found->estimate, expected->estimate);
    if (!has_samples(found->type)) {
        ck_assert_msg(have_same_entries(found, expected), "%s: the entries differ", what);
        return;
    }
    double error = found->k == 0                             ? 0
                   : found->type == COMPLEX_QUANTILES_SKETCH ? 1.854 / pow(found->k, 0.9657)
                                                             : 2.446 / pow(found->k, 0.9433);
    ck_assert_msg(greatest_rank_gap(found, expected) <= slack * error * (double)found->n, "%s: a rank is off", what);
}

static bool is_same_but_for_sketches(const struct json *a, const struct json *b, const struct segment_info *info)
{
    for (size_t i = 0; i < info->column_count; i++) {
        const struct column_schema *column = &info->columns[i].schema;
        if (!complex_type_is_sketch(column->complex_type) &&
            !test_rows_equal(json_member(a, column->name), json_member(b, column->name)))
            return false;
    }
    return true;
}

static void take_druids_sketch(struct json *row, const struct json *druids, const struct column_schema *column)
{
    const char *ours = json_get_string(row, column->name, NULL), *theirs = json_get_string(druids, column->name, NULL);
    struct sketch_model found = model_of_cell(column->complex_type, ours);
    struct sketch_model expected = model_of_cell(column->complex_type, theirs);
    assert_models_agree(&found, &expected, 2, column->name);
    /* These have but one form. */
    if (column->complex_type == COMPLEX_THETA_SKETCH || expected.count == 0)
        ck_assert_pstr_eq(ours, theirs);
    json_set_string(row, column->name, theirs);
    model_free(&found);
    model_free(&expected);
}

void assert_sketches_agree(struct json *rows, const struct json *druids, const char *segment_folder)
{
    struct error err;
    struct segment_reader *reader = segment_reader_open(segment_folder, INT32_MAX, &err);
    ck_assert_ok(reader != NULL);
    const struct segment_info *info = segment_reader_info(reader);
    bool has_sketches = false;
    for (size_t i = 0; i < info->column_count; i++)
        has_sketches |= complex_type_is_sketch(info->columns[i].schema.complex_type);
    for (struct json *row = json_first(rows); has_sketches && row != NULL; row = json_next(row)) {
        const struct json *same = json_first(druids);
        while (same != NULL && !is_same_but_for_sketches(row, same, info))
            same = json_next(same);
        if (same == NULL)
            ck_abort_msg("Druid has no such row: %.1500s", json_print(row));
        for (size_t i = 0; i < info->column_count; i++)
            if (complex_type_is_sketch(info->columns[i].schema.complex_type))
                take_druids_sketch(row, same, &info->columns[i].schema);
    }
    segment_reader_close(reader);
}

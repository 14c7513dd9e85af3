#include "compactor/merge/partition/range_keys.h"

bool range_keys_read(struct range_keys *keys, const struct partition_rule *rule, const struct input *input,
                     struct error *err)
{
    *keys = (struct range_keys){rule, input, mem_alloc(rule->dimension_count, sizeof *keys->columns), 0};
    while (rule->kind == PARTITIONING_RANGE && keys->count < rule->dimension_count) {
        const char *name = rule->dimensions[keys->count];
        struct vector *column = &keys->columns[keys->count++];
        if (!input_read(input, name, input_all_rows(input), column, err))
            return false;
        if (!vector_convert(column, COLUMN_STRING, CONVERT_AS_DIMENSION, err))
            return input_blame(input, name, err);
    }
    return true;
}

void range_keys_free(struct range_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        vector_free(&keys->columns[i]);
        input_release(keys->input, keys->rule->dimensions[i]);
    }
    mem_free(keys->columns);
}

bool range_keys_get(const struct range_keys *keys, size_t row, struct slice *key, struct error *err)
{
    for (size_t i = 0; i < keys->count; i++) {
        struct id_list list = vector_list(&keys->columns[i], row);
        if (list.count > 1) {
            error_fill(err, ERROR_FAILED, "segment %s: cannot partition by range on the multi-value dimension \"%s\"",
                       keys->input->id, keys->rule->dimensions[i]);
            return error_hint(err, "take it out of partitionDimensions, or use hashed partitioning");
        }
        key[i] = keys->columns[i].dictionary.values[list.ids[0]];
    }
    return true;
}

int range_key_compare(const struct slice *a, const struct slice *b, size_t count)
{
    int order = 0;
    for (size_t i = 0; order == 0 && i < count; i++)
        order = slice_compare(a[i], b[i]);
    return order;
}

/* range_keys.h: the keys of range partitioning. A key is a string, or null, for each partition dimension. */
#pragma once

#include "compactor/merge/output_schema.h"

/* Those of all the rows of an input. */
struct range_keys {
    const struct partition_rule *rule;
    const struct input *input;
    struct vector *columns;
    size_t count; /* 0 unless the rule is one of ranges */
};

/* Free the keys either way. */
bool range_keys_read(struct range_keys *keys, const struct partition_rule *rule, const struct input *input,
                     struct error *err);
void range_keys_free(struct range_keys *keys);
/* Fills `key` with `count` values, which borrow from `keys`. A row with a list is ERROR_FAILED, as it fails in Druid.
 */
bool range_keys_get(const struct range_keys *keys, size_t row, struct slice *key, struct error *err);
int range_key_compare(const struct slice *a, const struct slice *b, size_t count);

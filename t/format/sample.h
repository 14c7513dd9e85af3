/* sample.h: a segment of random rows, with a column of every kind. */
#pragma once

#include "common/arena.h"
#include "segment/file/writer.h"

enum {
    SAMPLE_MAX_COLUMNS = 32,
    SAMPLE_SPEC_COUNT = 6,
};

struct sample_column {
    struct column_schema schema;
    struct dictionary dictionary;
    struct column_values values;
};

struct sample {
    struct arena arena; /* owns all the arrays */
    struct sample_column columns[SAMPLE_MAX_COLUMNS];
    size_t count;
};

void sample_make(struct sample *sample, uint64_t seed, size_t row_count);
/* Between them, the specs use every encoding. */
struct index_spec sample_spec(size_t number);
/* Returns a new folder. */
const char *sample_write(const struct sample *sample, const struct index_spec *spec);

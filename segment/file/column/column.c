#include "segment/file/column/column.h"

#include "common/text.h"
#include "segment/file/column/nested.h"

/* The first name of a type is the one to write. The others are what some aggregators call it during ingestion. */
static const struct {
    const char *name;
    enum complex_type type;
} complex_names[] = {
    {"hyperUnique", COMPLEX_HYPER_UNIQUE},
    {"thetaSketch", COMPLEX_THETA_SKETCH},
    {"HLLSketch", COMPLEX_HLL_SKETCH},
    {"quantilesDoublesSketch", COMPLEX_QUANTILES_SKETCH},
    {"KllDoublesSketch", COMPLEX_KLL_DOUBLES_SKETCH},
    {"KllFloatsSketch", COMPLEX_KLL_FLOATS_SKETCH},
    {"arrayOfDoublesSketch", COMPLEX_TUPLE_SKETCH},
    {"variance", COMPLEX_VARIANCE},
    {"fixedBucketsHistogram", COMPLEX_FIXED_HISTOGRAM},
    {"approximateHistogram", COMPLEX_APPROXIMATE_HISTOGRAM},
    {"serializablePairLongString", COMPLEX_PAIR_STRING},
    {"serializablePairLongLong", COMPLEX_PAIR_LONG},
    {"serializablePairLongFloat", COMPLEX_PAIR_FLOAT},
    {"serializablePairLongDouble", COMPLEX_PAIR_DOUBLE},
    {"preComputedHyperUnique", COMPLEX_HYPER_UNIQUE},
    {"thetaSketchBuild", COMPLEX_THETA_SKETCH},
    {"thetaSketchMerge", COMPLEX_THETA_SKETCH},
    {"HLLSketchBuild", COMPLEX_HLL_SKETCH},
    {"HLLSketchMerge", COMPLEX_HLL_SKETCH},
    {"quantilesDoublesSketchMerge", COMPLEX_QUANTILES_SKETCH},
    {"KllDoublesSketchMerge", COMPLEX_KLL_DOUBLES_SKETCH},
    {"KllFloatsSketchMerge", COMPLEX_KLL_FLOATS_SKETCH},
};

const char *column_type_name(const struct column_schema *schema)
{
    static const char *const names[] = {
        [COLUMN_STRING] = "STRING", [COLUMN_LONG] = "LONG",       [COLUMN_FLOAT] = "FLOAT",
        [COLUMN_DOUBLE] = "DOUBLE", [COLUMN_COMPLEX] = "COMPLEX",
    };
    if (schema->type == COLUMN_NESTED)
        return column_is_json(schema) ? JSON_TYPE_NAME : value_type_to_name(schema->logical_type);
    for (size_t i = 0; i < COUNT_OF(complex_names); i++) {
        if (complex_names[i].type == schema->complex_type)
            return complex_names[i].name;
    }
    return names[schema->type];
}

enum complex_type complex_type_parse(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(complex_names); i++) {
        if (text_equal(name, complex_names[i].name))
            return complex_names[i].type;
    }
    return COMPLEX_NONE;
}

void dictionary_free(struct dictionary *dictionary)
{
    mem_free(dictionary->values);
    mem_free(dictionary->storage);
    *dictionary = (struct dictionary){0};
}

void storage_pieces_free(struct storage_pieces *pieces)
{
    for (size_t i = 0; i < pieces->count; i++)
        mem_free(pieces->items[i]);
    mem_free(pieces->items);
    *pieces = (struct storage_pieces){0};
}

void column_values_free(struct column_values *values)
{
    mem_free(values->ids);
    mem_free(values->offsets);
    mem_free(values->numbers);
    mem_free(values->nulls);
    mem_free(values->cells);
    mem_free(values->storage);
    storage_pieces_free(&values->pieces);
    nested_values_free(values->nested);
    *values = (struct column_values){0};
}

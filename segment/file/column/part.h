/* part.h: what the reader and the writer share with the code of each kind of column.
 * A column's entry is a JSON descriptor, which names one "part", and then that part's bytes. Some parts keep their
 * data in further entries, named after the column. */
#pragma once

#include "segment/file/encoding/id_array.h"
#include "segment/file/encoding/number_array.h"
#include "segment/file/encoding/string_dictionary.h"
#include "segment/file/reader.h"

enum {
    COLUMN_MAX_ENTRIES = 5
};

enum cell_layout {
    CELLS_LIST,
    CELLS_COMPRESSED,
    CELLS_PAIRS,
};

/* The values of a complex column. */
struct cell_array {
    enum cell_layout layout;
    struct indexed list;
    struct blocks offsets; /* unless it is a list: a stream of 64-bit offsets into the stream `bytes` */
    struct blocks bytes;
    uint64_t base_time_ms; /* pairs store their distance from this, in `time_bytes` */
    size_t time_bytes;
};

/* A column whose headers were read. Only the members for its type are set. */
struct stored_column {
    struct column_info *info;
    size_t row_count;
    struct slice entries[COLUMN_MAX_ENTRIES];
    size_t entry_count;
    enum bitmap_type bitmap_type;

    struct string_dictionary dictionary;
    struct id_array ids;  /* auto longs and doubles have these too, and an index */
    struct indexed index; /* its count is 0 if there is none */
    struct number_array numbers;
    struct slice number_dictionary; /* of auto longs and doubles: 8 bytes for each id from 1 */
    struct cell_array cells;
    struct slice null_rows; /* a bitmap; for numbers and compressed cells */
};

/* The column has its `info`, with a name, and the row count of __time. ERROR_UNSUPPORTED is a reason that starts with
 * "it" or "its". */
bool stored_column_parse(const struct parse_context *context, struct stored_column *column, struct error *err);
/* Fills `values`, whose row count is set. The caller frees them, even after a failure. */
bool stored_column_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                        struct column_values *values, struct error *err);
bool stored_column_check_index(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                               struct error *err);

/* A part that is being parsed. */
struct part_input {
    const struct json *json;
    struct cursor in;
    struct parse_context context;
    struct stored_column *column;
};

/* Opens the entry `base` + `suffix`, and counts it as the column's. */
bool part_open_entry(struct part_input *part, struct slice base, const char *suffix, struct cursor *entry,
                     struct error *err);
/* Reads `byteOrder` and `bitmapSerdeFactory` from `json`. */
bool part_parse_settings(const struct json *json, struct stored_column *column, struct error *err);
/* Reads the bitmaps of `cardinality` ids. */
bool part_parse_index(struct part_input *part, struct cursor *in, size_t cardinality, struct error *err);
/* Sets `values->nulls` from the column's `null_rows`, if any of these rows is null. */
bool part_read_nulls(const struct stored_column *column, size_t first_row, struct column_values *values,
                     struct error *err);

struct encoded_entry {
    char *name;
    struct buffer bytes;
};

struct encoded_column {
    struct encoded_entry entries[COLUMN_MAX_ENTRIES]; /* the first is the column's own */
    size_t entry_count;
    size_t row_count;
    bool is_dimension;
    bool is_null_only;
};

/* A part that is being written. */
struct part_output {
    const struct column_schema *schema;
    const struct dictionary *dictionary;
    const struct column_values *values;
    const struct index_spec *spec;
    struct encoded_column *column;
};

/* Adds the entry that is named after the column, with `suffix`. */
struct buffer *part_add_entry(const struct part_output *part, const char *suffix);
/* An object with `byteOrder` and `bitmapSerdeFactory`, after `type` unless that is NULL. */
struct json *part_new_json(const char *type, const struct index_spec *spec);
/* Adds the column's own entry, and starts it with a descriptor around `json`, which this frees. */
struct buffer *part_begin(const struct part_output *part, const char *value_type, struct json *json);
/* Appends the size and the text of `json`, and frees it. */
void part_put_json(struct buffer *out, struct json *json);
/* Appends the size and the bitmap of the rows that are null, of a number or complex column; nothing if none is. */
void part_put_nulls(const struct part_output *part, struct buffer *out);
bool part_has_nulls(const struct part_output *part);

/* Each kind of part has a file, whose functions do as those of a stored column above. */

bool string_part_parse(struct part_input *part, struct error *err);
bool null_part_parse(struct part_input *part, struct error *err);
void string_part_write(const struct part_output *part);

bool number_part_parse(struct part_input *part, enum column_type type, bool has_nulls, struct error *err);
bool number_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                      struct column_values *values, struct error *err);
void number_part_write(const struct part_output *part);

bool auto_part_parse(struct part_input *part, struct error *err);
/* Checks the dictionary, the ids and the index of an auto long or double against all its `values`. */
bool auto_part_check_numbers(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                             struct error *err);
void auto_part_write(const struct part_output *part);

bool complex_part_parse(struct part_input *part, struct error *err);
bool complex_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                       struct column_values *values, struct error *err);
void complex_part_write(const struct part_output *part);

/* The pairs among the complex columns, after the descriptor. */
bool pair_part_parse_cells(struct part_input *part, struct error *err);
/* Turns cells as they are stored into those of pair.h. */
bool pair_part_convert(const struct stored_column *column, size_t max_bytes, struct column_values *values,
                       struct error *err);
void pair_part_write_cells(const struct part_output *part, struct buffer *out);

/* part.h: what the reader and the writer share with the code of each kind of column.
 * A column has a JSON descriptor, which names one "part", and an entry with that part's bytes. Some parts keep their
 * data in further entries, named after the column. */
#pragma once

#include "segment/file/encoding/id_array.h"
#include "segment/file/encoding/number_array.h"
#include "segment/file/encoding/string_dictionary.h"
#include "segment/file/reader.h"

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
    const struct part_kind *kind;
    struct column_info *info;
    /* Set for a projection's grouping column that the base table has too. Such a child stores no dictionaries, and its
     * ids are the parent's. */
    const struct stored_column *parent;
    size_t row_count;
    struct slice *entries; /* in the context's arena */
    size_t entry_count;
    enum bitmap_type bitmap_type;

    struct string_dictionary dictionary;
    struct id_array ids;  /* auto longs and doubles have these too, and an index */
    struct indexed index; /* its count is 0 if there is none */
    struct number_array numbers;
    struct slice number_dictionary; /* of auto longs and doubles: 8 bytes for each id from 1 */
    struct cell_array cells;
    struct slice null_rows; /* a bitmap; for numbers and compressed cells */
    struct slice spatial_index;
    struct stored_nested *nested; /* see part_nested.h */
};

/* The column has its `info`, with a name, and the row count of __time. ERROR_UNSUPPORTED is a reason that starts with
 * "it" or "its". `last` may be NULL. */
bool stored_column_parse(const struct parse_context *context, struct stored_column *column,
                         struct last_descriptor *last, struct error *err);
/* Fills `values`, whose row count is set. The caller frees them, even after a failure. */
bool stored_column_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                        struct column_values *values, struct error *err);
bool stored_column_check_index(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                               struct error *err);

/* In reader.c. `column` is one of the reader's own. */
const struct stored_column *segment_reader_stored(const struct segment_reader *reader,
                                                  const struct column_info *column);
/* Takes over an open container, also if it fails. */
struct segment_reader *segment_reader_of(struct container *opened, int64_t max_read_bytes, struct error *err);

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
    struct indexed_stream list; /* zeroed, or a list that belongs into those bytes */
    size_t list_at;
    struct buffer *pieces; /* follow those bytes; different threads made them */
    size_t piece_count;
    size_t group; /* 0 unless it is yet to be made; ascends with the entries */
};

/* Fills the entries of one group, which count from 1. Different threads may take different groups. */
struct entry_maker {
    void (*make)(void *context, size_t group, struct encoded_entry *entries);
    void (*free)(void *context);
    void *context;
    size_t group_count;
};

struct encoded_column {
    struct encoded_entry *entries; /* the first is the column's own */
    size_t entry_count;
    size_t entry_capacity;
    struct entry_maker maker; /* zeroed if all are made */
    struct json *descriptor;
    size_t row_count;
    bool is_dimension;
    bool is_null_only;
    bool is_in_projection;
};

/* A part that is being written. */
struct part_output {
    const struct column_schema *schema;
    const struct dictionary *dictionary;
    const struct column_values *values;
    const struct index_spec *spec;
    struct encoded_column *column;
    const char *entry_name;              /* the column's name, after its table's prefix */
    const struct stored_column *parent;  /* as in a stored column */
    const struct stored_column *earlier; /* whose blocks may be copied; zeroed if there is none */
};

static inline struct packing part_packing(const struct part_output *part, enum codec codec,
                                          const struct blocks *earlier)
{
    return (struct packing){codec, part->spec->compression, .earlier = earlier};
}

static inline struct packing part_id_packing(const struct part_output *part, enum codec codec, bool is_indexed)
{
    return (struct packing){codec, part->spec->compression, &part->earlier->ids.ids, is_indexed};
}

/* Adds the entry that is named after the column, with `suffix`. The result is valid until the next is added. */
struct buffer *part_add_entry(const struct part_output *part, const char *suffix);

static inline struct encoded_entry *part_last_entry(const struct part_output *part)
{
    return &part->column->entries[part->column->entry_count - 1];
}

/* Appends a list to the last entry, or leaves its place there if the column is streamed. */
void part_put_list(const struct part_output *part, const struct slice *items, size_t count, bool is_sorted);
/* The same for a dictionary, unless it is front-coded. */
void part_put_dictionary(const struct part_output *part, const struct dictionary *dictionary,
                         struct dictionary_spec spec);
/* An object with `byteOrder` and `bitmapSerdeFactory`, after `type` unless that is NULL. */
struct json *part_new_json(const char *type, const struct index_spec *spec);
/* Adds the column's own entry, with a descriptor around `json`, which this takes. */
struct buffer *part_begin(const struct part_output *part, const char *value_type, struct json *json);
/* Appends the size and the text of `json`, and frees it. */
void part_put_json(struct buffer *out, struct json *json);
/* Appends the size and the bitmap of the rows that are null, of a number or complex column; nothing if none is. */
void part_put_nulls(const struct part_output *part, struct buffer *out);
bool part_has_nulls(const struct part_output *part);

/* A kind of part: one file, and one row of the table in stored_column.c. */
struct part_kind {
    /* Whether a descriptor's part is of this kind. NULL, as are the next four, for one that only writes. */
    bool (*is_described)(const struct json *json);
    /* The keys that such a part may have, and then NULL. A column with any other is unsupported. */
    const char *const *keys;
    /* These three do as those of a stored column above. `parse` also estimates the info's `values_bytes`, and
     * `check_index` is NULL if the kind has no index. */
    bool (*parse)(struct part_input *part, struct error *err);
    bool (*read)(const struct stored_column *column, size_t first_row, size_t max_bytes, struct column_values *values,
                 struct error *err);
    bool (*check_index)(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                        struct error *err);
    /* Whether a column is written by this kind. Both are NULL for a kind that is never asked for. */
    bool (*is_wanted)(const struct column_schema *schema);
    void (*write)(const struct part_output *part);
};

extern const struct part_kind string_part, null_part, number_part, auto_part, complex_part;
extern const struct part_kind variant_part, json_part, old_json_part, nested_part;

/* Adds the column's entries, in the format that its schema asks for. */
void part_write(const struct part_output *part);

static inline bool part_has_type(const struct json *json, const char *type)
{
    return strcmp(json_get_string(json, "type", ""), type) == 0;
}

/* The pairs among the complex columns, after the descriptor. */
bool pair_part_parse_cells(struct part_input *part, struct error *err);
/* Turns cells as they are stored into those of pair.h. */
bool pair_part_convert(const struct stored_column *column, size_t max_bytes, struct column_values *values,
                       struct error *err);
void pair_part_write_cells(const struct part_output *part, struct buffer *out);

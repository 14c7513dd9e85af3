/* input.h: a segment to rewrite. Once it is open, any number of threads may read its columns. */
#pragma once

#include "compactor/merge/column/vector.h"
#include "segment/file/reader.h"
#include "segment/interval.h"

#include <stdatomic.h>

/* The heap that one row takes on its way through a batch; see weight.h. */
struct row_weight {
    double least_bytes;  /* with one column at a time */
    double paged_bytes;  /* the same with paged arrays; see pager.h */
    double easy_bytes;   /* with enough at once to keep the threads busy */
    double unique_bytes; /* with one column at a time, in blocks so small that no value of a dictionary repeats */
    double read_bytes;   /* more while a column is read, however few the rows */
};

/* The times of the first and the last row of a segment's first block; see leading.h. */
struct first_block {
    bool is_known;
    int64_t first_ms, last_ms;
};

struct input {
    const char *id;
    struct interval interval;
    const struct merge_input *source; /* NULL for a segment that the merge wrote */
    const struct interval *visible;
    size_t visible_count;
    atomic_bool *lists_changed; /* set when transforming it sorts or shortens a list; may be NULL */
    /* Unless routing has counted its rows whose time is floored: gets them as they are hashed, which each is once. */
    atomic_int_fast64_t *retimed_rows;
    bool is_spilled;  /* its columns are those of the output schema, transformed already */
    bool is_combined; /* each of its rows is a part of a group; see subtotal.h, as for the next */
    uint32_t subtotal;

    /* Known once it is fetched. */
    const char *folder;
    int64_t scratch_bytes;          /* 0 unless the folder is in the scratch folder, and the merge's to remove */
    int64_t removed_bytes;          /* what that was, while it is removed */
    struct unzipped_files unzipped; /* unless there are none, they stand for the folder; see fetch.h */
    struct segment_reader *reader;  /* NULL while it is closed */
    bool stays_open;                /* between the steps that read it */
    bool is_resident;               /* its files are so small that they count as part of `header_bytes` */
    bool keeps_pages;               /* there is memory for its files, so input_release() does nothing */
    size_t row_count;
    int64_t header_bytes; /* the memory that it takes to be open */
    int64_t column_bytes; /* and to read its heaviest column while its rows are routed */

    /* Known once it is routed. */
    uint32_t only_shard; /* to which all its rows go; else none that exists */
    struct first_block first_block;
    struct row_weight weight;
    struct row_weight partial_weight; /* if only some of its rows are read */
};

/* The rows [first, first + count) of an input. */
struct row_span {
    size_t first;
    size_t count;
};

static inline struct row_span input_all_rows(const struct input *input)
{
    return (struct row_span){0, input->row_count};
}

/* Reads a column as it is stored; a missing one reads as nulls. The caller frees the vector, also after a failure, and
 * calls input_release() when it is done with the vector's bytes. Errors name the segment. */
bool input_read_stored(const struct input *input, const char *name, struct row_span span, struct vector *vector,
                       struct error *err);
/* The same for a column of strings, as vector_read_used_strings() reads it. */
bool input_read_strings(const struct input *input, const struct column_info *column, struct row_span span,
                        const struct id_list *chosen, struct vector *vector, struct error *err);
/* As input_read_stored(), for code that knows no nested vectors. A variant of scalars reads as its widest type, as it
 * does in Druid's task. Arrays and json are ERROR_UNSUPPORTED. */
bool input_read(const struct input *input, const char *name, struct row_span span, struct vector *vector,
                struct error *err);
/* A row outside its own segment's interval is damage, and must not pass for an overshadowed one. */
bool input_check_times(const struct input *input, size_t first_row, const struct vector *times, struct error *err);
/* Takes the column's file pages out of resident memory, or leaves a small one's to the pager. Accepts a NULL name. */
void input_release(const struct input *input, const char *name);
/* Names the segment and the column in the error; always false. */
bool input_blame(const struct input *input, const char *name, struct error *err);

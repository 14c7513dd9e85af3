/* merge.h: does what Druid's `compact` task would do, from folders of segment files to verified folders.
 * A request goes in and a result comes out; document.h has their JSON. It knows no storage, database or config key, and
 * uses threads of its own. The segments depend on the request's spec and inputs, and on none of its limits. */
#pragma once

#include "common/arena.h"
#include "common/buffer.h"
#include "common/pool.h"
#include "segment/data_segment.h"
#include "segment/file/container/archive.h"
#include "segment/file/options.h"
#include "segment/spec/compaction_spec.h"

enum {
    MERGE_MAX_INPUTS = 20000 /* each is mapped, and Linux allows a process 65,530 mappings by default */
};

struct merge_limits {
    unsigned threads;     /* 0: one for each CPU, or fewer for little input */
    int64_t memory_bytes; /* resident, of a process that does nothing else */
    int64_t scratch_bytes;
    int64_t piece_rows; /* spill rather than sort more rows at once; 0 leaves that to the memory */
    bool must_spill;    /* for tests: what does not fit at once is never merged by time or by shard */
};

/* One with neither a folder nor a loadSpec is a tombstone. */
struct merge_input {
    const char *id;        /* names it in errors */
    const char *folder;    /* read where it lies */
    const char *load_spec; /* without a folder: JSON that is handed to the `fetch` hook, and not looked at */
    int64_t size_bytes;    /* of its files, as far as known */
    int64_t scratch_bytes; /* the most that fetching it takes of the scratch folder */
    struct interval interval;
    const struct interval *visible; /* rows outside these are overshadowed; ascending and disjoint */
    size_t visible_count;
};

/* Describes a bare folder by its own files, with all of its rows visible. The result lives in `arena`. */
bool merge_input_of_folder(const char *folder, struct arena *arena, struct merge_input *input, struct error *err);

struct merge_request {
    const char *datasource;
    struct interval interval; /* no time chunk may cross its edge; INTERVAL_ETERNITY will do */
    struct compaction_spec spec;
    struct file_options files;
    const struct merge_input *inputs; /* by interval, and then in their order of arrival */
    size_t input_count;
    int64_t subtotal_rows; /* for tests: the most in a subtotal of several inputs; 0 goes by their size alone */
    struct merge_limits limits;
    const char *scratch_folder; /* exists, is empty, and is the caller's to remove */
    const char *output_folder;  /* gets the folders 0, 1, ...; NULL with a `take` hook */
    bool inspect_only;          /* stop once the inputs' headers have been checked, and write nothing */
};

enum merge_stage {
    MERGE_STAGE_FETCH,
    MERGE_STAGE_DECODE, /* reads the inputs' columns, and brings each onto one dictionary */
    MERGE_STAGE_MERGE,  /* sorts, gathers and combines rows */
    MERGE_STAGE_ENCODE,
    MERGE_STAGE_WRITE,
    MERGE_STAGE_VERIFY,
    MERGE_STAGE_PUSH,
    MERGE_STAGE_COUNT,
};

const char *merge_stage_name(enum merge_stage stage);

struct merge_progress {
    enum merge_stage stage; /* the one at work */
    double fraction;        /* of the whole merge, 0 to 1 */
    struct stage_stats stages[MERGE_STAGE_COUNT];
    int64_t bytes_in;
    int64_t bytes_out;
    int64_t rows_in; /* visible rows: in the end, rows_out + rows_filtered + rows_combined */
    int64_t rows_filtered;
    int64_t rows_combined;
    int64_t rows_retimed; /* of those read: the queryGranularity changed their time */
    int64_t rows_out;
    int64_t segments_out;
    int64_t spills; /* times that rows went to the scratch folder, as they did not fit into memory */
};

/* Any function may be NULL. `fetch` and `take` are called from several threads at once. */
struct merge_hooks {
    void *context;
    /* Makes an input's files readable, and adds their folder to `folder`: one of its own, or else the target's,
     * which it creates unless they go to its memory. ERROR_LIMIT if the files would take more than it allows. */
    bool (*fetch)(void *context, const char *load_spec, struct unpack_target target, struct buffer *folder,
                  struct error *err);
    /* Takes a verified segment out of the scratch folder, and returns its loadSpec. The merge removes what is left. */
    struct json *(*take)(void *context, unsigned number, const char *folder, struct error *err);
    bool fetch_waits;    /* for a server, so more threads than CPUs are worth having */
    bool take_zips;      /* it writes a zip beside the files, which counts as scratch space */
    bool will_be_synced; /* `take` keeps the very files, and waits for them to be on the disk */
    /* Called as each step begins and now and then, from one thread at a time. */
    void (*on_progress)(void *context, const struct merge_progress *progress);
};

enum merge_resource {
    MERGE_RESOURCE_NONE,
    MERGE_RESOURCE_MEMORY,
    MERGE_RESOURCE_SCRATCH,
};

/* A column that the inputs have, and the outputs lack or hold as another type. */
struct column_change {
    char *name;
    char *from; /* Druid's names of the types */
    char *to;   /* NULL if it is dropped */
};

struct merge_result {
    /* ERROR_NONE on success. ERROR_UNSUPPORTED and ERROR_LIMIT mean "declined". After any failure, the caller removes
     * the outputs so far. */
    struct error error;
    enum merge_resource lacking; /* the limit that was too low, if one was */
    struct merge_progress totals;
    /* They lack only a version, and each chunk's partitions count from 0. One left in the output folder has a local
     * loadSpec. A chunk that ends up with no row gets a tombstone if an input is visible in it, so that the outputs
     * hide all that was read. */
    struct data_segment_list segments;
    struct {
        struct column_change *items;
        size_t count, capacity;
    } changes;
    bool changes_lists; /* multiValueHandling has sorted or shortened some list */
    bool begins_rollup; /* rows were combined although some input was not rolled up */
};

/* `hooks` may be NULL. True on success; free the result either way. */
bool merge_run(const struct merge_request *request, const struct merge_hooks *hooks, struct merge_result *result);
/* False, with the reason in the result, if the request alone shows that merge_run() would decline. It reads no file. */
bool merge_accepts(const struct merge_request *request, struct merge_result *result);
/* The same for a spec, whatever the inputs. */
bool merge_accepts_spec(const struct compaction_spec *spec, struct error *err);
void merge_result_free(struct merge_result *result);

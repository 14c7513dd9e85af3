#include "segment/wanted.h"

#include "segment/criteria.h"

/* What a wanted state points to. */
struct whole_wanted_state {
    struct wanted_state wanted; /* first, so that it leads here */
    struct criteria criteria;
    struct json *specs;
    struct json *hashed_filter;              /* as Druid writes it for a fingerprint; NULL if it is borrowed */
    const struct whole_wanted_state *lender; /* of the filter, or NULL */
    struct arena arena;
};

/* The config with the cluster's indexSpec behind its own. */
static struct json *with_cluster_index(const struct json *config, const struct json *cluster_index)
{
    struct json *result = config != NULL ? json_copy(config) : json_new_object();
    struct json *parent = result;
    static const char *const path[] = {"tuningConfig", "indexSpec"};
    for (size_t i = 0; i < COUNT_OF(path) && json_is_object(parent); i++) {
        parent = json_get(parent, path[i]) != NULL ? json_member(parent, path[i])
                                                   : json_set(parent, path[i], json_new_object());
    }
    if (json_is_object(parent))
        spec_fill(parent, cluster_index);
    return result;
}

static struct json *dynamic_partitions(int64_t rows, int64_t total_rows)
{
    struct json *spec = json_new_object();
    json_set_string(spec, "type", "dynamic");
    json_set_int64(spec, "maxRowsPerSegment", rows > 0 ? rows : SPEC_DEFAULT_ROWS);
    json_set_int64(spec, "maxTotalRows", total_rows > 0 ? total_rows : INT64_MAX);
    return spec;
}

static void drop_if_empty(struct json *specs, const char *key)
{
    if (json_count(json_get(specs, key)) == 0)
        json_remove(specs, key);
}

/* Druid's auto-compaction hands its task the list of dimensions alone, but the task obeys more. Of those keys, a task
 * of ours gets only what keeps more than the list does, so that no config loses more here than there. */
static void drop_lossy_dimension_keys(struct json *specs)
{
    struct json *spec = json_member(specs, "dimensionsSpec");
    const struct json *listed = json_get(spec, "dimensions");
    bool takes_others =
        json_get_bool(spec, "includeAllDimensions", false) || json_get_bool(spec, "useSchemaDiscovery", false);
    if (listed == NULL)
        json_remove(specs, "dimensionsSpec");
    else if (json_count(listed) == 0 || !takes_others)
        json_remove(spec, "dimensionExclusions");
}

/* Reads the config, and moves its keys to where a state has them. */
static struct json *read_specs(struct spec_reader *reader, const struct json *config)
{
    struct json *specs = spec_read(reader, &spec_config, config);
    if (specs == NULL)
        return NULL;
    struct json *tuning = json_take(specs, "tuningConfig");
    int64_t legacy_rows = json_get_int64(specs, "maxRowsPerSegment", 0);
    int64_t legacy_total_rows = json_get_int64(tuning, "maxTotalRows", 0);
    json_remove(specs, "maxRowsPerSegment");
    json_remove(tuning, "maxTotalRows");
    if (json_get(tuning, "partitionsSpec") == NULL && (legacy_rows > 0 || legacy_total_rows > 0))
        json_set(specs, "partitionsSpec", dynamic_partitions(legacy_rows, legacy_total_rows));
    spec_fill(specs, tuning);
    json_free(tuning);
    drop_lossy_dimension_keys(specs);
    return specs;
}

/* Druid's way to make a fingerprint. */
static struct digest fingerprint_of(const char *datasource, const struct json *state)
{
    char *text = json_print(state);
    struct digest digest = digest_printf("%s\xFF%s\xFF", datasource, text);
    mem_free(text);
    return digest;
}

static const struct json *filter_of(const struct json *specs)
{
    return json_get(json_get(specs, "transformSpec"), "filter");
}

/* Holds the place of a borrowed filter while the rest is read. */
static void add_stand_in_filter(struct json *config)
{
    struct json *filter = json_set(json_set(config, "transformSpec", json_new_object()), "filter", json_new_object());
    json_set_string(filter, "type", "selector");
    json_set_string(filter, "dimension", "any");
    json_set_string(filter, "value", "any");
}

static void borrow_filter(struct json *specs, const struct json *filter)
{
    json_set(json_member(specs, "transformSpec"), "filter", json_borrow(filter));
}

/* Druid takes its fingerprint of the state that the config implies. A state's defaults fill the gaps. */
static void take_druid_fingerprints(struct whole_wanted_state *storage, const char *datasource,
                                    const struct json *config)
{
    static const char *const metadata_compression[FINGERPRINTING_RELEASES] = {"none", "zstd"};
    struct error ignored;
    struct spec_reader reader = {.form = SPEC_HASHED, .err = &ignored};
    const struct json *tuning = json_get(config, "tuningConfig");
    for (size_t i = 0; i < FINGERPRINTING_RELEASES; i++) {
        struct json *state = spec_read(&reader, &spec_state, storage->specs);
        if (state == NULL)
            return;
        struct json *partitions = json_member(state, "partitionsSpec");
        if (json_is_object(partitions) && json_get(tuning, "partitionsSpec") == NULL &&
            json_get(tuning, "maxTotalRows") == NULL)
            json_set(partitions, "maxTotalRows", NULL);
        spec_fill_column_formats(state);
        spec_pin_moved_defaults(state, metadata_compression[i], 1);
        if (storage->lender != NULL)
            borrow_filter(state, storage->lender->hashed_filter);
        storage->criteria.druid_fingerprints[i] = fingerprint_of(datasource, state);
        if (storage->lender == NULL && storage->hashed_filter == NULL && filter_of(state) != NULL)
            storage->hashed_filter = json_take(json_member(state, "transformSpec"), "filter");
        json_free(state);
    }
}

/* Leaves in `normal` only what constrains a state. */
static void drop_open_parts(struct json *normal)
{
    drop_if_empty(normal, "granularitySpec");
    drop_if_empty(normal, "transformSpec");
    drop_if_empty(normal, "metricsSpec");
    spec_fill_column_formats(normal);
}

static void complete_specs(struct json *specs)
{
    drop_if_empty(specs, "granularitySpec");
    drop_if_empty(specs, "transformSpec");
    /* Up to Druid 35, its own check takes the absence of a partitionsSpec for this one. */
    if (json_get(specs, "partitionsSpec") == NULL)
        json_set(specs, "partitionsSpec", dynamic_partitions(0, 0));
}

static bool describe(struct whole_wanted_state *storage, const struct json *config, struct error *err)
{
    struct wanted_state *wanted = &storage->wanted;
    const struct compaction_spec *spec = &wanted->spec;
    if (!compaction_spec_read(storage->specs, &wanted->spec, err)) {
        err->kind = ERROR_CONFIG;
        return false;
    }
    wanted->specs = storage->specs;
    wanted->criteria = &storage->criteria;
    wanted->fingerprint = fingerprint_of("", storage->criteria.normal);
    const struct json *filter = json_get(spec->transform_spec, "filter");
    wanted->has_filter = filter != NULL;
    if (filter != NULL)
        wanted->filter =
            storage->lender != NULL ? storage->lender->wanted.filter : filter_read(filter, &storage->arena);
    wanted->normal_filter = json_get(json_get(storage->criteria.normal, "transformSpec"), "filter");
    wanted->segment_granularity = spec->has_segment_granularity ? &spec->segment_granularity : NULL;
    wanted->may_combine_rows = spec->rollup;
    wanted->partitioning = spec->partitions.kind;
    wanted->shard_count = spec->partitions.shard_count;
    wanted->rows_per_segment = partitions_spec_full_rows(&spec->partitions);
    const struct json *as_written = json_get(json_get(config, "tuningConfig"), "partitionsSpec");
    if (wanted->partitioning != PARTITIONING_DYNAMIC && json_get(as_written, "targetRowsPerSegment") != NULL)
        storage->criteria.target_rows = wanted->rows_per_segment;
    return true;
}

static bool read_config(struct whole_wanted_state *storage, const char *datasource, const struct json *config,
                        struct spec_reader *reader)
{
    storage->criteria.normal = read_specs(reader, config);
    if (storage->criteria.normal == NULL)
        return false;
    reader->form = SPEC_TASK;
    reader->unknown = &storage->wanted.unknown;
    reader->arena = &storage->arena;
    storage->specs = read_specs(reader, config);
    if (storage->specs == NULL)
        return false;
    take_druid_fingerprints(storage, datasource, config);
    drop_open_parts(storage->criteria.normal);
    complete_specs(storage->specs);
    if (storage->lender != NULL) {
        borrow_filter(storage->specs, filter_of(storage->lender->specs));
        borrow_filter(storage->criteria.normal, storage->lender->wanted.normal_filter);
    }
    return describe(storage, config, reader->err);
}

struct wanted_state *wanted_state_new(const char *datasource, const struct json *config,
                                      const struct json *cluster_index_spec, struct key_path *where, struct error *err)
{
    return wanted_state_borrowing(NULL, datasource, config, cluster_index_spec, where, err);
}

bool wanted_state_can_lend(const struct wanted_state *wanted)
{
    const struct whole_wanted_state *storage = (const struct whole_wanted_state *)wanted;
    return json_is_object(storage->hashed_filter) && json_is_object(wanted->normal_filter) &&
           json_is_object(filter_of(wanted->specs));
}

struct wanted_state *wanted_state_borrowing(const struct wanted_state *lender, const char *datasource,
                                            const struct json *config, const struct json *cluster_index_spec,
                                            struct key_path *where, struct error *err)
{
    struct whole_wanted_state *storage = mem_alloc(1, sizeof *storage);
    storage->lender = (const struct whole_wanted_state *)lender;
    struct spec_reader reader = {.form = SPEC_NORMAL, .where = {"clusterIndexSpec"}, .err = err};
    bool ok = cluster_index_spec == NULL || json_is_null(cluster_index_spec) ||
              (storage->criteria.cluster_index = spec_read(&reader, &spec_index, cluster_index_spec)) != NULL;
    if (ok) {
        struct json *whole = with_cluster_index(config, cluster_index_spec);
        if (lender != NULL)
            add_stand_in_filter(whole);
        reader.where = (struct key_path){0};
        ok = read_config(storage, datasource, whole, &reader);
        json_free(whole);
    }
    if (ok)
        return &storage->wanted;
    *where = reader.where;
    wanted_state_free(&storage->wanted);
    return NULL;
}

void wanted_state_free(struct wanted_state *wanted)
{
    struct whole_wanted_state *storage = (struct whole_wanted_state *)wanted;
    if (storage == NULL)
        return;
    json_free(storage->specs);
    json_free(storage->hashed_filter);
    json_free(storage->criteria.normal);
    json_free(storage->criteria.cluster_index);
    mem_free(wanted->unknown.items);
    arena_free(&storage->arena);
    mem_free(storage);
}

#include "compactor/merge/spill/early.h"

#include "compactor/merge/by_shard.h"
#include "compactor/merge/by_time.h"
#include "compactor/merge/piece.h"
#include "compactor/merge/schema_digest.h"

enum {
    FEWEST_WAVES = 8,    /* the first is fetched with nothing to do, and the last is spilled with nothing to fetch */
    WAVES_IN_MEMORY = 4, /* by their stored bytes */
    WAVES_IN_SCRATCH = 8,
};

/* Less than a wave takes so short to download that there is nothing to gain. */
static bool is_worth_trying(const struct merger *merger, const struct routing *routing)
{
    const struct merge_request *request = merger->request;
    double fetched_bytes = 0;
    for (size_t i = 0; i < merger->input_count; i++) {
        const struct merge_input *source = merger->inputs[i].source;
        fetched_bytes += source->scratch_bytes > 0 ? (double)source->size_bytes : 0;
    }
    bool is_large = merger->fetches_again || request->limits.piece_rows > 0 ||
                    fetched_bytes * WAVES_IN_MEMORY > (double)request->limits.memory_bytes;
    return is_large && fetched_bytes > 0 && merger->hooks.fetch != NULL && !request->inspect_only &&
           routing_knows_shards(routing, merger);
}

static size_t find_wave_end(const struct merger *merger, size_t first)
{
    const struct merge_limits *limits = &merger->request->limits;
    double left_bytes =
        (double)MIN_OF(limits->memory_bytes / WAVES_IN_MEMORY, limits->scratch_bytes / WAVES_IN_SCRATCH);
    size_t end = first, last_end = MIN_OF(first + 1 + (merger->input_count - 1) / FEWEST_WAVES, merger->input_count);
    for (; end < last_end; end++) {
        const struct merge_input *source = merger->inputs[end].source;
        left_bytes -= (double)MAX_OF(source->size_bytes, source->scratch_bytes);
        if (left_bytes < 0 && end > first)
            break;
    }
    return end;
}

/* By the first wave. */
static bool will_spill(struct merger *merger, const struct routing *routing, struct error *err)
{
    bool may_go_by_time;
    return merger->fetches_again || (!piece_holds_all(merger, routing) && !by_shard_is_likely(merger, routing) &&
                                     by_time_is_likely(merger, routing, &may_go_by_time, err) && !may_go_by_time);
}

/* The last subtotal so far may have further inputs. */
static size_t find_spilled_end(const struct merger *merger)
{
    size_t end = merger->fetched_count;
    while (merger->schema.rollup && end > 0 && end < merger->input_count &&
           merger->inputs[end - 1].subtotal == merger->inputs[merger->fetched_count - 1].subtotal)
        end--;
    return end;
}

struct early_spill {
    struct runs *runs;
    struct merger *merger;
    struct routing *routing;
    size_t header_count; /* that the schema was made from */
    struct digest rules;
};

/* Whether the runs so far still hold. */
static bool follow_headers(struct early_spill *spill, struct error *err)
{
    struct merger *merger = spill->merger;
    if (merger->header_count == spill->header_count)
        return true;
    if (!merger_complete_schema(merger, err))
        return false;
    struct digest rules = digest_of_row_rules(&merger->schema);
    bool is_same = spill->header_count == 0 || text_equal(rules.hex, spill->rules.hex);
    spill->header_count = merger->header_count;
    spill->rules = rules;
    return is_same;
}

/* False, with or without an error, to give up. */
static bool spill_wave(struct early_spill *spill, struct error *err)
{
    struct merger *merger = spill->merger;
    bool is_first = spill->header_count == 0;
    if (!follow_headers(spill, err) || !routing_add_inputs(spill->routing, merger, err) ||
        (is_first && !will_spill(merger, spill->routing, err)))
        return false;
    subtotals_number(merger, spill->routing);
    return runs_write(spill->runs, merger, spill->routing, find_spilled_end(merger), err);
}

static bool discard_runs(const struct early_spill *spill, struct error *err)
{
    struct merger *merger = spill->merger;
    merger->result->lacking = MERGE_RESOURCE_NONE;
    merger->progress.rows_combined = 0;
    merger->progress.fraction = SHARE_OF_FETCH * (double)merger->fetched_count / (double)merger->input_count;
    merger->lists_changed = false;
    routing_forget_inputs(spill->routing, merger);
    bool ok = runs_discard(merger, spill->runs, err);
    for (size_t i = 0; ok && i < merger->fetched_count; i++)
        ok = fetch_leave_input(merger, &merger->inputs[i], err);
    return ok;
}

bool early_runs_write(struct runs *runs, struct fetcher *fetcher, struct merger *merger, struct routing *routing,
                      struct error *err)
{
    if (!is_worth_trying(merger, routing))
        return true;
    struct early_spill spill = {.runs = runs, .merger = merger, .routing = routing};
    struct error ignored; /* it will come up again if it is not the guess that is to blame */
    bool holds = true;
    merger->spills_early = true;
    for (size_t end = find_wave_end(merger, 0); holds && merger->fetched_count < merger->input_count;) {
        if (!fetch_inputs(fetcher, end, err))
            return false;
        end = find_wave_end(merger, end);
        holds = fetch_ahead(fetcher, end, &ignored) && spill_wave(&spill, &ignored);
    }
    merger->spills_early = false;
    return holds || discard_runs(&spill, err);
}

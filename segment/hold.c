#include "segment/hold.h"

#include "common/memory.h"
#include "common/text.h"

#include <stdio.h>

const char *const hold_codes[HOLD_COUNT] = {
    [HOLD_MISSING_FILTER_COLUMN] = "missing_filter_column",
    [HOLD_MISSING_PARTITION_KEY] = "missing_partition_key",
    [HOLD_CLUSTERED] = "clustered_segments",
    [HOLD_MIXED_GRANULARITIES] = "timestamps_would_move",
    [HOLD_CONFLICTING_TYPES] = "conflicting_types",
    [HOLD_METRIC_WITHOUT_AGGREGATOR] = "metric_without_aggregator",
    [HOLD_OTHER_STORAGE] = "other_storage",
    [HOLD_WEAKER_ENCRYPTION] = "weaker_encryption",
    [HOLD_UNZIPPED] = "unzipped_unsupported",
    [HOLD_DRUID_WOULD_FAIL] = "druid_would_fail",
    [HOLD_RELEASE_TOO_OLD] = "release_too_old",
    [HOLD_UNDONE] = "undone",
    [HOLD_DRUID_WOULD_DAMAGE] = "druid_would_damage",
    [HOLD_PROJECTION_UNFIT] = "projection_does_not_fit",
    [HOLD_WORKER_NOT_READY] = "worker_not_ready",
    [HOLD_TOO_MANY_DROPPED] = "would_drop_too_many",
    [HOLD_DROPPED_TOO_MANY] = "dropped_too_many",
};

const struct hold_traits hold_traits[HOLD_COUNT] = {
    [HOLD_MISSING_FILTER_COLUMN] = {"tamp.allowMissingFilterColumns", .scope = HOLD_THESE_INPUTS},
    [HOLD_MISSING_PARTITION_KEY] = {"tamp.allowMissingPartitionKeys", .scope = HOLD_THESE_INPUTS},
    [HOLD_CLUSTERED] = {NULL, .scope = HOLD_THESE_INPUTS},
    [HOLD_MIXED_GRANULARITIES] = {"granularitySpec.queryGranularity", .scope = HOLD_THESE_INPUTS},
    [HOLD_CONFLICTING_TYPES] = {"dimensionsSpec.dimensions", .scope = HOLD_THESE_INPUTS},
    [HOLD_METRIC_WITHOUT_AGGREGATOR] = {"metricsSpec", .scope = HOLD_THESE_INPUTS},
    [HOLD_OTHER_STORAGE] = {"deepStorage.allowOtherLocation", .scope = HOLD_THE_STORAGE},
    [HOLD_WEAKER_ENCRYPTION] = {"deepStorage.allowWeakerEncryption", .scope = HOLD_THE_STORAGE},
    [HOLD_UNZIPPED] = {"deepStorage.allowUnzipped", .scope = HOLD_THE_STORAGE},
    [HOLD_DRUID_WOULD_FAIL] = {"tamp.runner", .scope = HOLD_THE_INTERVAL},
    [HOLD_RELEASE_TOO_OLD] = {NULL, .scope = HOLD_THE_INTERVAL},
    [HOLD_UNDONE] = {NULL, .scope = HOLD_THE_INTERVAL, .is_asked_for = true},
    [HOLD_PROJECTION_UNFIT] = {"projections", .scope = HOLD_THESE_INPUTS},
    [HOLD_DRUID_WOULD_DAMAGE] = {NULL, .scope = HOLD_THESE_INPUTS},
    [HOLD_WORKER_NOT_READY] = {"tamp.runner", .scope = HOLD_THE_RUNNER},
    [HOLD_TOO_MANY_DROPPED] = {"tamp.maxDroppedPercent", .scope = HOLD_THESE_INPUTS},
    [HOLD_DROPPED_TOO_MANY] = {"tamp.maxDroppedPercent", .scope = HOLD_THE_DATASOURCE},
};

void hold_mark_error(struct error *err, enum hold hold)
{
    snprintf(err->code, sizeof err->code, "%s", hold_codes[hold]);
}

enum hold hold_of_error(const struct error *err)
{
    int found = err->kind == ERROR_HELD ? text_find(err->code, hold_codes, HOLD_COUNT) : -1;
    return found < 0 ? HOLD_NONE : (enum hold)found;
}

/* aggregator.h: which aggregators the merge can run, and the columns that they write. */
#pragma once

#include "compactor/merge/input.h"
#include "segment/spec/aggregator.h"

/* ERROR_UNSUPPORTED, with the metric's name, for a type or setting that the merge can't run. */
bool aggregator_check(const struct aggregator *aggregator, struct error *err);
/* aggregator_read() and then the check; every failure is ERROR_UNSUPPORTED. Free the aggregator either way. */
bool aggregator_accept(const struct json *json, struct aggregator *aggregator, struct error *err);
/* For an aggregator of a metricsSpec: checks it against the aggregators that wrote the metrics which it will read from
 * these open inputs. `keeps_metrics` is preserveExistingMetrics. */
bool aggregator_check_inputs(struct aggregator *aggregator, bool keeps_metrics, const struct input *const *inputs,
                             size_t input_count, struct error *err);
/* The column that an aggregator writes, once it has passed the check. Borrows the name. */
struct column_schema aggregator_column(const struct aggregator *aggregator);

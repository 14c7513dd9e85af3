/* metrics.h: the Prometheus metrics, and their documentation, from one table. */
#pragma once

#include "coordinator/daemon/api/counters.h"
#include "coordinator/view/health.h"

/* The text format, version 0.0.4. Without a plan, only the daemon's own metrics have samples. */
void metrics_write(struct buffer *out, const struct plan *plan, const struct health *health,
                   const struct counters *counters, int64_t now_ms);
/* The whole of docs/metrics.md. */
void metrics_write_manual(struct buffer *out);

/* lateness.h: how late a datasource's rows arrive, as far as the times tell at which its segments were created. Pure.
 */
#pragma once

#include "segment/timeline.h"

struct lateness {
    int64_t segments;      /* that were ingested into chunks which began to fill while they were current; may be 0 */
    int64_t late_segments; /* of those, the ones that came later than `usual` */
    int64_t latest_ms;     /* after the end of its chunk */
    /* Round periods after a chunk's end, such as "PT6H": one within which 95% of them came, and one of at least a day
     * within which all did. */
    const char *usual, *utmost;
};

/* History that was loaded afterwards, and what compaction wrote, says nothing of that and is left out. */
struct lateness lateness_measure(const struct timeline *timeline);

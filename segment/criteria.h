/* criteria.h: the inside of a wanted state, shared by wanted.c, which builds it, and difference.c, which judges by it.
 */
#pragma once

#include "common/json.h"
#include "common/text.h"

enum {
    FINGERPRINTING_RELEASES = 2 /* 37 and 38, whose defaults differ */
};

struct criteria {
    struct json *normal;        /* shaped like a state in normal form, without what the config leaves open */
    struct json *cluster_index; /* in normal form; NULL if there is none */
    int64_t target_rows;        /* the config's targetRowsPerSegment, so that differences can speak of it; else 0 */
    struct digest druid_fingerprints[FINGERPRINTING_RELEASES]; /* in lower case */
};

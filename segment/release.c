#include "segment/release.h"

#include <stdlib.h>

enum {
    HIGHEST_PLAUSIBLE_RELEASE = 999
};

static const int first_releases[DRUID_FEATURE_COUNT] = {
    [DRUID_MSQ_COMPACTION] = 31,  [DRUID_SEGMENT_SCHEMAS] = 31,      [DRUID_COMPLEX_METRIC_COMPRESSION] = 31,
    [DRUID_ANY_SORT_ORDER] = 31,  [DRUID_THREE_VALUED_FILTERS] = 32, [DRUID_PROJECTIONS] = 33,
    [DRUID_UNZIPPED_S3] = 35,     [DRUID_FORMAT_V10] = 36,           [DRUID_MINOR_TASKS] = 37,
    [DRUID_MARK_TO_UPGRADE] = 37, [DRUID_INDEXING_STATES] = 37,      [DRUID_MSQ_RECORDS_FILTER] = 37,
    [DRUID_ZSTD_METADATA] = 38,   [DRUID_CLUSTERED_SEGMENTS] = 38,   [DRUID_PROJECTION_FILTERS] = 35,
};

int release_of_version(const char *version)
{
    char *end;
    long release = strtol(version, &end, 10);
    return *end == '.' && release > 0 && release <= HIGHEST_PLAUSIBLE_RELEASE ? (int)release : 0;
}

int release_first_with(enum druid_feature feature)
{
    return first_releases[feature];
}

bool release_has(int release, enum druid_feature feature)
{
    return release >= first_releases[feature];
}

bool release_lacks(int release, enum druid_feature feature)
{
    return release != 0 && release < first_releases[feature];
}

bool release_is_tested(int release)
{
    return release == 33 || release == 37;
}

/* release.h: what each release of Druid can do. A release is its first number, such as 37, or 0 if that can't be told.
 * No other file compares release numbers. */
#pragma once

#include <stdbool.h>

enum druid_feature {
    DRUID_MSQ_COMPACTION,             /* a `compact` task obeys `compactionRunner` */
    DRUID_SEGMENT_SCHEMAS,            /* a commit may carry a `segmentSchemaMapping` */
    DRUID_COMPLEX_METRIC_COMPRESSION, /* indexSpec.complexMetricCompression */
    DRUID_ANY_SORT_ORDER,             /* segments that are not sorted by time first */
    DRUID_THREE_VALUED_FILTERS,       /* always; before, a property could make filters two-valued */
    DRUID_PROJECTIONS,                /* a `compact` task obeys `projections` */
    DRUID_UNZIPPED_S3,                /* a Historical loads a segment that lies in S3 as plain files */
    DRUID_PROJECTION_FILTERS,         /* before, a Historical would take a filtered projection for a whole one */
    DRUID_FORMAT_V10,
    DRUID_MINOR_TASKS,        /* the `minor` inputSpec */
    DRUID_MARK_TO_UPGRADE,    /* the task action markSegmentsToUpgrade */
    DRUID_INDEXING_STATES,    /* the table of that name, and fingerprints */
    DRUID_MSQ_RECORDS_FILTER, /* an MSQ task puts its transformSpec into the compaction state */
    DRUID_ZSTD_METADATA,      /* indexSpec.metadataCompression defaults to zstd */
    DRUID_CLUSTERED_SEGMENTS, /* `baseTable` and `clusterGroups` */
    DRUID_FEATURE_COUNT,
};

/* "37.0.0" gives 37. A vendor's own numbering, such as 2025.01.1, names no release. */
int release_of_version(const char *version);

/* The first release that has the feature. */
int release_first_with(enum druid_feature feature);
/* Both are false for an unknown release, so ask the one whose "yes" must be certain. */
bool release_has(int release, enum druid_feature feature);
bool release_lacks(int release, enum druid_feature feature);

/* Whether tamp's publishing protocol has been run on this release. */
bool release_is_tested(int release);

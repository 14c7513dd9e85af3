/* data_segment.h: a segment's whole descriptor, Druid's DataSegment, for the few segments that one task touches.
 * Planning holds millions, and has the smaller `struct segment` alone.
 *
 * A descriptor is a plain value whose strings lie in somebody's arena: copy it, change fields, and print it. What has
 * no field here passes through unchanged. To describe a new segment, start from a zeroed one. */
#pragma once

#include "common/arena.h"
#include "common/json.h"
#include "segment/segment.h"

struct segment_names {
    const char *const *items;
    size_t count;
};

struct data_segment {
    /* First, so that descriptors sort by segment_compare(). Its `version` is "" until the segment is published. */
    struct segment segment;
    const char *datasource;
    struct segment_names dimensions, metrics, projections;
    int32_t binary_version; /* 9 or 10; 0 for a tombstone, or if the payload names none */

    /* JSON text that belongs to other modules. Each may be NULL. */
    const char *load_spec;  /* from data_segment_load_spec(): segments that share a file have equal text */
    const char *shard_spec; /* its type, partition and core count yield to those of `segment` */
    const char *state;      /* lastCompactionState */
    const char *other_keys; /* an object of the payload's members that have no field here */
    /* The columns and aggregators, as Druid's SchemaPayload. Druid keeps it beside the payload, so it is printed only
     * by data_segment_list_to_json(). */
    const char *schema;
};

/* Reads a payload as Druid does. One that lacks `version` is unpublished. Strings are copied into `arena`. Fails with
 * ERROR_CORRUPT or ERROR_LIMIT. */
bool data_segment_read(const struct json *payload, struct arena *arena, struct data_segment *segment,
                       struct error *err);
/* The payload, which the caller owns. It has `version` and `identifier` only once the segment is published. */
struct json *data_segment_to_json(const struct data_segment *segment);

/* A loadSpec as the text for the field of that name. Druid holds it as a map, so the keys are put in order. */
const char *data_segment_load_spec(const struct json *load_spec, struct arena *arena);
/* Druid's id for the segment, in `arena`. */
const char *data_segment_id(const struct data_segment *segment, struct arena *arena);
/* Gives it a plain `numbered` shard, which promises nothing about its rows. */
void data_segment_renumber(struct data_segment *segment, int32_t partition, int32_t core_count);

static inline bool data_segment_is_tombstone(const struct data_segment *segment)
{
    return segment->segment.shard_type == SHARD_TOMBSTONE;
}

/* Starts zeroed; add with LIST_PUSH(). Its items' strings lie in `arena`, or are borrowed. */
struct data_segment_list {
    struct data_segment *items;
    size_t count, capacity;
    struct arena arena;
};

/* An array of payloads, each with its `schema` if it has one: the form in which tamp's processes exchange them. */
struct json *data_segment_list_to_json(const struct data_segment_list *list);
/* Adds those of such an array, or of one from Druid. The error names the segment. */
bool data_segment_list_read(const struct json *payloads, struct data_segment_list *list, struct error *err);
/* Leaves the list empty. */
void data_segment_list_free(struct data_segment_list *list);

#include "common/random.h"
#include "segment/timeline.h"
#include "t/support/test.h"

#include <string.h>

enum {
    SPAN_MS = 24,
    MAX_CHUNKS = 10,
    CORE = 2,
};

static const char *const versions[] = {"v1", "v10", "v2", "v9", "w"};

/* What the naive model knows of a chunk. */
struct sketch {
    struct interval interval;
    const char *version;
    bool complete;
};

static bool covers(const struct sketch *chunk, int64_t instant_ms)
{
    return chunk->interval.start_ms <= instant_ms && instant_ms < chunk->interval.end_ms;
}

static const char *version_shown(const struct sketch *chunks, size_t count, int64_t instant_ms)
{
    const char *newest = "";
    for (size_t i = 0; i < count; i++) {
        if (chunks[i].complete && covers(&chunks[i], instant_ms) && strcmp(chunks[i].version, newest) > 0)
            newest = chunks[i].version;
    }
    return newest;
}

static bool is_hazard(const struct sketch *chunks, size_t count, const struct sketch *chunk)
{
    for (int64_t now_ms = chunk->interval.start_ms; now_ms < chunk->interval.end_ms; now_ms++) {
        if (strcmp(version_shown(chunks, count, now_ms), chunk->version) > 0)
            continue;
        for (const struct sketch *other = chunks; other < chunks + count; other++) {
            if (!chunk->complete ||
                (other != chunk && other->complete && other->version == chunk->version && covers(other, now_ms)))
                return true;
        }
    }
    return false;
}

static bool is_same(const struct sketch *sketch, struct interval interval, const char *version)
{
    return sketch->version == version && interval_equal(sketch->interval, interval);
}

static size_t invent_chunks(struct random *random, struct sketch *chunks)
{
    size_t count = 0;
    for (uint64_t left = random_below(random, MAX_CHUNKS + 1); left > 0; left--) {
        int64_t start_ms = (int64_t)random_below(random, SPAN_MS);
        struct sketch chunk = {.interval = {start_ms, start_ms + (int64_t)random_below(random, 9)}};
        chunk.version = versions[random_below(random, COUNT_OF(versions))];
        chunk.complete = random_below(random, 4) > 0;
        bool repeats = false;
        for (size_t i = 0; i < count; i++)
            repeats = repeats || is_same(&chunks[i], chunk.interval, chunk.version);
        if (!repeats)
            chunks[count++] = chunk;
    }
    return count;
}

/* Gives each chunk a core of two and one appended segment, less one of the core if it is incomplete. */
static size_t make_segments(struct random *random, const struct sketch *chunks, size_t count, struct segment *segments)
{
    size_t made = 0;
    for (const struct sketch *chunk = chunks; chunk < chunks + count; chunk++) {
        int32_t missing = chunk->complete ? CORE : (int32_t)random_below(random, CORE);
        for (int32_t partition = 0; partition < CORE + 2; partition++) {
            if (partition != missing)
                segments[made++] =
                    (struct segment){chunk->interval, chunk->version, .partition = partition, .core_count = CORE};
        }
    }
    mem_sort(segments, made, sizeof *segments, segment_compare);
    return made;
}

static bool agrees_with_model(const struct timeline *timeline, const struct sketch *chunks, size_t count)
{
    bool agrees = timeline->chunk_count == count;
    for (int64_t now_ms = -1; now_ms < 2 * SPAN_MS; now_ms++) {
        const struct timeline_slice *slice = timeline->slices + timeline_seek(timeline, now_ms);
        bool shown = slice < timeline->slices + timeline->slice_count && slice->interval.start_ms <= now_ms;
        agrees = agrees && strcmp(shown ? slice->chunk->version : "", version_shown(chunks, count, now_ms)) == 0;
        agrees =
            agrees && (!shown || (slice->chunk->visible && interval_contains(slice->chunk->interval, slice->interval)));
    }
    for (const struct sketch *chunk = chunks; chunk < chunks + count; chunk++) {
        bool flagged = false;
        for (const struct hazard *hazard = timeline->hazards; hazard < timeline->hazards + timeline->hazard_count;
             hazard++)
            flagged = flagged || (is_same(chunk, hazard->chunk->interval, hazard->chunk->version) &&
                                  chunk->complete == (hazard->kind == HAZARD_OVERLAP));
        agrees = agrees && flagged == is_hazard(chunks, count, chunk);
    }
    return agrees;
}

TEST(the_timeline_equals_a_naive_model)
{
    for (uint64_t seed = 0; seed < 20000; seed++) {
        struct random random = {seed};
        struct arena arena = {0};
        struct sketch chunks[MAX_CHUNKS];
        struct segment segments[MAX_CHUNKS * (CORE + 1)];
        size_t count = invent_chunks(&random, chunks);
        struct timeline timeline = timeline_build(&arena, segments, make_segments(&random, chunks, count, segments));
        if (!agrees_with_model(&timeline, chunks, count))
            ck_abort_msg("seed %d", (int)seed);
        arena_free(&arena);
    }
}

/* clang-format off */
#define NUMBERED(number, core) {.version = "v", .partition = (number), .core_count = (core)}
#define TOMBSTONE {.version = "v", .shard_type = SHARD_TOMBSTONE}
#define SINGLE(number, from, to) {.version = "v", .partition = (number), .core_count = -1, .shard_type = SHARD_SINGLE, \
                                  .detail = &(const struct segment_detail){.start = (from), .end = (to)}}
#define OVERWRITE(number, from, to, minor, size) \
    {.version = "v", .partition = 32768 + (number), .shard_type = SHARD_NUMBERED_OVERWRITE, \
     .detail = &(const struct segment_detail){NULL, NULL, from, to, minor, size, {0}}}

static const struct {
    const char *shown; /* the partitions; NULL if the chunk is incomplete */
    struct segment segments[6];
} shapes[] = {
    {"0 1 5 ", {NUMBERED(0, 2), NUMBERED(1, 2), NUMBERED(5, 2)}},
    {"3 ", {NUMBERED(3, 0)}},
    {NULL, {NUMBERED(0, 3), NUMBERED(2, 3)}},
    {NULL, {NUMBERED(0, 2), NUMBERED(2, 2)}},
    {"0 1 ", {TOMBSTONE, NUMBERED(1, 0)}},
    {"0 1 ", {SINGLE(0, NULL, "m"), SINGLE(1, "m", NULL)}},
    {NULL, {SINGLE(0, NULL, "m"), SINGLE(1, "n", NULL)}},
    {NULL, {SINGLE(0, NULL, "m")}},
    {"2 32768 ", {NUMBERED(0, 3), NUMBERED(1, 3), NUMBERED(2, 3), OVERWRITE(0, 0, 2, 1, 1)}},
    {"32769 ", {NUMBERED(0, 0), NUMBERED(1, 0), OVERWRITE(0, 0, 1, 1, 1), OVERWRITE(1, 0, 2, 2, 1)}},
    {"0 1 ", {NUMBERED(0, 2), NUMBERED(1, 2), OVERWRITE(0, 0, 2, 1, 2)}},
    {"32768 ", {OVERWRITE(0, 0, 2, 1, 1), OVERWRITE(1, 0, 2, 2, 2)}},
    {NULL, {NUMBERED(0, 0), OVERWRITE(0, 0, 2, 1, 2)}},
    {NULL, {NUMBERED(0, 0), NUMBERED(2, 0), OVERWRITE(0, 0, 3, 1, 2)}},
    {NULL, {NUMBERED(0, 2), OVERWRITE(0, 1, 2, 1, 1)}},
};
/* clang-format on */

TEST_EACH(a_chunk_is_complete_by_druids_rules, COUNT_OF(shapes))
{
    struct arena arena = {0};
    struct buffer shown = {0};
    size_t count = 0;
    while (shapes[_i].segments[count].version != NULL)
        count++;
    struct chunk chunk = chunk_build(&arena, shapes[_i].segments, count);
    for (size_t i = 0; i < chunk.segment_count; i++)
        buffer_printf(&shown, "%d ", chunk.segments[i].partition);
    ck_assert_pstr_eq(chunk.complete ? shown.data : NULL, shapes[_i].shown);
    buffer_free(&shown);
    arena_free(&arena);
}

TEST(many_nested_versions_each_show_at_both_ends)
{
    const size_t count = 100000;
    struct arena arena = {0};
    struct segment *segments = arena_alloc(&arena, count, sizeof *segments);
    for (size_t i = 0; i < count; i++)
        segments[i] =
            (struct segment){{(int64_t)i, (int64_t)(2 * count - i)}, .version = arena_printf(&arena, "%06zu", i)};
    ck_assert_uint_eq(timeline_build(&arena, segments, count).slice_count, 2 * count - 1);
    arena_free(&arena);
}

TEST(versions_are_in_javas_order)
{
    ck_assert_int_lt(segment_version_compare("v10", "v9"), 0);
    ck_assert_int_lt(segment_version_compare("1970", "1970S"), 0);
    ck_assert_int_lt(segment_version_compare("\U0001F600", "\uFFFD"), 0);
}

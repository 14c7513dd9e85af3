#include "common/clock.h"
#include "common/memory.h"
#include "common/pool.h"
#include "t/support/test.h"

static const unsigned thread_counts[] = {1, 2, 7};

/* A pipeline of make, square and collect, which watches how many values are alive. */
struct squares {
    size_t input_end;
    size_t fail_square_at;
    size_t fail_collect_at;
    atomic_size_t alive;
    atomic_size_t most_alive;
    atomic_uint highest_worker;
    size_t collected;
    bool out_of_order;
    struct stage_stats stats[3];
};

static bool make(void *context, struct pool_item *item, struct error *err)
{
    (void)err;
    struct squares *squares = context;
    item->end = item->index == squares->input_end;
    if (item->end)
        return true;
    item->value = mem_copy(&item->index, 1, sizeof item->index);
    item->bytes = 8;
    size_t alive = ++squares->alive;
    squares->most_alive = MAX_OF(alive, squares->most_alive);
    return true;
}

static bool square(void *context, struct pool_item *item, struct error *err)
{
    struct squares *squares = context;
    if (item->index % 16 == 3)
        clock_sleep_ms(1); /* lets later items overtake */
    if (item->worker > squares->highest_worker)
        squares->highest_worker = item->worker;
    if (item->index >= squares->fail_square_at)
        return error_set(err, ERROR_CORRUPT, "square %zu", item->index);
    size_t *value = item->value;
    *value *= *value;
    return true;
}

static void discard(void *context, void *value)
{
    struct squares *squares = context;
    squares->alive--;
    mem_free(value);
}

static bool collect(void *context, struct pool_item *item, struct error *err)
{
    struct squares *squares = context;
    if (item->index == squares->fail_collect_at)
        return error_set(err, ERROR_LIMIT, "collect %zu", item->index);
    squares->out_of_order |= *(size_t *)item->value != squares->collected * squares->collected;
    squares->collected++;
    discard(context, item->value);
    return true;
}

static bool run_squares(struct pool *pool, struct squares *squares, size_t item_count, struct error *err)
{
    const struct pool_stage stages[] = {
        {make, true, &squares->stats[0]}, {square, false, &squares->stats[1]}, {collect, true, &squares->stats[2]}};
    struct pipeline pipeline = {stages, COUNT_OF(stages), squares, item_count, .window = 5, .discard = discard};
    return pool_run(pool, &pipeline, err);
}

#define NO_FAULTS .fail_square_at = SIZE_MAX, .fail_collect_at = SIZE_MAX

TEST_EACH(results_come_in_input_order_within_the_window, COUNT_OF(thread_counts))
{
    struct error err;
    struct pool *pool = pool_new(thread_counts[_i]);
    struct squares squares = {NO_FAULTS, .input_end = SIZE_MAX};
    ck_assert_ok(run_squares(pool, &squares, 200, &err));
    ck_assert_uint_eq(squares.collected, 200);
    ck_assert(!squares.out_of_order);
    ck_assert_uint_le(squares.most_alive, 5);
    ck_assert_uint_lt(squares.highest_worker, pool_threads(pool));
    ck_assert_int_eq(squares.stats[0].bytes, 1600);
    ck_assert_int_eq(squares.stats[1].bytes, 0);
    ck_assert_int_eq(squares.stats[2].items, 200);
    ck_assert_int_gt(squares.stats[1].wall_ns, 0);
    pool_free(pool);
}

TEST_EACH(the_first_stage_may_end_the_input, COUNT_OF(thread_counts))
{
    struct error err;
    struct pool *pool = pool_new(thread_counts[_i]);
    for (size_t end = 0; end < 40; end += 13) {
        struct squares squares = {NO_FAULTS, .input_end = end};
        ck_assert_ok(run_squares(pool, &squares, SIZE_MAX, &err));
        ck_assert_uint_eq(squares.collected, end);
        ck_assert_int_eq(squares.stats[0].items, (int64_t)end);
    }
    pool_free(pool);
}

TEST_EACH(the_earliest_failure_is_reported_and_nothing_leaks, COUNT_OF(thread_counts))
{
    struct error err;
    struct pool *pool = pool_new(thread_counts[_i]);
    /* Item 19 is slow, so those after it fail first. */
    struct squares early = {.input_end = 21, .fail_square_at = 19, .fail_collect_at = SIZE_MAX};
    ck_assert(!run_squares(pool, &early, SIZE_MAX, &err));
    ck_assert_str_eq(err.message, "square 19");
    ck_assert_uint_eq(early.collected, 19);
    ck_assert_uint_eq(early.alive, 0);

    struct squares late = {.input_end = SIZE_MAX, .fail_square_at = 20, .fail_collect_at = 19};
    ck_assert(!run_squares(pool, &late, 100, &err));
    ck_assert_str_eq(err.message, "collect 19");
    ck_assert_int_eq(err.kind, ERROR_LIMIT);
    ck_assert_uint_eq(late.alive, 0);
    pool_free(pool);
}

static bool meet(void *context, struct pool_item *item, struct error *err)
{
    (void)item;
    atomic_uint *arrived = context;
    ++*arrived;
    for (int waited_ms = 0; *arrived < 3; waited_ms++) {
        if (waited_ms == 20000)
            return error_set(err, ERROR_FAILED, "the other items never came");
        clock_sleep_ms(1);
    }
    return true;
}

TEST(an_unordered_stage_runs_on_every_thread_at_once)
{
    struct error err;
    struct pool *pool = pool_new(3);
    atomic_uint arrived = 0;
    const struct pool_stage stage = {.run = meet};
    ck_assert_ok(pool_run(
        pool, &(struct pipeline){.stages = &stage, .stage_count = 1, .context = &arrived, .item_count = 3}, &err));
    pool_free(pool);
}

enum {
    LOOP_COUNT = 40
};

/* One item, whose loop other threads can join. */
struct looping {
    size_t fail_from;
    bool awaits_other_thread;
    atomic_int calls[LOOP_COUNT];
};

static bool count_call(void *context, size_t index, struct error *err)
{
    struct looping *looping = context;
    looping->calls[index]++;
    while (index == 0 && looping->awaits_other_thread && looping->calls[1] == 0)
        clock_sleep_ms(1);
    if (index == looping->fail_from)
        clock_sleep_ms(5); /* lets a later one fail first */
    return index < looping->fail_from || error_set(err, ERROR_CORRUPT, "call %zu", index);
}

static bool run_loop(void *context, struct pool_item *item, struct error *err)
{
    (void)item;
    return pool_for_each(LOOP_COUNT, count_call, context, err);
}

TEST_EACH(idle_threads_join_a_loop_and_its_lowest_error_counts, 2 * COUNT_OF(thread_counts))
{
    struct pool *pool = pool_new(thread_counts[_i / 2]);
    struct looping looping = {_i % 2 == 0 ? LOOP_COUNT : 17, .awaits_other_thread = pool_threads(pool) > 1};
    struct pipeline pipeline = {&(struct pool_stage){.run = run_loop}, 1, &looping, 1, .lent_threads = SIZE_MAX};
    struct error err;
    ck_assert(pool_run(pool, &pipeline, &err) == (looping.fail_from == LOOP_COUNT));
    if (looping.fail_from < LOOP_COUNT)
        ck_assert_str_eq(err.message, "call 17");
    for (size_t i = 0; i < looping.fail_from; i++)
        ck_assert_int_eq(looping.calls[i], 1);
    pool_free(pool);
}

struct crowd {
    atomic_uint present;
    atomic_uint most;
};

/* The first calls stay until three threads have been in at once, and then a little longer for a fourth. */
static bool count_present(void *context, size_t index, struct error *err)
{
    (void)index, (void)err;
    struct crowd *crowd = context;
    unsigned present = ++crowd->present;
    for (unsigned most = crowd->most; present > most && !atomic_compare_exchange_weak(&crowd->most, &most, present);)
        continue;
    do
        clock_sleep_ms(1);
    while (crowd->most < 3);
    crowd->present--;
    return true;
}

static bool run_crowded_loop(void *context, struct pool_item *item, struct error *err)
{
    (void)item;
    return (pool_lent_threads() == 3 || error_set(err, ERROR_FAILED, "%zu threads", pool_lent_threads())) &&
           pool_for_each(LOOP_COUNT, count_present, context, err);
}

TEST(no_more_threads_join_a_loop_than_the_pipeline_lends)
{
    struct pool *pool = pool_new(8);
    struct crowd crowd = {0};
    struct pipeline pipeline = {&(struct pool_stage){.run = run_crowded_loop}, 1, &crowd, 1, .lent_threads = 2};
    struct error err;
    ck_assert_ok(pool_run(pool, &pipeline, &err));
    ck_assert_uint_eq(crowd.most, 3);
    pool_free(pool);
}

/* Two items of two stages, on two threads. The first item's loop lasts until the other thread has come. */
struct helping {
    atomic_bool second_has_begun, loop_is_open, second_went_on, other_has_come;
    bool was_helped;
};

static bool await_other_thread(void *context, size_t index, struct error *err)
{
    (void)err;
    struct helping *helping = context;
    if (index == 1) {
        helping->was_helped = !helping->second_went_on;
        helping->other_has_come = true;
    }
    helping->loop_is_open = true;
    while (!helping->other_has_come)
        clock_sleep_ms(1);
    return true;
}

static bool begin_item(void *context, struct pool_item *item, struct error *err)
{
    struct helping *helping = context;
    if (item->index == 1)
        helping->second_has_begun = true;
    while (!(item->index == 0 ? helping->second_has_begun : helping->loop_is_open))
        clock_sleep_ms(1);
    return item->index == 1 || pool_for_each(2, await_other_thread, helping, err);
}

static bool go_on_with_item(void *context, struct pool_item *item, struct error *err)
{
    (void)err;
    if (item->index == 1)
        ((struct helping *)context)->second_went_on = true;
    return true;
}

TEST_EACH(a_thread_leaves_its_item_for_an_earlier_one_only_if_the_pipeline_asks, 2)
{
    struct pool *pool = pool_new(2);
    struct helping helping = {0};
    const struct pool_stage stages[] = {{.run = begin_item}, {.run = go_on_with_item}};
    struct pipeline pipeline = {stages, 2, &helping, 2, .lent_threads = 1, .lends_to_earlier = _i == 1};
    struct error err;
    ck_assert_ok(pool_run(pool, &pipeline, &err));
    ck_assert(helping.was_helped == pipeline.lends_to_earlier);
    pool_free(pool);
}

struct nesting {
    atomic_uint arrived;
    size_t meeting_index;
};

static bool meet_in_loop(void *arrived, size_t index, struct error *err)
{
    (void)index;
    return meet(arrived, NULL, err);
}

static bool run_inner_loop(void *context, size_t index, struct error *err)
{
    struct nesting *nesting = context;
    return index != nesting->meeting_index || pool_for_each(3, meet_in_loop, &nesting->arrived, err);
}

static bool run_outer_loop(void *context, struct pool_item *item, struct error *err)
{
    (void)item;
    return pool_for_each(LOOP_COUNT, run_inner_loop, context, err);
}

/* Whichever thread gets the inner loop, it needs the one that waits for the outer. */
TEST_EACH(every_thread_joins_a_loop_within_a_loop, 4)
{
    struct pool *pool = pool_new(3);
    struct nesting nesting = {.meeting_index = (size_t)_i * (LOOP_COUNT - 1) / 3};
    struct pipeline pipeline = {&(struct pool_stage){.run = run_outer_loop}, 1, &nesting, 1, .lent_threads = SIZE_MAX};
    struct error err;
    ck_assert_ok(pool_run(pool, &pipeline, &err));
    pool_free(pool);
}

struct finishing {
    struct looping looping;
    size_t fail_finish_at;
    size_t finished; /* not atomic, so that TSan sees two at once */
};

static bool finish_call(void *context, size_t index, struct error *err)
{
    struct finishing *finishing = context;
    if (index != finishing->finished++ || finishing->looping.calls[index] != 1)
        return error_set(err, ERROR_FAILED, "finish %zu is out of turn", index);
    return index != finishing->fail_finish_at || error_set(err, ERROR_CORRUPT, "finish %zu", index);
}

static bool run_ordered_loop(void *context, struct pool_item *item, struct error *err)
{
    (void)item;
    return pool_for_each_in_order(LOOP_COUNT, &(struct loop_steps){count_call, finish_call, context}, err);
}

TEST_EACH(a_loop_is_finished_in_order_and_not_beyond_a_failure, 3 * COUNT_OF(thread_counts))
{
    static const struct {
        size_t fail_from, fail_finish_at, finished;
        const char *message;
    } ends[] = {
        {LOOP_COUNT, LOOP_COUNT, LOOP_COUNT, ""}, {17, LOOP_COUNT, 17, "call 17"}, {LOOP_COUNT, 9, 10, "finish 9"}};
    struct pool *pool = pool_new(thread_counts[_i / 3]);
    struct finishing finishing = {{ends[_i % 3].fail_from, .awaits_other_thread = pool_threads(pool) > 1},
                                  .fail_finish_at = ends[_i % 3].fail_finish_at};
    struct pipeline pipeline = {&(struct pool_stage){.run = run_ordered_loop}, 1, &finishing, 1,
                                .lent_threads = SIZE_MAX};
    struct error err = {0};
    ck_assert(pool_run(pool, &pipeline, &err) == (_i % 3 == 0));
    ck_assert_str_eq(err.message, ends[_i % 3].message);
    ck_assert_uint_eq(finishing.finished, ends[_i % 3].finished);
    pool_free(pool);
}

#include "metadata/ledger/history.h"
#include "t/support/test.h"

static void put_task(struct history *history, const char *id, int64_t created_ms, enum task_state state)
{
    struct task_record *task = task_record_new();
    task_record_set(task, &task->id, id);
    task->created_ms = created_ms;
    task->state = state;
    history_put_task(history, task);
    task_record_release(task);
}

TEST(pruning_spares_open_tasks)
{
    struct history *history = history_new();
    put_task(history, "d", 4, TASK_SETTLED);
    put_task(history, "a", 1, TASK_RUNNING);
    put_task(history, "c", 3, TASK_RUNNING);
    put_task(history, "b", 2, TASK_SETTLED);
    put_task(history, "c", 3, TASK_SETTLED);
    history_prune(history, 3, 5);
    ck_assert_uint_eq(history->tasks.count, 3);
    ck_assert_ptr_null(history_find_task(history, "b"));
    history_prune(history, 0, 1);
    ck_assert_uint_eq(history->tasks.count, 2);
    ck_assert_str_eq(history->tasks.items[0]->id, "a");
    ck_assert_str_eq(history->tasks.items[1]->id, "d");
    history_release(history);
}

TEST(a_interval_status_replaces_those_that_it_overlaps)
{
    struct history *history = history_new();
    for (int64_t start = 30; start >= 0; start -= 10) {
        history_put_interval_status(
            history, &(struct interval_status){.datasource = "a", .interval = {start, start + 10}, .cause = "old"});
        history_put_interval_status(history,
                                    &(struct interval_status){.datasource = "b", .interval = {start, start + 10}});
    }
    struct history *copy = history_copy(history);
    struct interval_status wider = history->statuses.items[1];
    wider.interval.end_ms = 25;
    history_put_interval_status(history, &wider);

    size_t count;
    const struct interval_status *statuses =
        history_find_interval_statuses(history, "a", (struct interval){10, 31}, &count);
    ck_assert_uint_eq(count, 2);
    ck_assert_int_eq(statuses[0].interval.end_ms, 25);
    ck_assert_str_eq(statuses[0].cause, "old");
    ck_assert_ptr_null(history_find_interval_statuses(history, "a", (struct interval){25, 30}, &count));
    ck_assert_uint_eq(history->statuses.count, 7);
    ck_assert_uint_eq(copy->statuses.count, 8);
    history_release(copy);
    history_release(history);
}

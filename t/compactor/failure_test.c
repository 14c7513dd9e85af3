#include "compactor/runner/druid/druid_failure.h"
#include "t/support/test.h"

TEST(message_that_only_counts_failures_names_no_cause)
{
    struct arena arena = {0};
    ck_assert_ptr_null(failure_in_message("Ran [1] specs, [0] succeeded, [1] failed", &arena));
    ck_assert_ptr_null(
        failure_in_message("Failed in phase[partial segment merge]. See task logs for details.", &arena));
    ck_assert_ptr_null(failure_in_message("", &arena));
    ck_assert_str_eq(failure_in_message("Failed with exception [No [x]]. See indexer logs for details.", &arena),
                     "No [x]");
    ck_assert_str_eq(failure_in_message("Outer\n\tat a\nCaused by: Middle\n\tat b\nCaused by: Root\n\tat c\n", &arena),
                     "Root");
    arena_free(&arena);
}

TEST(long_cause_keeps_both_ends)
{
    struct arena arena = {0};
    const char *cause = failure_in_message(arena_printf(&arena, "Segments[%05000d] have revoked=true", 0), &arena);
    ck_assert_contains(cause, "Segments[");
    ck_assert_int_eq(failure_outcome(cause), OUTCOME_PREEMPTED);
    arena_free(&arena);
}

TEST(log_gives_the_root_of_the_last_exception_before_the_cleaning_up)
{
    struct arena arena = {0};
    const char *log = "1 WARN Retrying\njava.io.IOException: earlier\n\tat a\n"
                      "2 WARN Failed to run indexSpec\njava.lang.RuntimeException: wrapped\n\tat b\n"
                      "\tSuppressed: java.io.IOException: aside\n\t\tat c\n"
                      "Caused by: java.io.IOException: No space left on device\n\t... 3 more\n"
                      "3 INFO NativeCompactionRunner Ran [1] specs, [0] succeeded, [1] failed\n"
                      "4 WARN Closing\njava.lang.InterruptedException\n\tat d\n";
    ck_assert_str_eq(failure_in_log(log, &arena), "java.io.IOException: No space left on device");
    ck_assert_ptr_null(failure_in_log("1 INFO all is well\n", &arena));
    ck_assert_ptr_null(failure_in_log("", &arena));
    arena_free(&arena);
}

TEST(only_an_inactive_task_that_never_ran_is_a_false_start)
{
    ck_assert(failure_is_false_start("Encountered error[ISE: Unable to grant lock to inactive Task [a]] while waiting "
                                     "for task to be ready. See Overlord logs for more details."));
    ck_assert(!failure_is_false_start("Encountered error[No segments found] while waiting for task to be ready."));
    ck_assert(!failure_is_false_start("Failed with exception [Unable to grant lock to inactive Task [a]]."));
    ck_assert(!failure_is_false_start(""));
}

TEST(only_a_lost_lock_or_a_shutdown_excuses_a_failure)
{
    ck_assert_int_eq(failure_outcome("Lock of type[EXCLUSIVE] for interval[a/b] was revoked"), OUTCOME_PREEMPTED);
    ck_assert_int_eq(failure_outcome("Invalid task locks. Maybe they are revoked by a higher priority task."),
                     OUTCOME_PREEMPTED);
    ck_assert_int_eq(failure_outcome("Shutdown request from user"), OUTCOME_CANCELLED);
    ck_assert_int_eq(failure_outcome("not covered by locks[[TimeChunkLock{revoked=false}]]"), OUTCOME_FAILED);
    ck_assert_int_eq(failure_outcome("Cannot partition on multi-value dimension [revoked]"), OUTCOME_FAILED);
}

/* Syncs on a thread of their own. */
#include "common/syncer.h"
#include "t/support/test.h"

#include <fcntl.h>
#include <unistd.h>

/* A pipe can't be synced. */
TEST(a_failed_sync_is_reported_even_if_later_ones_succeed)
{
    int ends[2], file = open(test_folder(), O_RDONLY | O_CLOEXEC);
    ck_assert(file >= 0 && pipe2(ends, O_CLOEXEC) == 0);
    struct syncer *syncer = syncer_new();
    struct error err;
    syncer_add(syncer, file, "the folder");
    ck_assert_ok(syncer_finish(syncer, &err));

    syncer_add(syncer, ends[1], "the pipe");
    ck_assert(!syncer_finish(syncer, &err));
    syncer_add(syncer, file, "the folder");
    ck_assert(!syncer_finish(syncer, &err));
    ck_assert_contains(err.message, "can't sync the pipe");
    syncer_free(syncer);
    close(file);
    close(ends[0]);
    close(ends[1]);
}

/* A pipe's reader sees its end only when no copy of the other end is left. */
TEST(no_file_is_left_open_however_many_come_at_once)
{
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    struct syncer *syncer = syncer_new();
    for (int i = 0; i < 1000; i++)
        syncer_add(syncer, ends[1], "the pipe");
    close(ends[1]);
    syncer_free(syncer);
    char byte;
    ck_assert_int_eq(read(ends[0], &byte, 1), 0);
    close(ends[0]);
}

/* 10,000 polls under churn leave memory flat. Run with: t/with-postgres build/t/soak/polls */
#include "t/metadata/fixture.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>

enum {
    POLLS = 10000,
    WARM_POLLS = 2000,
    ROWS = 1000,
    SLACK_BYTES = 128 * 1024, /* a leak of 32 bytes a poll, one smallest allocation, would exceed it */
};

static int64_t heap_bytes(void)
{
    struct mallinfo2 info = mallinfo2();
    return (int64_t)(info.uordblks + info.hblkhd);
}

static int64_t peak_resident_bytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
}

TEST(memory_stays_flat)
{
    struct random random = {1};
    struct fixture fixture = fixture_new(2);
    int next_hour = ROWS;
    int64_t warm_heap = 0, warm_resident = 0, fetched = 0;
    test_sql(fixture.db, "SELECT put('ds' || n %% 12, n, '') FROM generate_series(0, %d) n", ROWS - 1);
    for (int poll = 1; poll <= POLLS; poll++) {
        fixture_churn(fixture.db, &random, &next_hour);
        fixture_churn(fixture.db, &random, &next_hour);
        if (poll % 100 == 0)
            test_sql(fixture.db, "VACUUM druid_segments, druid_indexingstates");
        fetched += (poll % 500 == 0 ? fixture_poll_and_compare(&fixture) : fixture_poll(&fixture))->rows_fetched;
        if (poll == WARM_POLLS) {
            warm_heap = heap_bytes();
            warm_resident = peak_resident_bytes();
        }
        if (poll % WARM_POLLS == 0)
            printf("poll %5d: %6d rows fetched, %3zu states, heap %4d kB, peak resident %d kB\n", poll, (int)fetched,
                   fixture.catalog->state_count, (int)(heap_bytes() / 1000), (int)(peak_resident_bytes() / 1000));
    }
    fflush(stdout);
    ck_assert_int_le(heap_bytes(), warm_heap + SLACK_BYTES);
    ck_assert_int_le(peak_resident_bytes(), warm_resident + warm_resident / 10);
    fixture_free(&fixture);
}

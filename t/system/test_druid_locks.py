"""A real Druid treats the priorities of locks as the planner expects."""

import pytest

from harness.lab import sample_rows
from harness.publishing import LockHolder
from harness.segments import day

pytestmark = pytest.mark.overlaps

DAYS = ["2020-01-01", "2020-01-02"]


@pytest.mark.druid37
def test_only_a_lock_of_at_least_task_priority_holds_an_interval(tamp, datasource):
    datasource.ingest(sample_rows(DAYS, 100), rows_per_segment=50)
    totals = datasource.totals()
    with LockHolder(datasource, priority=24) as lower, LockHolder(datasource, priority=25) as equal:
        lower.lock("EXCLUSIVE", day(1))
        equal.lock("EXCLUSIVE", day(2))
        tamp.manage(datasource.name)
        tamp.once()
        assert [(task["interval"], task["outcome"]) for task in tamp.tasks()] == [(day(1), "succeeded")]
        (held,) = tamp.candidates(datasource.name)
        assert (held["interval"], held["verdict"]) == (day(2), "locked")
    assert datasource.totals() == totals

"""What a commit leaves on a cluster whose workers take no task."""

import pytest

from harness.lab import ALL_TIME
from harness.support import wait_until


@pytest.fixture
def full_cluster(lab):
    def switch(action, is_enabled):
        lab.request(f"{lab.url('indexer')}/druid/worker/v1/{action}", method="POST")
        # The Overlord shows a disabled worker with no version.
        wait_until(lambda: [bool(each["worker"]["version"]) for each in lab.request("/druid/indexer/v1/workers")]
                   == [is_enabled], f"the Overlord to {action} the worker")

    try:
        switch("disable", False)
        yield
    finally:
        switch("enable", True)


@pytest.mark.both_releases
def test_a_placeholder_that_no_worker_takes_holds_up_no_other_commit_and_keeps_no_lock(lab, tamp, full_cluster):
    datasources = [lab.new_datasource(), lab.new_datasource()]
    for each in datasources:
        lab.database.load_case("nulls", tamp.folder / "cases" / each.name, each.name)
        wait_until(each.visible_segments, "the Overlord to see the rows")
        tamp.manage(each.name, tamp={"runner": "embedded"})
    tamp.configure(maxSlots=1)
    tamp.once()
    assert tamp.outcomes() == 2 * ["succeeded"]
    for each in datasources:
        assert len(each.visible_segments()) == 1
        locks = lab.request("/druid/indexer/v1/activeLocks", [{"datasource": each.name, "priority": 0, "intervals": [ALL_TIME]}])
        assert not any(locks["datasourceToLocks"].values())
        wait_until(lambda: not lab.request(f"/druid/indexer/v1/tasks?max=0&datasource={each.name}"), "its placeholder to end")

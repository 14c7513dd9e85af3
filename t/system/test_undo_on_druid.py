"""tampctl undo on a real Druid, whose Broker has the last word."""

import re

import pytest

from harness.lab import sample_rows
from harness.publishing import Appender, Interceptor, LockHolder
from harness.segments import day, is_tombstone, segment_id

pytestmark = [pytest.mark.overlaps, pytest.mark.both_releases]

DAY = "2020-01-01"
CONCURRENT = {"useConcurrentLocks": True}


def keep_only(column, value):
    return {"filter": {"type": "selector", "dimension": column, "value": value}}


def ids_of(rows):
    return [row["id"] for row in rows]


def compact(tamp, datasource, runner="embedded", **keys):
    """Returns the first task, after which tampd starts no other by itself."""
    tamp.manage(datasource.name, taskContext=CONCURRENT, tamp={"runner": runner, "minorBelowPercent": 99}, **keys)
    tamp.start()
    (task,) = tamp.settled_tasks(1)
    assert (task["outcome"], task["runner"]) == ("succeeded", runner)
    tamp.ctl("pause")
    return task


@pytest.mark.parametrize("runner", ["embedded", "druid", "worker"])
def test_a_wrong_filter_an_append_and_a_minor_are_undone(release, datasource, tamp, runner):
    rows, late = sample_rows([DAY], 70), sample_rows([DAY], 14, first_id=70)
    datasource.ingest(rows, rows_per_segment=20)
    task = compact(tamp, datasource, runner, transformSpec=keep_only("channel", "#1"))
    assert datasource.totals() == (10, 10)
    datasource.append(late)
    mode = "minor" if runner != "druid" or release >= 37 else "major"  # Druid's own task has no minor before 37
    merged = tamp.json("run", datasource.name, day(1), f"--{mode}", "--wait")["tasks"][0]
    assert (merged["mode"], merged["runner"]) == (mode, runner) and datasource.totals() == (12, 12)

    assert tamp.json("undo", task["id"], "--wait")["message"].startswith("undid 2 tasks")
    assert datasource.totals() == (84, 84) and datasource.values() == sorted(ids_of(rows + late))
    assert [each["reason"]["code"] for each in tamp.candidates("--local", datasource.name)] == ["undone"]

    # The old rows name the same files as the restored ones, and are now unused.
    assert datasource.kill()["statusCode"] == "SUCCESS"
    assert len(datasource.lab.database.query("SELECT id FROM druid_segments WHERE datasource = %s", datasource.name)) == 5
    assert not datasource.segments_without_files()


def test_the_command_in_a_finding_brings_the_rows_back_and_the_datasource_stays_held(release, datasource, tamp):
    datasource.ingest(sample_rows([DAY, "2020-01-02"], 14))
    tamp.manage(datasource.name, transformSpec=keep_only("channel", "#1"), tamp={"runner": "druid", "maxDroppedPercent": 5})
    tamp.start()
    (task,) = tamp.settled_tasks(1)
    assert datasource.totals() == (16, 16)
    tamp.ctl(*re.search("`tampctl (undo .*?)`", task["finding"])[1].split(), "--wait")
    assert datasource.totals() == (28, 28)
    assert [each["reason"]["code"] for each in tamp.candidates("--local", datasource.name)] == ["dropped_too_many"] * 2


@pytest.mark.parametrize(("runner", "before", "after"), [("embedded", "HOUR", "DAY"), ("druid", "DAY", "SIX_HOUR")])
def test_a_change_of_granularity_that_emptied_the_day_is_undone(release, datasource, tamp, runner, before, after):
    rows = sample_rows([DAY], 3)
    datasource.ingest(rows, granularity=before)
    task = compact(tamp, datasource, runner, granularitySpec={"segmentGranularity": after},
                   transformSpec=keep_only("id", "nobody"))
    assert all(is_tombstone(each) for each in datasource.visible_segments())
    with Appender(datasource) as appender:
        appender.append(granularity=after)
        pending = appender.allocate(granularity=after)
        tamp.ctl("undo", task["id"], "--wait")
        appender.commit(pending)
        appender.append(granularity=after)
    assert datasource.values() == sorted(ids_of(rows) + appender.ids)


def test_fine_chunks_come_back_and_take_appends_again(release, datasource, tamp):
    rows, late = sample_rows([DAY], 3), sample_rows([DAY], 8, first_id=3)
    datasource.ingest(rows, granularity="SIX_HOUR")
    task = compact(tamp, datasource, granularitySpec={"segmentGranularity": "DAY"}, transformSpec=keep_only("id", "row-1"))
    tamp.ctl("undo", task["id"], "--wait")
    assert [is_tombstone(each) for each in datasource.visible_segments()] == [False, True, True, True]
    datasource.retire()  # while the day's row is used, Druid tries to give an append its interval, and fails
    datasource.append(late, granularity="SIX_HOUR")
    assert datasource.values() == sorted(ids_of(rows + late))


def test_appends_during_the_commit_stay_even_if_druid_loses_one(release, lab, datasource, tamp):
    def append_twice():
        appender.append()
        unrecorded = appender.allocate()
        appender.commit(unrecorded)
        lab.database.query("DELETE FROM druid_upgradesegments WHERE segment_id = %s", segment_id(unrecorded))

    with Interceptor(lab) as overlord, Appender(datasource) as appender:
        appender.append(3)
        tamp.configure(overlord={"urls": [overlord.url], "timeout": "PT2M"})
        task = compact(tamp, datasource, transformSpec=keep_only("id", appender.ids[0]))
        overlord.before["segmentTransactionalReplace"] = append_twice
        undo = tamp.json("undo", task["id"], "--wait")["tasks"][0]
        tamp.daemons[-1].stop()
    assert "tamp has restored what was hidden" in undo["finding"]
    assert datasource.values() == sorted(appender.ids)


def test_a_kill_task_that_comes_after_the_files_were_found_stops_the_undo(release, lab, datasource, tamp):
    datasource.ingest(sample_rows([DAY], 14), rows_per_segment=7)
    with Interceptor(lab) as overlord:
        tamp.configure(overlord={"urls": [overlord.url], "timeout": "PT10M"})
        task = compact(tamp, datasource, transformSpec=keep_only("channel", "#1"))
        overlord.before["submit"] = datasource.kill
        refusal = tamp.ctl("undo", task["id"], "--wait", status=1).stderr
        tamp.daemons[-1].stop()
    assert "a kill task has deleted its input" in refusal and len(overlord.sent("segmentTransactionalReplace")) == 1
    assert not datasource.segments_without_files() and datasource.totals() == (2, 2)


def test_an_undo_waits_for_a_lock_that_it_could_revoke(release, datasource, tamp):
    """A kill task has such a lock, and goes on deleting the files of its last batch after it has lost it."""
    datasource.ingest(sample_rows([DAY], 14), rows_per_segment=7)
    task = compact(tamp, datasource, transformSpec=keep_only("channel", "#1"))
    daemon = tamp.daemons[-1]
    with LockHolder(datasource, priority=0) as holder:
        daemon.wait_until(lambda: holder.act("lockTryAcquire", lockType="EXCLUSIVE", interval=day(1)), "the lock")
        tamp.ctl("undo", task["id"])
        undo = daemon.wait_until(lambda: tamp.tasks()[1:], "the undo's task")[0]
        daemon.wait_until(lambda: holder.task["id"] in str(tamp.json("--local", "tasks", undo["id"])["report"]), "its note")
        assert not holder.act("lockList")[0]["revoked"]
    assert tamp.settled_tasks(2)[1]["outcome"] == "succeeded" and datasource.totals() == (14, 14)

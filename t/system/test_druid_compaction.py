"""tampd compacts a real Druid with Druid's own tasks: every row stays, and the work ends."""

import pytest

from harness.lab import sample_rows
from harness.publishing import Interceptor
from harness.segments import day, is_tombstone
from harness.support import wait_until

pytestmark = pytest.mark.overlaps

DAYS = ["2020-01-01", "2020-01-02"]
# A range task waits this long to notice that a subtask has ended, so it stays open for as long as a test needs.
LINGERING = {"partitionsSpec": {"type": "range", "partitionDimensions": ["id"], "targetRowsPerSegment": 50},
             "taskStatusCheckPeriodMs": 60_000}


def compact(tamp, datasource, **config):
    """Runs tampd until it has nothing to do, checks that nothing is left, and returns the new tasks."""
    before = len(tamp.tasks())
    tamp.manage(datasource.name, **config)
    tamp.once()
    assert tamp.candidates(datasource.name) == []
    tasks = tamp.tasks()[before:]
    assert [(task["outcome"], task["finding"]) for task in tasks] == [("succeeded", None)] * len(tasks)
    return tasks


def ids_of(rows):
    return sorted(row["id"] for row in rows)


@pytest.mark.both_releases
def test_forty_segments_become_one_and_a_late_append_gets_one_task(release, tamp, datasource, wiki_edits):
    datasource.ingest(wiki_edits, rows_per_segment=1000)
    assert len(datasource.visible_segments()) == 40
    tamp.configure(pollPeriod="PT0.1S")
    tamp.manage(datasource.name)
    tamp.start()

    (first,) = tamp.settled_tasks(1)
    assert (first["mode"], first["outcome"]) == ("major", "succeeded")
    (compacted,) = datasource.visible_segments()
    assert datasource.totals() == (39_244, 9_385_573)

    datasource.append([row | {"added": 1} for row in wiki_edits[:100]])
    _, second = tamp.settled_tasks(2)
    assert (second["mode"], second["outcome"]) == ("minor" if release == 37 else "major", "succeeded")
    files = [segment["loadSpec"] for segment in datasource.visible_segments()]
    assert (len(files), compacted["loadSpec"] in files) == ((2, True) if release == 37 else (1, False))
    assert datasource.totals() == (39_344, 9_385_673)

    tamp.wait_for_polls(100)
    assert len(tamp.tasks()) == 2


@pytest.mark.both_releases
def test_each_change_of_layout_causes_one_task_for_each_interval(tamp, datasource):
    rows = sample_rows(DAYS, 120)
    datasource.ingest(rows, rows_per_segment=50)
    changes = [
        ({"partitionsSpec": {"type": "hashed", "numShards": 3}}, "hashed"),
        ({"partitionsSpec": {"type": "range", "partitionDimensions": ["channel", "id"], "targetRowsPerSegment": 50}},
         "range"),
        ({"partitionsSpec": {"type": "single_dim", "partitionDimension": "id", "targetRowsPerSegment": 50}}, "single"),
        ({"indexSpec": {"dimensionCompression": "zstd", "metricCompression": "zstd"}}, "numbered"),
    ]
    for tuning, shard_type in changes:
        tasks = compact(tamp, datasource, tuningConfig=tuning | {"taskStatusCheckPeriodMs": 100})
        assert sorted(task["interval"] for task in tasks) == [day(1), day(2)]
        assert {segment["shardSpec"]["type"] for segment in datasource.visible_segments()} == {shard_type}
        assert datasource.values() == ids_of(rows)
    states = [segment["lastCompactionState"] for segment in datasource.visible_segments()]
    assert {state["indexSpec"]["dimensionCompression"] for state in states} == {"zstd"}


@pytest.mark.both_releases
@pytest.mark.parametrize("drop_existing", [False, True])
def test_month_to_week_keeps_every_row_and_ends(tamp, datasource, drop_existing):
    """Scenario 14. Some weeks have no row, and two have rows of two months."""
    rows = sample_rows(["2015-01-01", "2015-01-31", "2015-02-01", "2015-02-28", "2015-03-01", "2015-03-31"], 10)
    datasource.ingest(rows, granularity="MONTH")
    (task,) = compact(tamp, datasource, granularitySpec={"segmentGranularity": "WEEK"},
                      ioConfig={"dropExisting": drop_existing})
    assert task["interval"] == "2014-12-29T00:00:00.000Z/2015-04-06T00:00:00.000Z"
    assert len([segment for segment in datasource.visible_segments() if not is_tombstone(segment)]) == 4
    assert datasource.values() == ids_of(rows)


@pytest.mark.druid37
def test_a_day_that_needs_three_segments_is_compacted_once(tamp, datasource):
    """Scenario 1, with hundreds of rows for millions."""
    datasource.ingest(sample_rows(DAYS[:1], 1200), rows_per_segment=200)
    tuning = {"partitionsSpec": {"type": "dynamic", "maxRowsPerSegment": 500}}
    assert len(compact(tamp, datasource, tuningConfig=tuning)) == 1
    assert sorted(segment["totalRows"] for segment in datasource.visible_segments()) == [200, 500, 500]


@pytest.mark.druid37
def test_tombstones_get_a_task_only_where_it_changes_something(tamp, datasource):
    """Scenario 2: day 1 is one tombstone, day 2 a tombstone and an append, and day 3 several tombstones."""
    elsewhere = sample_rows(["2021-01-01"], 1)
    datasource.ingest(sample_rows(DAYS, 3))
    datasource.ingest(elsewhere, clear=day(1, days=2))
    appended = sample_rows(DAYS[1:], 5, first_id=100)
    datasource.ingest(appended, append=True)
    datasource.ingest(sample_rows(["2020-01-03"], 3), granularity="HOUR")
    datasource.ingest(elsewhere, granularity="HOUR", clear=day(3))
    assert sum(map(is_tombstone, datasource.visible_segments())) == 5

    tasks = compact(tamp, datasource, granularitySpec={"segmentGranularity": "DAY"})
    assert sorted(task["interval"] for task in tasks) == [day(2), day(3)]
    assert [(segment["interval"], is_tombstone(segment)) for segment in datasource.visible_segments()] == [
        (day(1), True), (day(2), False), (day(3), True)]
    assert datasource.values() == ids_of(appended)


@pytest.mark.druid37
def test_a_filter_that_drops_every_row_of_a_day_still_ends(tamp, datasource):
    """Left to Druid this is scenario 3: a success that changes nothing."""
    datasource.ingest(sample_rows(DAYS, 10))
    tasks = compact(tamp, datasource, transformSpec={"filter": {"type": "selector", "dimension": "id", "value": "row-3"}})
    assert len(tasks) == 2
    assert datasource.values() == ["row-3"]


@pytest.mark.druid37
def test_a_metrics_spec_keeps_the_counts_that_rollup_has_made(tamp, datasource):
    metrics = [{"type": "count", "name": "events"}]
    schema = {"dimensionsSpec": {"dimensions": ["channel"]}, "metricsSpec": metrics,
              "granularitySpec": {"segmentGranularity": "DAY", "queryGranularity": "DAY", "rollup": True}}
    for _ in range(2):
        datasource.ingest(sample_rows(DAYS[:1], 70), append=True, schema=schema)
    compact(tamp, datasource, metricsSpec=metrics)
    assert datasource.totals("events") == (7, 140)


@pytest.mark.druid37
def test_a_day_in_another_time_zone_is_compacted_once(tamp, datasource):
    rows = sample_rows(DAYS[:1], 48)
    datasource.ingest(rows, granularity="SIX_HOUR")
    kolkata = {"type": "period", "period": "P1D", "timeZone": "Asia/Kolkata"}
    compact(tamp, datasource, granularitySpec={"segmentGranularity": kolkata})
    assert [segment["interval"][:16] for segment in datasource.visible_segments()] == ["2019-12-31T18:30",
                                                                                       "2020-01-01T18:30"]
    assert datasource.values() == ids_of(rows)


def start_lingering_task(tamp, datasource):
    datasource.ingest(sample_rows(DAYS[:1], 100), rows_per_segment=50)
    tamp.manage(datasource.name, tuningConfig=LINGERING)
    daemon = tamp.start()
    return daemon.wait_until(lambda: [task for task in tamp.tasks() if task["started"]], "a task to start")[0]["id"]


@pytest.mark.both_releases
def test_cancel_stops_the_task_in_druid(lab, tamp, datasource):
    task_id = start_lingering_task(tamp, datasource)
    before = datasource.visible_segments()
    tamp.ctl("pause")
    tamp.ctl("cancel", task_id)
    assert tamp.settled_tasks(1)[0]["outcome"] == "cancelled"
    assert lab.status(task_id)["statusCode"] == "FAILED"
    assert datasource.visible_segments() == before


@pytest.mark.both_releases
def test_a_task_is_shut_down_before_it_hides_a_month_that_came_after_it_was_sent(lab, tamp, datasource):
    month = sample_rows(["2020-01-01", "2020-01-20"], 2)
    datasource.ingest(sample_rows(DAYS[:1], 100), rows_per_segment=50)
    tamp.manage(datasource.name, tuningConfig=LINGERING, ioConfig={"dropExisting": True})
    with Interceptor(lab) as overlord:
        tamp.configure(overlord={"urls": [overlord.url], "timeout": "PT2M"})
        overlord.before["submit"] = lambda: (tamp.ctl("pause", status=None), datasource.ingest(month, granularity="MONTH"))
        daemon = tamp.start()
        task = tamp.settled_tasks(1)[0]
        daemon.stop()
    assert (task["outcome"], task["finding"]) == ("preempted", None) and "reaches outside its interval" in task["error"]
    assert lab.status(task["id"])["statusCode"] == "FAILED"
    assert datasource.values() == ids_of(month)


@pytest.mark.druid37
def test_a_restarted_daemon_adopts_its_task_and_sees_it_shut_down_in_druid(lab, tamp, datasource):
    task_id = start_lingering_task(tamp, datasource)
    tamp.ctl("pause")
    tamp.daemons[-1].kill()
    tamp.start()
    lab.shut_down(task_id)
    (task,) = tamp.settled_tasks(1)
    assert (task["id"], task["outcome"]) == (task_id, "cancelled")
    assert [candidate["failures"] for candidate in tamp.candidates(datasource.name)] == [0]


@pytest.mark.both_releases
def test_a_revoked_lock_is_no_failure(lab, tamp, datasource):
    """Scenario 9 without concurrent locks: ingestion takes the interval away from a running task."""
    task_id = start_lingering_task(tamp, datasource)
    tamp.ctl("pause")
    datasource.ingest(sample_rows(DAYS[:1], 5, first_id=100), append=True)
    (task,) = tamp.settled_tasks(1)
    assert (task["id"], task["outcome"]) == (task_id, "preempted")
    wait_until(lambda: lab.status(task_id)["statusCode"] == "FAILED", "the task to end in Druid")
    assert [candidate["failures"] for candidate in tamp.candidates(datasource.name)] == [0]
    assert datasource.totals() == (105, 105)

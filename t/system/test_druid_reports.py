"""A task's report agrees with what Druid's metadata and Broker show."""

import shutil
from pathlib import Path

import pytest

from harness.lab import sample_rows
from harness.segments import day

pytestmark = [pytest.mark.druid37, pytest.mark.overlaps]

PARALLEL = {"maxNumConcurrentSubTasks": 2, "splitHintSpec": {"type": "maxSize", "maxNumFiles": 2},
            "taskStatusCheckPeriodMs": 100}
DYNAMIC = {"type": "dynamic", "maxRowsPerSegment": 250}
HASHED = {"type": "hashed", "targetRowsPerSegment": 200}
RANGE = {"type": "range", "partitionDimensions": ["channel"], "targetRowsPerSegment": 200}
THREE_PHASES = ["queued", "determinePartitions", "buildSegments", "mergeSegments"]


def only_report(tamp):
    (task,) = tamp.tasks()
    return tamp.json("tasks", task["id"])["report"]


def assert_agrees_with_druid(report, datasource, rows_in):
    segments = datasource.visible_segments()
    size = sum(segment["size"] for segment in segments)
    served = datasource.totals()[0]
    assert (report["complete"], report["error"], report["finding"]) == (True, None, None)
    totals, published = report["totals"], report["published"]
    assert (totals["rowsIn"], totals["rowsFiltered"]) == (rows_in, rows_in - served)
    assert (totals["segments"], totals["bytesOut"]) == (len(segments), size)

    counts = [segment.get("totalRows") for segment in segments]  # which Druid's merging subtasks leave out
    rows = None if None in counts else served
    assert totals["rowsOut"] == rows
    assert published["intervals"] == [{"interval": day(1), "segments": len(segments), "bytes": size, "rows": rows}]
    assert published["rowsPerSegment"] == (rows and {"total": served, "min": min(counts), "max": max(counts),
                                                     "mean": pytest.approx(served / len(segments))})


@pytest.mark.parametrize("tuning, phases", [
    pytest.param({"partitionsSpec": DYNAMIC}, ["queued", "buildSegments"], id="sequential"),
    pytest.param({"partitionsSpec": DYNAMIC} | PARALLEL, ["queued", "buildSegments"], id="parallel"),
    pytest.param({"partitionsSpec": HASHED} | PARALLEL, THREE_PHASES, id="hashed"),
    pytest.param({"partitionsSpec": RANGE} | PARALLEL, THREE_PHASES, id="range"),
])
def test_report_of_a_druid_task(lab, tamp, datasource, tuning, phases):
    datasource.ingest(sample_rows(["2020-01-01"], 700), rows_per_segment=175)
    other_channels = {"type": "not", "field": {"type": "selector", "dimension": "channel", "value": "#0"}}
    tamp.manage(datasource.name, tuningConfig=tuning, transformSpec={"filter": other_channels})
    tamp.once()

    report = only_report(tamp)
    assert_agrees_with_druid(report, datasource, rows_in=700)
    assert report["totals"]["rowsFiltered"] == 100
    assert report["totals"]["spills"] is None
    assert [phase["name"] for phase in report["phases"]] == phases
    assert all(phase["start"] and phase["durationMs"] is not None for phase in report["phases"])
    assert report["phases"][phases.index("buildSegments")]["figures"]["rowsIn"]["total"] == 700
    subtasks = [task for task in lab.request(f"/druid/indexer/v1/tasks?datasource={datasource.name}")
                if task["groupId"] != task["id"]]
    assert sum(phase["subtasks"]["succeeded"] or 0 for phase in report["phases"]) == len(subtasks)


def test_report_of_an_embedded_task(tamp, datasource):
    datasource.ingest(sample_rows(["2020-01-01"], 700), rows_per_segment=175)
    tamp.manage(datasource.name, tuningConfig={"partitionsSpec": DYNAMIC}, tamp={"runner": "embedded"})
    tamp.once()
    assert [task["runner"] for task in tamp.tasks()] == ["embedded"]
    report = only_report(tamp)
    assert_agrees_with_druid(report, datasource, rows_in=700)
    assert any(phase["cpuMs"] is not None for phase in report["phases"])


def test_a_failed_subtask_gives_the_cause(tamp, datasource):
    rows = sample_rows(["2020-01-01"], 20)
    rows[3]["channel"] = ["#1", "#2"]
    datasource.ingest(rows)
    tamp.manage(datasource.name, tuningConfig={"partitionsSpec": RANGE, "maxRetry": 0, "taskStatusCheckPeriodMs": 100})
    tamp.once(status=1)
    report = only_report(tamp)
    assert report["error"].startswith("Cannot partition on multi-value dimension [channel]")
    assert report["phases"][1]["subtasks"]["failed"] == 1
    assert report["phases"][1]["errors"] == [report["error"]]
    assert report["published"]["segments"] == 0


def test_a_task_with_no_subtasks_gives_the_cause_too(tamp, datasource):
    datasource.ingest(sample_rows(["2020-01-01"], 20), rows_per_segment=10)
    missing = Path(datasource.visible_segments()[0]["loadSpec"]["path"])
    shutil.rmtree(missing)
    # With the whole schema given, Druid opens no file before its inner task runs, and then only counts the failure.
    tamp.manage(datasource.name, dimensionsSpec={"dimensions": ["id"]}, metricsSpec=[],
                granularitySpec={"queryGranularity": "none", "rollup": False})
    tamp.once(status=1)
    assert missing.parts[-3] in only_report(tamp)["error"]

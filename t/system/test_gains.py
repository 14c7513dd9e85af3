"""tampctl gains, and the same totals in the status and the metrics."""

import json
import re
import urllib.error

import pytest

from harness.segments import chunk, day

HOUR_MS = 3_600_000


def change(before, after):
    return {"before": before, "after": after}


def compact(tamp, database, datasource, number, segments):
    """Of 1,000 bytes and 10 rows each."""
    database.insert_segments(chunk(datasource, day(number), segments))
    tamp.manage(datasource)
    tamp.once()


def turn_back(database, hours):
    """Makes it seem that the tasks so far ended that much earlier."""
    for table in ("gains", "accounts"):
        database.query(f"UPDATE tamp.{table} SET gain_hour_ms = gain_hour_ms - %s", hours * HOUR_MS)


def test_gains_are_those_of_the_segments_and_an_undo_takes_them_back(tamp, sandbox, tmp_path):
    case = sandbox.load_case("filter-and-drop", tmp_path, "wiki")
    tamp.manage("wiki", **case["config"])
    assert "No task has published." in tamp.ctl("gains").stdout
    tamp.once()
    inputs, outputs = case["segments"], sandbox.newest_segments("wiki")
    (gain,) = tamp.json("gains")["gains"]
    assert (gain["dataSource"], gain["tasks"], gain["rewrittenPerIngested"]) == ("wiki", 1, 1)
    assert gain["segments"] == change(len(inputs), len(outputs))
    assert gain["bytes"] == change(sum(each["size"] for each in inputs), sum(each["size"] for each in outputs))
    assert gain["rows"] == change(sum(each["totalRows"] for each in inputs), sum(each["totalRows"] for each in outputs))
    assert re.search(rf"^wiki +1 +{len(inputs)} -> {len(outputs)} \(-\d+\.\d%\)", tamp.ctl("gains").stdout, re.M)

    tamp.ctl("undo", "wiki", "--since", "P1D")
    tamp.once()
    undone = tamp.json("gains")["sum"]
    assert all(undone[key]["before"] == undone[key]["after"] for key in ("segments", "bytes", "rows"))
    assert undone["bytesRewritten"] == gain["bytesRewritten"]


def test_gains_are_split_by_datasource_and_day_and_outlive_their_tasks(tamp, database, overlord):
    compact(tamp, database, "wiki", 1, 3)
    compact(tamp, database, "clicks", 1, 7)
    turn_back(database, 72)
    compact(tamp, database, "wiki", 2, 4)
    compact(tamp, database, "wiki", 3, 5)
    tamp.configure(history={"maxTasks": 1})
    tamp.start().wait_until(lambda: len(tamp.tasks()) == 1, "the pruning")
    tamp.wait_for_health("leader")

    everything = tamp.json("gains")
    assert everything["source"] == "daemon" and everything | {"source": "local"} == tamp.json("--local", "gains")
    assert {each["dataSource"]: each["segments"] for each in everything["gains"]} == {"clicks": change(7, 1), "wiki": change(12, 3)}
    assert everything["sum"]["rows"] == change(190, 190)
    (wiki,) = tamp.json("gains", "wiki")["gains"]
    assert wiki["days"][0]["segments"] == change(3, 1) and sum(each["tasks"] for each in wiki["days"][1:]) == 2
    assert wiki["days"][0]["interval"][:10] in tamp.ctl("gains", "wiki").stdout
    assert [(each["dataSource"], each["segments"]) for each in tamp.json("gains", "--since", "P1D")["gains"]] == [("wiki", change(9, 2))]
    assert json.loads(tamp.get("/v1/gains?since=P1D"))["sum"]["tasks"] == 2
    with pytest.raises(urllib.error.HTTPError, match="400"):
        tamp.get("/v1/gains?since=lately")

    assert tamp.json("status")["gains"] == everything["sum"]
    metrics = tamp.get("/metrics")
    assert 'tamp_compacted_segments_total{datasource="wiki",side="before"} 12\n' in metrics
    assert 'tamp_compacted_rows_total{datasource="clicks",side="after"} 70\n' in metrics


def test_what_druid_read_counts_and_not_what_was_planned(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")
    overlord.ending = "hang"
    (task,) = tamp.start().wait_until(overlord.running, "a task")
    database.insert_segments(chunk("wiki", day(1), 1, first=3))
    with overlord.mutex:
        overlord.end(task)
    tamp.settled_tasks(1)
    assert tamp.json("gains")["sum"]["bytes"]["before"] == 4000

"""What a config loses is announced before the first task, and what it doesn't mean to lose is held."""

import json
import random
import re

import pytest

from harness.lab import sample_rows
from harness.scenes import start_leader
from harness.segments import chunk, day
from harness.support import SOURCE

NOT_ACCRA = {"type": "not", "field": {"type": "selector", "dimension": "city", "value": "Accra"}}


def load_field_case(database, tamp, name, **changes):
    case = database.load_case(SOURCE / "t" / "cases" / "field" / f"{name}.tar.zst", tamp.folder)
    tamp.manage(name, **case["config"] | changes)
    return case


def explained(tamp, datasource):
    (candidate,) = tamp.json("--local", "explain", datasource, "2000-01-01/P100Y")["candidates"]
    return candidate


def test_a_first_compaction_is_announced_by_check_status_and_explain(sandbox, tamp):
    load_field_case(sandbox, tamp, "first-compaction")
    (status,) = tamp.json("--local", "status")["dataSources"]
    assert status["forecast"]["dropsData"] == ["dimensionsSpec.dimensions", "granularitySpec.queryGranularity",
                                               "granularitySpec.rollup", "metricsSpec", "transformSpec.filter"]
    assert [loss["columns"] for loss in status["losses"] if loss["kind"] == "columns"] == [["fruit"], ["n"]]
    assert any(loss["kind"] == "types" and "k" in loss["columns"] for loss in status["losses"])
    assert explained(tamp, "first-compaction")["losses"] == status["losses"]
    for shown in (tamp.ctl("--local", "status").stdout, tamp.ctl("check", "--live").stderr,
                  tamp.ctl("--local", "explain", "first-compaction", "2024-03-01/P1D").stdout):
        assert all(loss["message"] in shown for loss in status["losses"])
    assert "may drop the dimensions that it does not list" in tamp.ctl("check").stderr


def test_a_not_that_drops_nulls_comes_with_the_filter_that_keeps_them(sandbox, tamp):
    load_field_case(sandbox, tamp, "exclusions-only", dimensionsSpec=None)
    not_x = {"type": "not", "field": {"type": "selector", "dimension": "late", "value": "x"}}
    tamp.manage("exclusions-only", transformSpec={"filter": not_x})
    keeping = json.loads(re.search(r'null in "late".*keeps them: (\{.*\})', tamp.ctl("check").stderr)[1])
    tamp.manage("exclusions-only", transformSpec={"filter": keeping})
    assert "null" not in tamp.ctl("check").stderr
    tamp.once()
    (task,) = tamp.tasks()
    totals = tamp.json("--local", "tasks", task["id"])["report"]["totals"]
    assert (task["outcome"], totals["rowsIn"], totals["rowsFiltered"]) == ("succeeded", 43, 0)


def test_a_misspelt_filter_column_is_held_with_a_suggestion(sandbox, tamp):
    misspelt = {"filter": {"type": "not", "field": NOT_ACCRA["field"] | {"dimension": "cty"}}}
    load_field_case(sandbox, tamp, "exclusions-only", dimensionsSpec=None, transformSpec=misspelt)
    assert re.search(r'1 interval is held.*did you mean "city"', tamp.ctl("check", "--live").stderr)
    assert "drops 43 of 43 rows" in tamp.ctl("--local", "preview", "--fail-on-loss", status=1).stdout
    tamp.once(status=None)
    assert tamp.tasks() == [] and explained(tamp, "exclusions-only")["reason"]["code"] == "missing_filter_column"


def test_a_key_that_druids_auto_compaction_ignores_drops_nothing(sandbox, tamp):
    load_field_case(sandbox, tamp, "exclusions-only")
    assert "dimensionExclusions: has no effect" in tamp.ctl("check").stderr
    tamp.once()
    assert [each["dimensions"] for each in sandbox.newest_segments("exclusions-only")] == ["city,fruit,k"]


def assert_held_for_timestamps(tamp):
    assert tamp.outcomes() == ["held"]
    reason = explained(tamp, "mixed-query")["reason"]
    assert (reason["code"], reason["setting"]) == ("timestamps_would_move", "granularitySpec.queryGranularity")


def test_granularities_that_do_not_nest_are_held_by_the_merge(sandbox, tamp):
    case = load_field_case(sandbox, tamp, "mixed-query")
    tamp.once(status=None)
    assert_held_for_timestamps(tamp)
    assert len(sandbox.newest_segments("mixed-query")) == len(case["segments"])
    tamp.manage("mixed-query", granularitySpec={"queryGranularity": "NONE"})
    tamp.ctl("--local", "preview", "--fail-on-loss")
    tamp.once()
    assert tamp.verdicts() == ["compacted"]


def test_granularities_that_do_not_nest_never_reach_druid(database, overlord, tamp):
    tamp.configure(deepStorage={"type": "local", "directory": str(tamp.folder)})
    load_field_case(database, tamp, "mixed-query")
    load_field_case(database, tamp, "exclusions-only")
    database.insert_segments(chunk("unreadable", day(1), 2))
    tamp.manage("unreadable")
    tamp.once(status=None)
    sent = {task.datasource: task.payload for task in overlord.tasks.values()}
    assert sent.keys() == {"exclusions-only", "unreadable"} and "dimensionsSpec" not in sent["exclusions-only"]
    assert explained(tamp, "mixed-query")["reason"]["code"] == "timestamps_would_move"


def test_a_result_that_drops_too_many_rows_is_not_published(sandbox, tamp):
    def manage(percent):
        tamp.manage("exclusions-only", transformSpec={"filter": NOT_ACCRA}, tamp={"maxDroppedPercent": percent})

    def metric(name):
        return int(re.search(rf'^{name}{{datasource="exclusions-only"}} (\d+)', tamp.get("/metrics"), re.M)[1])

    case = load_field_case(sandbox, tamp, "exclusions-only")
    manage(1)
    assert "too many for a task" in tamp.ctl("--local", "preview").stdout
    tamp.once(status=None)
    reason = explained(tamp, "exclusions-only")["reason"]
    dropped = int(re.search(r"would drop (\d+) of the interval's 43 rows", reason["message"])[1])
    assert (tamp.outcomes(), reason["code"]) == (["held"], "would_drop_too_many")
    assert len(sandbox.newest_segments("exclusions-only")) == len(case["segments"])
    assert list(tamp.folder.glob("deep/*/tamp_*")) == []

    manage(100 * dropped / 43 + 0.01)
    daemon = start_leader(tamp)
    daemon.wait_until(lambda: metric("tamp_read_rows_total") == 43, "the task to be counted")
    assert metric("tamp_filtered_rows_total") == dropped
    assert f"dropped {dropped} rows" in tamp.ctl("status").stdout


@pytest.mark.overlaps
@pytest.mark.both_releases
@pytest.mark.parametrize("tuning", [
    {}, {"partitionsSpec": {"type": "range", "partitionDimensions": ["id"], "targetRowsPerSegment": 50}}], ids=["dynamic", "range"])
def test_the_audit_stops_a_datasource_after_druids_first_task(tamp, datasource, tuning):
    datasource.ingest(sample_rows(["2020-01-01", "2020-01-02", "2020-01-03"], 20), rows_per_segment=10)
    keep_few = {"type": "in", "dimension": "id", "values": [f"row-{number}" for number in range(0, 60, 10)]}
    tamp.manage(datasource.name, transformSpec={"filter": keep_few}, tuningConfig=tuning,
                tamp={"runner": "druid", "maxDroppedPercent": 50})
    start_leader(tamp)
    (task,) = tamp.settled_tasks(1)
    assert "dropped 18 of the interval's 20 rows" in task["finding"] and "tampctl undo" in task["finding"]
    assert [each["reason"]["code"] for each in tamp.candidates("--local", datasource.name)] == ["dropped_too_many"] * 2


# Their segments cover the same day, and between them have every scalar type, lists, nulls and rolled-up metrics.
MIXABLE = ("auto-scalar", "filter-and-drop", "multi-value", "nulls", "rollup-numeric")


def random_config(dice, dimensions, metrics):
    def some(names):
        return [name for name in names if dice.random() < 0.7]

    choices = {
        "granularitySpec": {"queryGranularity": dice.choice(["NONE", "MINUTE", "HOUR"]), "rollup": dice.random() < 0.5},
        "dimensionsSpec": {"dimensions": some(dimensions) or dimensions[:1]},
        "metricsSpec": [{"type": "doubleSum", "name": name, "fieldName": name} for name in some(metrics)],
        "transformSpec": {"filter": {"type": "not", "field": {"type": "null", "column": dice.choice(dimensions)}}},
        "tuningConfig": {"partitionsSpec": dice.choice([{"type": "dynamic", "maxRowsPerSegment": 100},
                                                        {"type": "hashed", "numShards": 2, "partitionDimensions": dimensions[:1]}])},
    }
    return {key: value for key, value in choices.items() if dice.random() < 0.4}


def insert_random_datasource(sandbox, dice, name, cases):
    pool = [segment for case in dice.sample(cases, dice.choice([1, 1, 2])) for segment in case["segments"]]
    first = pool[0]
    segments = [segment | {"dataSource": name, "version": first["version"], "identifier": None,
                           "shardSpec": {"type": "numbered", "partitionNum": number, "partitions": 0}}
                for number, segment in enumerate(dice.sample(pool, min(len(pool), 3)))]
    assert {segment["interval"] for segment in segments} == {first["interval"]}
    sandbox.insert_segments(segments)
    return [sorted({column for segment in segments for column in segment[key].split(",") if column})
            for key in ("dimensions", "metrics")]


def test_each_random_preview_was_announced_and_equals_the_task_that_follows(sandbox, tamp, tmp_path):
    cases = [sandbox.load_case(name, tmp_path) for name in MIXABLE]
    columns = {}
    for seed in range(30):
        dice, name = random.Random(seed), f"seed-{seed}"
        columns[name] = insert_random_datasource(sandbox, dice, name, cases)
        tamp.manage(name, **random_config(dice, *columns[name]), tamp={"maxAttempts": 1})
    announced = {each["dataSource"]: each["losses"] for each in tamp.json("--local", "status")["dataSources"]}
    previews = json.loads(tamp.ctl("--json", "--local", "preview", "--sample", "30", status=None).stdout)["previews"]
    tamp.once(status=None)
    tasks = {name: (outcome, report) for name, outcome, report in sandbox.query("SELECT datasource, outcome, report FROM tamp.tasks")}
    assert tasks.keys() == columns.keys() == {preview["dataSource"] for preview in previews}

    merged = [preview for preview in previews if preview["rowsOut"] is not None]
    assert len(merged) > 15
    assert {name for name, (outcome, _) in tasks.items() if outcome == "succeeded"} == {each["dataSource"] for each in merged}
    for preview in merged:
        name = preview["dataSource"]
        totals, outputs = json.loads(tasks[name][1])["totals"], sandbox.newest_segments(name)
        assert all(preview[key] == totals[key] for key in ("rowsIn", "rowsOut", "rowsFiltered", "bytesIn", "bytesOut")), name
        assert preview["segmentsOut"] == len(outputs), name
        if preview["rowsOut"] > 0:
            kept = f"{outputs[0]['dimensions']},{outputs[0]['metrics']}".split(",")
            assert set(preview["columnsDropped"]) == {column for group in columns[name] for column in group} - set(kept), name
        named = {column for loss in announced[name] for column in loss["columns"]}
        assert set(preview["columnsDropped"] + preview["columnsRetyped"]) <= named, name
        assert {loss["kind"] for loss in preview["losses"]} - {"types"} <= {loss["kind"] for loss in announced[name]}, name

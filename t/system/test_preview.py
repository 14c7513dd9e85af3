"""`tampctl preview`: a real merge that publishes nothing."""

import json
import shutil
from pathlib import Path

import pytest

from harness.segments import chunk, day


@pytest.fixture
def case(sandbox, tamp, tmp_path):
    tamp.configure(embedded={"scratchDir": str(tmp_path / "scratch")})
    return sandbox.load_case("filter-and-drop", tmp_path, "shop")


def previews(tamp, *arguments, status=0):
    return json.loads(tamp.ctl("--json", "preview", *arguments, status=status).stdout)["previews"]


def test_a_preview_changes_nothing_and_equals_the_task_that_follows(sandbox, tamp, case, tmp_path):
    tamp.manage("shop", **case["config"])
    rows = sandbox.query("SELECT md5(druid_segments::text) FROM druid_segments ORDER BY id")
    (preview,) = previews(tamp)
    assert sandbox.query("SELECT md5(druid_segments::text) FROM druid_segments ORDER BY id") == rows
    assert [*(tmp_path / "scratch").iterdir(), *tmp_path.glob("deep/*")] == []

    tamp.once()
    totals = json.loads(sandbox.query("SELECT report FROM tamp.tasks")[0][0])["totals"]
    (segment,) = sandbox.newest_segments("shop")
    assert all(preview[key] == totals[key] for key in ("rowsIn", "rowsOut", "rowsFiltered", "bytesIn", "bytesOut"))
    assert preview["rowsFiltered"] > 0 and (preview["declined"], preview["error"]) == (None, None)
    assert (preview["segmentsIn"], preview["segmentsOut"]) == (len(case["segments"]), 1)

    def columns(payload):
        return set(f"{payload['dimensions']},{payload['metrics']}".split(",")) - {""}
    before = set().union(*map(columns, case["segments"]))
    assert set(preview["columnsDropped"]) == before - columns(segment) != set()
    assert (preview["columnsIn"], preview["columnsOut"]) == (len(before), len(columns(segment)))
    assert previews(tamp) == [] and "nothing to preview" in tamp.ctl("preview").stdout


@pytest.mark.parametrize("config, kind", [
    ({}, None),
    ({"tuningConfig": {"partitionsSpec": {"type": "hashed", "numShards": 2}}}, None),
    ({"transformSpec": {"filter": {"type": "false"}}}, "rows"),
    ({"granularitySpec": {"queryGranularity": "DAY"}}, "time_precision"),
    ({"dimensionsSpec": {"dimensions": ["unheard_of"]}}, "columns"),
])
def test_the_gate_fails_on_each_kind_of_loss_and_on_nothing_else(tamp, case, config, kind):
    tamp.manage("shop", **config)
    (preview,) = previews(tamp, "--fail-on-loss", status=1 if kind else 0)
    assert {loss["kind"] for loss in preview["losses"]} == ({kind} if kind else set())
    shown = tamp.ctl("preview", "shop").stdout
    assert all(loss["message"] in shown for loss in preview["losses"]) and ("nothing is lost" in shown) == (not kind)


def test_a_column_that_changes_its_type_is_named(sandbox, tamp, tmp_path):
    case = sandbox.load_case("auto-scalar", tmp_path, "typed")
    names = case["segments"][0]["dimensions"].split(",")
    tamp.manage("typed", dimensionsSpec={"dimensions": [{"name": name, "type": "double"} for name in names]})
    (preview,) = previews(tamp, "--fail-on-loss", status=1)
    assert set() < set(preview["columnsRetyped"]) <= set(names)


@pytest.mark.parametrize("handling, kinds", [("ARRAY", []), ("SORTED_SET", ["list_order"])])
def test_lists_are_a_loss_only_if_they_change(sandbox, tamp, tmp_path, handling, kinds):
    case = sandbox.load_case("multi-value", tmp_path, "lists")
    names = case["segments"][0]["dimensions"].split(",")
    tamp.manage("lists", dimensionsSpec={"dimensions": [{"type": "string", "name": name, "multiValueHandling": handling} for name in names]})
    (preview,) = previews(tamp)
    assert [loss["kind"] for loss in preview["losses"] if loss["kind"] == "list_order"] == kinds


def test_the_sample_has_the_largest_interval_and_each_datasource(sandbox, tamp):
    """The files are missing, so each merge fails; the others are still tried."""
    sandbox.insert_segments([row for number in range(1, 10) for row in chunk("wiki", day(number), 9 if number == 4 else 2)])
    sandbox.insert_segments(chunk("logs", day(1), 3) + chunk("other", day(1), 3))
    tamp.manage("wiki")
    tamp.manage("logs")

    def sample(*arguments):
        found = previews(tamp, *arguments, status=1)
        assert all("/nowhere/" in each["error"] and each["rowsOut"] is None for each in found)
        return [(each["dataSource"], each["interval"]) for each in found]
    assert sample("wiki") == [("wiki", day(4)), ("wiki", day(1)), ("wiki", day(9))]
    assert sample() == [("wiki", day(4)), ("wiki", day(9)), ("logs", day(1))]
    assert sample("wiki", day(6, 2)) == [("wiki", day(6)), ("wiki", day(7))]
    assert len(set(sample("--sample", "50"))) == 10
    assert "leaves out 1 datasource" in tamp.ctl("preview", "--sample", "1", status=1).stderr
    assert "has no config" in tamp.ctl("preview", "other", status=1).stderr
    assert "no datasource" in tamp.ctl("preview", "wkii", status=1).stderr
    tamp.ctl("preview", "--sample", "0", status=2)


def test_a_paused_datasource_is_previewed_by_a_read_only_role(sandbox, tamp, case):
    tamp.once()
    tamp.manage("shop")
    tamp.ctl("pause")
    reader = f"reader_{sandbox.name}"
    sandbox.query(f"""CREATE ROLE {reader} LOGIN; GRANT pg_read_all_data TO {reader};
                      ALTER ROLE {reader} SET default_transaction_read_only = on""")
    tamp.configure(database={"conninfo": f"{sandbox.conninfo} user={reader}"}, deepStorage=None)
    (preview,) = previews(tamp, "--local", "--fail-on-loss")
    assert preview["verdict"] == "paused" and preview["rowsOut"] == sum(each["totalRows"] for each in case["segments"])


def test_what_was_not_merged_does_not_pass_the_gate(tamp, case):
    tamp.manage("shop", transformSpec={"filter": {"type": "javascript", "dimension": "x", "function": "f"}})
    (preview,) = previews(tamp)
    assert "javascript" in preview["declined"] and preview["rowsOut"] is None
    assert "can't be ruled out" in tamp.ctl("preview", "--fail-on-loss", status=1).stderr

    path = tamp.manage("shop", granularitySpec={"segmentGranularity": "FORTNIGHT"})
    assert path.name in tamp.ctl("preview", status=2).stderr

    tamp.manage("shop")
    shutil.rmtree(Path(case["segments"][0]["loadSpec"]["path"]))
    assert "failed: segment shop_" in tamp.ctl("preview", status=1).stdout

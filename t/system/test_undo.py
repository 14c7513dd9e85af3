"""tampctl undo in a sandbox. t/undo has the planning, and test_undo_on_druid.py the races."""

import json
import re
import shutil
import uuid
from pathlib import Path

import pytest

from harness.segments import chunk, day, is_tombstone, now_text, segment_id
from harness.support import SOURCE


@pytest.fixture
def case(sandbox, tamp, tmp_path):
    """A day that has been compacted under a filter, by the task `case["task"]`."""
    loaded = sandbox.load_case("filter-and-drop", tmp_path, "wiki")
    tamp.manage("wiki", **loaded["config"], tamp={"minorBelowPercent": 99})
    tamp.once()
    (task,) = tamp.tasks()
    return loaded | {"task": task["id"]}


def files_of(segments):
    return sorted(each["loadSpec"]["path"] for each in segments if not is_tombstone(each))


def visible_files(tamp):
    return files_of(tamp.database.newest_segments("wiki"))


def copy_of(segment, folder, **changes):
    path = shutil.copytree(segment["loadSpec"]["path"], folder / uuid.uuid4().hex / "index")
    copy = segment | {"loadSpec": {"type": "local", "path": f"{path}/"}} | changes
    return copy | {"identifier": segment_id(copy)}


def append(tamp, case):
    visible = tamp.database.newest_segments("wiki")
    shard = {"type": "numbered", "partitionNum": len(visible), "partitions": visible[0]["shardSpec"].get("partitions", 0)}
    added = copy_of(case["segments"][0], tamp.folder, version=visible[0]["version"], shardSpec=shard)
    tamp.database.insert_segments([added])
    return added


def reasons(tamp):
    return [each["reason"]["code"] for each in tamp.candidates("--local", "--all", "wiki")]


def test_the_inputs_come_back_beside_an_append_that_a_minor_has_merged(tamp, case):
    added = append(tamp, case)
    tamp.start()
    minor = tamp.settled_tasks(2)[1]
    assert (minor["mode"], minor["outcome"]) == ("minor", "succeeded")

    result = tamp.json("undo", case["task"], "--wait")
    assert visible_files(tamp) == files_of([*case["segments"], added])
    assert result["state"] == "accepted" and result["message"].startswith("undid 2 tasks")
    (undo,) = result["tasks"]
    assert (undo["mode"], undo["outcome"], undo["finding"]) == ("undo", "succeeded", None)
    assert undo["reason"] == f"undoes {case['task']} and 1 later task"
    assert f"already been undone, by {undo['id']}" in tamp.ctl("undo", minor["id"], status=1).stderr
    assert "is itself an undo" in tamp.ctl("undo", undo["id"], status=1).stderr


@pytest.mark.parametrize("lift", ["retry", "config"])
def test_the_interval_is_held_until_a_retry_or_a_new_config(tamp, case, lift):
    assert tamp.json("undo", case["task"])["state"] == "queued"
    log = tamp.once().log
    assert ": undo of wiki " in log and re.search(r"info +quarantined: wiki .*an operator has undone", log)
    append(tamp, case)
    tamp.once()
    assert reasons(tamp) == ["undone"] and [task["mode"] for task in tamp.tasks()] == ["major", "undo"]
    if lift == "retry":
        tamp.ctl("retry", "wiki")
    else:
        tamp.manage("wiki")
    tamp.once()
    assert reasons(tamp) == ["state_matches"]

    files = len(case["segments"]) + 1
    tamp.ctl("undo", tamp.tasks()[-1]["id"])
    tamp.once()
    assert len(visible_files(tamp)) == files


def test_a_dry_run_needs_only_to_read_and_tells_what_would_change(tamp, sandbox, case):
    role = f"reader_{uuid.uuid4().hex}"
    sandbox.query(f"CREATE ROLE {role} LOGIN IN ROLE pg_read_all_data")
    tamp.configure(database={"conninfo": sandbox.conninfo.replace("user=druid", f"user={role}")})
    outputs = sandbox.newest_segments("wiki")
    (undo,) = tamp.json("undo", "wiki", "--since", "PT1H", "--dry-run")["undos"]
    assert (undo["tasks"], undo["refused"]) == ([case["task"]], None)
    assert undo["hides"]["ids"] == [segment_id(each) for each in outputs]
    assert undo["restores"]["ids"] == [segment_id(each) for each in case["segments"]]
    assert undo["restores"]["bytes"] == sum(each["size"] for each in case["segments"])
    text = tamp.ctl("undo", case["task"], "--dry-run").stdout
    assert case["task"] in text and f"{len(case['segments'])} segments" in text
    assert sandbox.query("SELECT count(*) FROM tamp.requests") == [(0,)]


def test_since_leaves_earlier_tasks_standing(tamp, case):
    first = visible_files(tamp)
    since = now_text()
    added = append(tamp, case)
    tamp.once()
    tamp.start().wait_for_log("leading")
    assert tamp.json("undo", "wiki", "--since", since, "--wait")["message"].startswith("undid 1 task;")
    assert visible_files(tamp) == sorted(first + files_of([added]))
    assert "no task of wiki that has published since" in tamp.ctl("undo", "wiki", "--since", since, status=1).stderr


def test_a_missing_file_refuses_the_undo_and_changes_nothing(tamp, case):
    before = visible_files(tamp)
    lost = case["segments"][-1]
    (Path(lost["loadSpec"]["path"]) / "00000.smoosh").unlink()
    tamp.start().wait_for_log("leading")
    for option in ("--dry-run", "--wait"):
        assert f"the file of segment {segment_id(lost)} is gone" in tamp.ctl("undo", case["task"], option, status=1).stderr
    assert visible_files(tamp) == before and reasons(tamp) == ["state_matches"]
    tamp.ctl("undo", case["task"], "--no-file-check", "--wait")
    assert visible_files(tamp) == files_of(case["segments"])


def test_a_refusal_is_told_without_a_daemon(tamp, sandbox, case):
    killed = segment_id(case["segments"][0])
    sandbox.query("DELETE FROM druid_segments WHERE id = %s", killed)
    assert f"a kill task has deleted its input {killed}" in tamp.ctl("undo", case["task"], status=1).stderr
    sandbox.query("UPDATE tamp.tasks SET lineage = '{'")
    assert "its lineage in the ledger is damaged" in tamp.ctl("undo", case["task"], status=1).stderr
    assert "give --since TIME" in tamp.ctl("undo", "wiki", status=1).stderr
    assert "neither a time" in tamp.ctl("undo", "wiki", "--since", "yesterday", status=2).stderr
    assert sandbox.query("SELECT count(*) FROM tamp.requests") == [(0,)]


def test_an_ingestion_that_comes_after_the_request_is_not_overwritten(tamp, sandbox, case):
    tamp.ctl("pause")
    tamp.ctl("undo", case["task"])
    fresh = copy_of(case["segments"][0], tamp.folder, version="2999-01-01T00:00:00.000Z",
                    shardSpec={"type": "numbered", "partitionNum": 0, "partitions": 1})
    sandbox.insert_segments([fresh])
    assert "has since been replaced" in tamp.once().log
    assert visible_files(tamp) == files_of([fresh]) and tamp.outcomes() == ["succeeded", "declined"]


def test_nothing_is_undone_in_shadow(tamp, case):
    tamp.manage("wiki", **case["config"], tamp={"shadow": True})
    tamp.start().wait_for_log("leading")
    assert "is in shadow" in tamp.ctl("undo", case["task"], "--wait", status=1).stderr
    assert len(tamp.tasks()) == 1


def test_a_change_of_granularity_is_taken_back(tamp, sandbox, tmp_path):
    case = sandbox.load_case("day-to-hour", tmp_path, "wiki")
    tamp.manage("wiki", **case["config"])
    tamp.start()
    (task,) = tamp.settled_tasks(1)
    assert len({each["interval"] for each in sandbox.newest_segments("wiki")}) > 1
    tamp.ctl("undo", task["id"], "--wait")
    assert visible_files(tamp) == files_of(case["segments"])
    assert {each["interval"] for each in sandbox.newest_segments("wiki")} == {task["interval"]}
    assert reasons(tamp) == ["undone"]


def test_a_task_of_a_version_1_ledger_is_too_old(tamp, sandbox):
    tamp.configure(history={"keep": "P36500D"})  # its tasks ran in 1970
    sandbox.query((SOURCE / "t" / "ledger" / "version-1.sql").read_text())
    assert "task done: it is too old to undo" in tamp.ctl("undo", "done", status=1).stderr
    assert "has not ended yet" in tamp.ctl("undo", "open", status=1).stderr
    tamp.once(status=None)
    assert sandbox.query("SELECT max(version) FROM tamp.migrations") == [(2,)]
    assert "task done: it is too old to undo" in tamp.ctl("undo", "done", status=1).stderr


def test_running_tasks_are_stopped_and_each_interval_gets_its_own_answer(tamp, database, overlord):
    """On a fake Overlord, which can keep a task running. Its segments have no files."""
    inputs = chunk("wiki", day(1), 2) + chunk("wiki", day(2), 2)
    database.insert_segments(inputs)
    tamp.manage("wiki")
    tamp.start()
    tamp.settled_tasks(2)
    overlord.ending = "hang"
    database.insert_segments(chunk("wiki", day(3), 2))
    tamp.daemons[-1].wait_until(overlord.running, "a third task")
    database.query("DELETE FROM druid_segments WHERE id = %s", segment_id(inputs[0]))
    refused = tamp.ctl("--json", "undo", "wiki", "--since", "PT1H", "--wait", status=1)
    errors = sorted(task["error"] for task in json.loads(refused.stdout)["tasks"])
    assert "a kill task has deleted its input" in errors[0] and f"the file of segment {segment_id(inputs[2])} is gone" in errors[1]
    assert "nor 1 more" in refused.stderr
    assert (tamp.tasks()[2]["outcome"], tamp.tasks()[2]["error"]) == ("cancelled", "stopped for an operator's undo")

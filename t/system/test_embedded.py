"""The embedded runner in a sandbox: what it publishes, and what becomes of its child and its files."""

import fcntl
import json
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from harness.fake_server import Fault, Reply
from harness.segments import segment_id
from harness.support import wait_until


@pytest.fixture
def case(sandbox, tamp, tmp_path):
    tamp.configure(embedded={"scratchDir": str(tmp_path / "scratch")})
    loaded = sandbox.load_case("nulls", tmp_path)
    tamp.manage("nulls")
    return loaded


def leftovers(tamp):
    return [*(tamp.folder / "scratch").glob("*"), *(tamp.folder / "deep").glob("*/tamp_*")]


def children(daemon):
    threads = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    return [int(pid) for thread in threads for pid in (thread / "children").read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Stall:
    """Holds a child up as it opens its first input."""

    def __init__(self, case):
        self.path = Path(case["segments"][0]["loadSpec"]["path"]) / "version.bin"
        # A write lease makes another process's open() wait, until the kernel's lease-break-time has passed.
        self.previous_handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
        self.file = open(self.path, "rb+")
        fcntl.fcntl(self.file, fcntl.F_SETLEASE, fcntl.F_WRLCK)

    def is_reached(self):
        return fcntl.fcntl(self.file, fcntl.F_GETLEASE) != fcntl.F_WRLCK

    def child_of(self, daemon):
        daemon.wait_until(self.is_reached, "the child to open its input")
        (child,) = children(daemon)
        return child

    def release(self):
        self.file.close()
        signal.signal(signal.SIGIO, self.previous_handler)


@pytest.fixture
def stall(case):
    held = Stall(case)
    yield held
    held.release()


def append_copy(sandbox, case, onto, number):
    source = case["segments"][0]
    folder = case["folder"] / f"late-{number}" / "index"
    shutil.copytree(case["segments"][1]["loadSpec"]["path"], folder)
    late = case["segments"][1] | {"version": onto["version"], "interval": source["interval"],
                                  "loadSpec": {"type": "local", "path": f"{folder}/"},
                                  "shardSpec": {"type": "numbered", "partitionNum": number, "partitions": 0}}
    sandbox.insert_segments([late])
    return late


def test_a_major_publishes_one_verified_segment_and_reports_each_stage(sandbox, tamp, case):
    tamp.once()
    (segment,) = sandbox.newest_segments("nulls")
    assert segment["totalRows"] == sum(each["totalRows"] for each in case["segments"])
    assert segment["size"] == sum(path.stat().st_size for path in Path(segment["loadSpec"]["path"]).iterdir())
    assert sandbox.query("SELECT id FROM druid_segments WHERE version = %s", segment["version"]) == [
        (segment_id(segment),)] == [(segment["identifier"],)]
    (task,) = tamp.tasks()
    assert (task["runner"], task["mode"], task["outcome"]) == ("embedded", "major", "succeeded")
    report = json.loads(sandbox.query("SELECT report FROM tamp.tasks")[0][0])
    assert report["published"]["rows"] == report["totals"]["rowsIn"] == segment["totalRows"]
    assert all(phase["cpuMs"] is not None and phase["waitMs"] is not None for phase in report["phases"][:-1])
    assert report["phases"][-1]["name"] == "publish" and report["finding"] is None
    assert tamp.candidates("--local") == [] and not list((tamp.folder / "scratch").iterdir())


def test_a_minor_carries_the_kept_segment_over_with_its_first_ancestor(sandbox, tamp, case):
    tamp.manage("nulls", tamp={"minorBelowPercent": 99})
    tamp.once()
    (first,) = sandbox.newest_segments("nulls")
    for round_number in (1, 2):
        append_copy(sandbox, case, sandbox.newest_segments("nulls")[0], 10 + round_number)
        tamp.once()
    assert [task["mode"] for task in tamp.tasks()] == ["major", "minor", "minor"]
    segments = sandbox.newest_segments("nulls")
    assert sorted((each["shardSpec"]["partitionNum"], each["shardSpec"]["partitions"]) for each in segments) == [
        (0, 3), (1, 3), (2, 3)]
    (kept,) = [each for each in segments if each["loadSpec"] == first["loadSpec"]]
    assert kept["lastCompactionState"] == first["lastCompactionState"]
    assert sandbox.query("SELECT upgraded_from_segment_id FROM druid_segments WHERE id = %s", segment_id(kept)) == [
        (segment_id(first),)]


@pytest.mark.parametrize("version", ["2999-01-01T00:00:00.000Z", "9999-12-31T23:59:59.999Z", "v9"])
def test_the_version_is_above_the_inputs_whatever_the_clock_says(sandbox, tamp, case, version):
    sandbox.query("DELETE FROM druid_segments")
    sandbox.insert_segments([each | {"version": version} for each in case["segments"]])
    # As in Druid 30's schema.
    sandbox.query("ALTER TABLE druid_segments DROP upgraded_from_segment_id, DROP indexing_state_fingerprint")
    tamp.once()
    (segment,) = sandbox.newest_segments("nulls")
    assert segment["version"] > version


def test_an_append_during_the_merge_is_kept(sandbox, tamp, case, stall):
    daemon = tamp.start()
    stall.child_of(daemon)
    late = append_copy(sandbox, case, case["segments"][0], 9)
    stall.release()
    assert tamp.settled_tasks(1)[0]["outcome"] == "succeeded"
    assert sum(each["totalRows"] for each in sandbox.newest_segments("nulls")) == sum(
        each["totalRows"] for each in [*case["segments"], late])


def test_an_input_that_goes_during_the_merge_preempts_the_task(sandbox, tamp, case, stall):
    stall.child_of(tamp.start())
    sandbox.query("UPDATE druid_segments SET used = false")
    stall.release()
    assert tamp.settled_tasks(1)[0]["outcome"] == "preempted"
    assert sandbox.used_segments("nulls") == [] and leftovers(tamp) == []


def test_nothing_is_written_once_a_druid_has_run(sandbox, tamp, case, stall):
    stall.child_of(tamp.start())
    sandbox.query("CREATE TABLE druid_pendingsegments ()")
    stall.release()
    task = tamp.settled_tasks(1)[0]
    assert task["outcome"] == "failed" and "a Druid has run" in task["error"]
    assert len(sandbox.used_segments("nulls")) == len(case["segments"]) and leftovers(tamp) == []


@pytest.mark.threaded
def test_a_cancel_kills_the_child(tamp, stall):
    child = stall.child_of(tamp.start())
    tamp.ctl("pause")
    tamp.ctl("cancel", tamp.tasks()[0]["id"])
    assert tamp.settled_tasks(1)[0]["outcome"] == "cancelled"
    assert not is_running(child) and leftovers(tamp) == []


def test_a_timeout_fails_the_task(tamp, stall):
    tamp.manage("nulls", tamp={"timeout": "PT2S"})
    daemon = tamp.start()
    task = tamp.settled_tasks(1)[0]
    assert task["outcome"] == "failed" and "timeout" in task["error"]
    assert children(daemon) == [] and leftovers(tamp) == []


@pytest.mark.threaded
def test_a_reload_keeps_a_running_merge_and_the_next_task_gets_the_new_settings(sandbox, tamp, stall, tmp_path):
    daemon = tamp.start()
    child = stall.child_of(daemon)
    sandbox.load_case("nulls", tmp_path / "later", "later")
    tamp.configure(deepStorage={"zip": True}, embedded={"threads": 1})
    tamp.manage("later")
    daemon.signal(signal.SIGHUP)
    daemon.wait_for_log("task_started", 2)
    assert is_running(child)
    stall.release()
    assert [task["outcome"] for task in tamp.settled_tasks(2)] == ["succeeded"] * 2
    zipped = [sandbox.newest_segments(name)[0]["loadSpec"]["path"].endswith(".zip") for name in ("nulls", "later")]
    assert zipped == [False, True] and "task_recovered" not in daemon.log


def test_a_reload_that_moves_deep_storage_cancels_a_running_merge(tamp, stall):
    daemon = tamp.start()
    child = stall.child_of(daemon)
    tamp.configure(deepStorage={"directory": str(tamp.folder / "elsewhere")})
    daemon.signal(signal.SIGHUP)
    (task,) = tamp.settled_tasks(1)
    assert task["outcome"] == "cancelled" and "another deep storage" in task["error"]
    assert not is_running(child) and leftovers(tamp) == []


def test_a_merge_goes_on_without_the_overlord_and_does_not_time_out(database, overlord, tamp, tmp_path):
    held = Stall(database.load_case("nulls", tmp_path))
    tamp.configure(deepStorage={"type": "local", "directory": str(tmp_path / "deep"), "allowOtherLocation": True})
    tamp.manage("nulls", tamp={"runner": "embedded", "timeout": "PT5S"})
    daemon = tamp.start()
    held.child_of(daemon)
    overlord.faults.append(Fault(".*", Reply(502)))
    tamp.wait_for_health("degraded")
    held.release()
    daemon.wait_until(lambda: tamp.json("tasks")["tasks"][0]["phase"] == "publish", "the merge to end")
    tamp.wait_for_polls(6)
    assert [task["state"] for task in tamp.tasks()] == ["running"]


def test_a_crash_of_the_child_fails_only_its_task(tamp, stall):
    daemon = tamp.start()
    os.kill(stall.child_of(daemon), signal.SIGKILL)
    task = tamp.settled_tasks(1)[0]
    assert task["outcome"] == "failed" and "died" in task["error"]
    assert leftovers(tamp) == [] and daemon.stop() == 0


def test_a_merge_that_is_killed_gets_half_the_memory_and_then_goes_to_druid(database, overlord, tamp, tmp_path):
    tamp.configure(deepStorage={"type": "local", "directory": str(tmp_path / "deep"), "allowOtherLocation": True},
                   embedded={"memory": "512MiB"})
    stall = Stall(database.load_case("nulls", tmp_path))
    tamp.manage("nulls", tamp={"runner": "embedded", "retryDelay": "PT0.01S"})
    daemon = tamp.start()
    killed = []
    for memory in 512 << 20, 256 << 20:
        (child,) = daemon.wait_until(lambda: set(children(daemon)) - set(killed), "another child")
        assert str(memory) in daemon.wait_until(Path(f"/proc/{child}/fd/0").read_text, "its request")
        os.kill(child, signal.SIGKILL)
        killed.append(child)
    stall.release()
    tasks = tamp.settled_tasks(3)
    assert [(task["runner"], task["outcome"]) for task in tasks] == [
        ("embedded", "failed"), ("embedded", "declined"), ("druid", "succeeded")]
    assert "tried again with 256" in tasks[1]["error"]


def test_a_child_goes_on_to_a_waiting_task_and_none_stays_idle(database, overlord, tamp, tmp_path):
    """Only beside an Overlord do tasks wait for a child."""
    tamp.configure(deepStorage={"type": "local", "directory": str(tmp_path / "deep"), "allowOtherLocation": True},
                   embedded={"maxTasks": 1})
    overlord.ending = "hang"
    stalls = []
    for name in "first", "second":
        stalls.append(Stall(database.load_case("nulls", tmp_path / name, name)))
        tamp.manage(name, tamp={"runner": "embedded"})
    daemon = tamp.start()
    early = daemon.wait_until(lambda: next(filter(Stall.is_reached, stalls), None), "a merge to begin")
    (late,) = [each for each in stalls if each is not early]
    child = early.child_of(daemon)
    tamp.ctl("pause")
    early.file.close()
    assert late.child_of(daemon) == child
    for each in reversed(stalls):
        each.release()
    wait_until(lambda: children(daemon) == [], "the child to end")


@pytest.mark.parametrize("how", ["term", "kill", "kill_both"])
def test_the_child_ends_with_its_parent_and_the_next_one_starts_clean(sandbox, tamp, stall, how):
    daemon = tamp.start()
    child = stall.child_of(daemon)
    if how == "kill_both":
        daemon.signal(signal.SIGSTOP)
        os.kill(child, signal.SIGKILL)
    daemon.stop() if how == "term" else daemon.kill()
    wait_until(lambda: not is_running(child), "the child to end")
    assert bool(leftovers(tamp)) == (how == "kill_both")
    stall.release()
    tamp.once()
    assert tamp.outcomes() == ["lost", "succeeded"]
    assert leftovers(tamp) == [Path(sandbox.newest_segments("nulls")[0]["loadSpec"]["path"]).parents[1]]


def test_a_limit_on_file_size_fails_the_task_cleanly(sandbox, tamp, tmp_path):
    tamp.configure(embedded={"scratchDir": str(tmp_path / "scratch")})
    tamp.manage("multi-block")
    daemon = tamp.start()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (65536, 65536))
    case = sandbox.load_case("multi-block", tmp_path)
    task = tamp.settled_tasks(1)[0]
    assert task["outcome"] == "failed" and "File too large" in task["error"]
    assert len(sandbox.used_segments("multi-block")) == len(case["segments"]) and leftovers(tamp) == []


def test_a_declined_task_says_why_and_is_not_tried_again(sandbox, tamp, tmp_path):
    sandbox.load_case("type-conflict", tmp_path)
    tamp.manage("type-conflict")
    tamp.once(status=None)
    tamp.once(status=None)
    (task,) = tamp.tasks()
    assert task["outcome"] == "declined" and "column" in task["error"] and leftovers(tamp) == []
    assert [each["verdict"] for each in tamp.candidates("--local")] == ["quarantined"]


def test_recovery_spares_files_that_a_row_names(sandbox, tamp, case):
    tamp.once()
    (segment,) = sandbox.newest_segments("nulls")
    sandbox.query("UPDATE druid_segments SET used = false")
    # As if the ledger had been restored from a backup.
    sandbox.query("UPDATE tamp.tasks SET state = 'running', outcome = NULL")
    assert "files_kept" in tamp.once().log
    assert Path(segment["loadSpec"]["path"]).exists()


def test_the_audit_reports_row_counts_that_disagree(sandbox, tamp, case):
    sandbox.query("DELETE FROM druid_segments")
    sandbox.insert_segments([each | {"totalRows": 1000} for each in case["segments"]])
    daemon = tamp.once(status=None)
    ((finding,),) = sandbox.query("SELECT finding FROM tamp.tasks")
    assert "3,000 rows" in finding and finding in daemon.log
    ((task_id, report),) = sandbox.query("SELECT id, report::json FROM tamp.tasks")
    filed = json.loads((tamp.folder / "deep" / ".tamp" / "reports" / "nulls" / f"{task_id}.json").read_text())
    assert filed == report and filed["finding"] == finding

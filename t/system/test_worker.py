"""The worker runner and the extension on a real Druid, with no deepStorage in tamp.yaml."""

import csv
import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from harness.lab import TEST_FLAGS, DruidError, Lab, sample_rows
from harness.publishing import Appender, Interceptor, LockHolder
from harness.segments import day
from harness.support import BUILD, program, wait_until

COMMIT = "segmentTransactionalReplace"
DAYS = ["2020-01-01", "2020-01-02", "2020-01-03"]
CONCURRENT = {"useConcurrentLocks": True}


def on_workers(tamp, datasource, settings=None, **keys):
    tamp.configure(deepStorage=None)
    tamp.manage(datasource.name, taskContext=CONCURRENT, tamp={"runner": "worker", "minorBelowPercent": 99} | (settings or {}), **keys)


def fill(datasource, days=DAYS[:1]):
    """Gives the rows' ids."""
    rows = sample_rows(days, 30)
    datasource.ingest(rows, rows_per_segment=10)
    return sorted(row["id"] for row in rows)


def druid_tasks(datasource, kind):
    return datasource.lab.request(f"/druid/indexer/v1/tasks?type={kind}&datasource={datasource.name}")


def ended_tasks(datasource):
    return wait_until(lambda: (tasks := druid_tasks(datasource, "tamp")) and all(each["status"] != "RUNNING" for each in tasks) and tasks,
                      "the workers' tasks to end")


def files_of(segments):
    return [[path.read_bytes() for path in sorted(Path(each["loadSpec"]["path"]).iterdir())] for each in segments]


@contextmanager
def replaced_program(lab, script):
    """None leaves the workers with no program."""
    lab.program.unlink()
    if script is not None:
        lab.program.write_text(f"#!/bin/bash\n{script}\n")
        lab.program.chmod(0o755)
    try:
        yield
    finally:
        lab.program.unlink(missing_ok=True)
        lab.program.symlink_to(program("tampseg"))


class Gate:
    """Holds back the requests to tampseg, until it is opened."""

    def __init__(self, folder):
        self.request, self.closed = folder / "request.json", folder / "closed"
        self.closed.touch()
        self.script = f"""exec -a "$0" '{program("tampseg")}' serve < <(IFS= read -r line || exit
            while word=$(cat '{self.closed}' 2> /dev/null) && [[ $line == *"$word"* ]]; do
                echo "$line" > '{self.request}'.$$ && mv '{self.request}'.$$ '{self.request}' && sleep 0.1
            done
            printf '%s\\n' "$line"; exec cat)"""

    def await_merge(self, word=""):
        """With a word, it lets all pass that lack it."""
        self.closed.with_suffix(".draft").write_text(word)
        self.closed.with_suffix(".draft").replace(self.closed)
        return json.loads(wait_until(lambda: self.request.exists() and word in (text := self.request.read_text()) and text,
                                     "the merge to begin"))

    def open(self):
        self.closed.unlink(missing_ok=True)


@contextmanager
def gated(lab, folder):
    gate = Gate(folder)
    with replaced_program(lab, gate.script):
        try:
            yield gate
        finally:
            gate.open()


def compare_with_embedded(lab, tamp, datasource):
    """A major and a minor of three days write the same bytes on both runners."""
    twin = lab.new_datasource()
    ids = fill(datasource, DAYS)
    lab.database.insert_segments(each | {"dataSource": twin.name} for each in datasource.visible_segments())
    wait_until(twin.visible_segments, "the Overlord to see the rows")
    with lab.new_tamp(tamp.folder / "embedded") as other:
        other.manage(twin.name, tamp={"runner": "embedded"})
        other.once()
    on_workers(tamp, datasource)
    tamp.once()
    assert files_of(datasource.visible_segments()) == files_of(twin.visible_segments()) != []
    with Appender(datasource) as appender:
        appender.append(2)
    tamp.once()
    assert [(task["mode"], task["runner"], task["outcome"]) for task in tamp.tasks()] == (
        3 * [("major", "worker", "succeeded")] + [("minor", "worker", "succeeded")])
    assert datasource.values() == sorted(ids + appender.ids) and not datasource.stray_files()


@pytest.mark.overlaps
@pytest.mark.both_releases
def test_it_writes_what_the_embedded_runner_does_and_small_chunks_share_a_task(lab, tamp, datasource):
    compare_with_embedded(lab, tamp, datasource)
    tasks = tamp.tasks()
    succeeded = {each["id"] for each in ended_tasks(datasource) if each["status"] == "SUCCESS"}
    assert succeeded == {task["workerTask"] for task in tasks} and len(succeeded) == 2
    assert [each["id"] for each in druid_tasks(datasource, "noop") if each["id"].startswith("tamp_")] == []

    report = tamp.json("--local", "tasks", tasks[0]["id"])["report"]
    phases = {phase["name"]: phase for phase in report["phases"]}
    assert list(phases) == ["fetch", "decode", "merge", "encode", "write", "verify", "push", "publish"]
    assert [phases[name]["subtasks"]["succeeded"] for name in ("fetch", "push")] == [3, 1] and report["totals"]["rowsOut"] == 30


@pytest.mark.overlaps
@pytest.mark.both_releases
def test_appends_at_each_step_survive_and_a_commit_whose_reply_is_lost_is_sent_once(lab, tamp, datasource):
    with Interceptor(lab) as overlord, Appender(datasource) as appender:
        appender.append(3)
        tamp.configure(overlord={"urls": [overlord.url], "timeout": "PT2M"})
        on_workers(tamp, datasource)
        overlord.before = {"submit": lambda: tamp.ctl("pause"), "lockTryAcquire": appender.append,
                           "segmentListUsed": appender.append, COMMIT: appender.append}
        overlord.lose_reply.add(COMMIT)
        tamp.start()
        (task,) = tamp.settled_tasks(1)
        assert task["outcome"] == "succeeded" and [body["task"]["id"] for body in overlord.sent(COMMIT)] == [task["workerTask"]]
        assert len(appender.ids) == 6 and datasource.values() == sorted(appender.ids)


@pytest.mark.overlaps
@pytest.mark.both_releases
def test_a_preempted_chunk_loses_its_files_and_the_others_of_its_task_are_published(lab, tamp, datasource):
    ids = fill(datasource, DAYS)
    with Interceptor(lab) as overlord, LockHolder(datasource) as ingestion:
        tamp.configure(overlord={"urls": [overlord.url], "timeout": "PT2M"})
        on_workers(tamp, datasource, tuningConfig={"partitionsSpec": {"type": "dynamic", "maxRowsPerSegment": 15}})
        overlord.before["segmentListUsed"] = lambda: ingestion.lock("EXCLUSIVE", day(2))
        tamp.start()
        outcomes = {task["interval"]: task["outcome"] for task in tamp.settled_tasks(3)}
        assert outcomes == {day(1): "succeeded", day(2): "preempted", day(3): "succeeded"}
        # The first try had locked the second day, so its name could not be used again.
        assert [body["task"]["id"][:12] for body in overlord.sent(COMMIT)] == ["tamp_commit_"]
        assert datasource.values() == ids and not datasource.stray_files()


@pytest.mark.overlaps
@pytest.mark.druid37
def test_what_the_merge_declines_goes_to_druid(tamp, datasource):
    ids = fill(datasource)
    tamp.configure(embedded={"memory": "1MiB"})
    on_workers(tamp, datasource)
    tamp.once()
    declined, handed_over = tamp.tasks()
    assert (declined["runner"], declined["outcome"]) == ("worker", "declined") and "raise embedded.memory" in declined["error"]
    assert (handed_over["runner"], handed_over["outcome"]) == ("druid", "succeeded") and datasource.values() == ids


@pytest.mark.overlaps
@pytest.mark.druid37
def test_a_segment_that_cannot_be_fetched_fails_its_own_chunk_alone(tamp, datasource):
    fill(datasource, DAYS[:2])
    gone = datasource.visible_segments()[0]
    shutil.rmtree(gone["loadSpec"]["path"])
    on_workers(tamp, datasource, {"maxAttempts": 1})
    tamp.once(status=1)
    tasks = {task["interval"]: task for task in tamp.tasks()}
    assert tasks[day(2)]["outcome"] == "succeeded" and tasks[day(1)]["outcome"] == "failed"
    assert f"segment {gone['identifier']} can't be fetched" in tasks[day(1)]["error"]


@pytest.mark.overlaps
@pytest.mark.both_releases
def test_a_removal_finds_outputs_that_nobody_has_counted_and_spares_published_ones(lab, tamp, datasource):
    def remove(task_id):
        return lab.wait_for_task(lab.submit({"type": "tamp", "id": f"removal_{task_id}", "dataSource": datasource.name, "version": 1,
                                             "removals": [{"id": task_id, "interval": day(1), "knownOutputs": 0}]}))

    ids = fill(datasource)
    on_workers(tamp, datasource, tuningConfig={"partitionsSpec": {"type": "dynamic", "maxRowsPerSegment": 8}})
    tamp.once()
    (task,) = tamp.tasks()
    (pushed,) = (lab.deep_storage / datasource.name).glob(f"*/{task['id']}")
    shutil.copytree(pushed, pushed.with_name(f"tamp_major_lost_{datasource.name}"))
    assert len({path.parent for path in datasource.stray_files()}) == 4
    assert remove(f"tamp_major_lost_{datasource.name}")["statusCode"] == "SUCCESS" and not datasource.stray_files()
    assert remove(task["id"])["statusCode"] == "FAILED" and datasource.values() == ids


@pytest.mark.overlaps
@pytest.mark.druid37
@pytest.mark.parametrize(("keys", "words"), [
    ({"version": 2}, "its extension speaks version 1 of the protocol, and tampd version 2"),
    ({"context": {"druid.indexer.fork.property.druid.tamp.program": "/bin/true"}}, "only the worker's own properties")])
def test_the_extension_refuses_a_task_that_is_not_for_it(lab, datasource, keys, words):
    status = lab.wait_for_task(lab.submit({"type": "tamp", "id": datasource.name, "dataSource": datasource.name, "version": 1} | keys))
    assert status["statusCode"] == "FAILED" and words in status["errorMsg"]


@pytest.mark.druid37
@pytest.mark.parametrize(("script", "words"), [
    (None, "it can't run tampseg"),
    ("""echo '{"version": 99, "release": "9.9"}'""", "its tampseg 9.9 speaks version 99 of the protocol, and tampd version 1")])
def test_a_worker_without_the_right_program_is_named_and_charges_no_interval(lab, tamp, datasource, script, words):
    fill(datasource, DAYS[:2])
    tamp.configure(maxSlots=1, embedded={"maxTasksPerCommit": 1})
    on_workers(tamp, datasource, {"maxAttempts": 1, "retryDelay": "PT1H"})
    with replaced_program(lab, script):
        assert words in tamp.ctl("check", "--live", status=1).stderr
        tamp.start()
        tamp.settled_tasks(1)
        tamp.wait_for_polls(2)
        verdicts = tamp.candidates("--local", "--all", datasource.name)
        assert [(each["verdict"], each["reason"]["code"]) for each in verdicts] == 2 * [("backing_off", "worker_not_ready")]
        assert all(words in each["reason"]["message"] for each in verdicts)
        assert tamp.database.query(f"SELECT max(failures) FROM {tamp.config['database']['ledgerSchema']}.marks") == [(0,)]
    assert "a worker has the extension, and runs tampseg" in tamp.ctl("check", "--live").stdout
    tamp.ctl("retry", datasource.name)
    wait_until(lambda: tamp.verdicts(datasource.name) == 2 * ["compacted"], "both days to be compacted")


@pytest.mark.both_releases
def test_a_new_tampd_adopts_the_merge_and_shows_it_live(lab, tamp, datasource):
    ids = fill(datasource)
    on_workers(tamp, datasource)
    with gated(lab, tamp.folder) as gate:
        first = tamp.start()
        request = gate.await_merge()
        assert request["threads"] == 2 and request["memory"] == 1 << 30
        first.kill()
        tamp.start()
        wait_until(lambda: tamp.health().get("code") == 200 and [task["phase"] for task in tamp.json("tasks")["tasks"]] == ["fetch"],
                   "a live report")
        gate.open()
        (task,) = tamp.settled_tasks(1)
    assert task["outcome"] == "succeeded" and [each["id"] for each in ended_tasks(datasource)] == [task["workerTask"]]
    assert datasource.values() == ids and not datasource.stray_files()


@pytest.mark.druid37
@pytest.mark.parametrize("outcome", ["cancelled", "failed"])
def test_a_cancel_or_a_timeout_ends_the_merge(lab, tamp, datasource, outcome):
    ids = fill(datasource)
    on_workers(tamp, datasource, {"retryDelay": "PT1H", "timeout": "PT8S" if outcome == "failed" else "PT1H"})
    with gated(lab, tamp.folder) as gate:
        tamp.start()
        gate.await_merge()
        if outcome == "cancelled":
            tamp.ctl("cancel", tamp.tasks()[0]["id"])
        assert [task["outcome"] for task in tamp.settled_tasks(1)] == [outcome]
        gate.open()
        wait_until(lambda: not lab.processes("serve"), "the merge to end")
    assert datasource.values() == ids and not datasource.stray_files()


@pytest.mark.druid37
def test_a_cancel_spares_the_others_of_its_task(lab, tamp, datasource):
    ids = fill(datasource, DAYS[:2])
    on_workers(tamp, datasource, {"retryDelay": "PT1H"})
    with gated(lab, tamp.folder) as gate:
        tamp.start()
        gate.await_merge()
        tamp.ctl("cancel", tamp.tasks()[0]["id"])
        gate.open()
        assert [task["outcome"] for task in tamp.settled_tasks(2)] == ["cancelled", "succeeded"]
    assert datasource.values() == ids and not datasource.stray_files()


@pytest.mark.own_lab
def test_two_middle_managers_share_a_backlog_and_a_killed_peon_leaves_nothing(labs, tmp_path):
    labs.close()
    java = [flag for flag in TEST_FLAGS if "capacity" not in flag] + ["-Ddruid.worker.capacity=1", "-Ddruid.tamp.maxMemory=300MiB"]
    peons = ["-Ddruid.indexer.runner.javaOpts=-XX:TieredStopAtLevel=1"]
    with Lab(33, ("coordinator", "middleManager", "middleManager2"), java + peons, extension=True) as lab, lab.new_tamp(tmp_path) as tamp:
        datasource = lab.new_datasource()
        made = subprocess.run([BUILD / "tools" / "make-fragments", tmp_path / "made", datasource.name, day(1, 4), "DAY", "3", "10",
                               "2020-02-01T00:00:00.000Z", "0"], check=True, capture_output=True, text=True).stdout
        lab.database.insert_segments(json.loads(bytes.fromhex(row[8][2:])) for row in csv.reader(made.splitlines()))
        wait_until(lambda: len(datasource.visible_segments()) == 12 and len(lab.request("/druid/indexer/v1/workers")) == 2,
                   "the Overlord to see the rows and both workers")
        tamp.configure(embedded={"maxTasksPerCommit": 2})
        on_workers(tamp, datasource, {"retryDelay": "PT1S"})

        with gated(lab, tmp_path) as gate:
            tamp.start()
            assert gate.await_merge()["memory"] == 300 << 20
            tasks = wait_until(lambda: len(found := tamp.tasks()) == 4 and found, "all four tasks")
            pushed, doomed = tasks[:2]
            gate.await_merge(doomed["interval"])
            assert doomed["workerTask"] == pushed["workerTask"] and any(pushed["id"] in str(path) for path in datasource.stray_files())
            (peon,) = [pid for pid in lab.processes("peon") if doomed["workerTask"] in Path(f"/proc/{pid}/cmdline").read_text()]
            os.kill(peon, signal.SIGKILL)
        wait_until(lambda: tamp.verdicts(datasource.name) == 4 * ["compacted"], "all days to be compacted", 600)
        assert not datasource.stray_files() and not lab.processes("serve")
        assert sum(tamp.json("--local", "tasks", task["id"])["report"]["totals"]["rowsOut"]
                   for task in tamp.tasks() if task["outcome"] == "succeeded") == 120
        first_two = {task["workerTask"] for task in tasks}
        assert [sum(name in (lab.folder / f"{server}.log").read_text() for name in first_two)
                for server in ("middleManager", "middleManager2")] == [1, 1]


@pytest.mark.own_lab
def test_a_missing_extension_is_named_on_the_overlord_and_on_a_worker(labs, tmp_path):
    def verdict_after(count):
        tamp.once(status=None)
        assert tamp.outcomes() == count * ["held"]
        (verdict,) = tamp.candidates("--local", "--all", datasource.name)
        assert (verdict["verdict"], verdict["reason"]["code"]) == ("backing_off", "worker_not_ready")
        return verdict["reason"]["message"]

    def has_worker():
        with suppress(DruidError):
            return lab.request("/druid/indexer/v1/workers")

    labs.close()
    without = {"LAB_EXTENSIONS": ""}
    impatient = ["-Ddruid.indexer.runner.taskAssignmentTimeout=PT3S", "-Ddruid.zk.service.sessionTimeoutMs=10000"]
    with Lab(37, ("postgres",), [*TEST_FLAGS, *impatient], extension=True) as lab, lab.new_tamp(tmp_path) as tamp:
        lab.run("up", "coordinator", "indexer", env=without)
        datasource = lab.new_datasource()
        fill(datasource)
        on_workers(tamp, datasource, {"retryDelay": "PT1H"})
        assert "the Overlord has not loaded tamp's extension" in tamp.ctl("check", "--live", status=1).stderr
        assert "the Overlord has not loaded tamp's extension" in verdict_after(1)

        lab.run("down", "coordinator")
        lab.run("up", "coordinator")
        wait_until(has_worker, "the Overlord to lead")
        assert "lacks tamp's extension" in tamp.ctl("check", "--live", status=1).stderr
        tamp.ctl("retry", datasource.name)
        assert "lacks tamp's extension" in verdict_after(2)


def test_the_merge_ends_when_its_input_is_closed(tmp_path):
    subprocess.run([BUILD / "tools" / "make-fragments", tmp_path / "made", "wiki", day(1), "DAY", "1", "20000",
                    "2020-02-01T00:00:00.000Z", "0"], check=True, capture_output=True)
    (segment,) = [path.parent for path in (tmp_path / "made").rglob("version.bin")]
    for name in ("scratch", "out"):
        (tmp_path / name).mkdir()
    request = {"version": 1, "dataSource": "wiki", "interval": day(1), "spec": {}, "threads": 1, "memory": 1 << 30,
               "scratchSize": 1 << 34, "scratchFolder": str(tmp_path / "scratch"), "outputFolder": str(tmp_path / "out"),
               "inputs": 200 * [{"id": "one", "folder": str(segment), "interval": day(1), "visible": [day(1)]}]}
    with subprocess.Popen([program("tampseg"), "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert json.loads(process.stdout.readline())["version"] == 1
        print(json.dumps(request), file=process.stdin, flush=True)
        assert not json.loads(process.stdout.readline())["last"]
        process.stdin.close()
        assert not any(json.loads(line)["last"] for line in process.stdout) and process.wait() == 1

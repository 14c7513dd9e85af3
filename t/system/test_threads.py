"""All of tampd's threads at work at once. `./check tsan` runs these, and the others so marked, under TSan."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness.scenes import start_leader
from harness.segments import chunk, day

pytestmark = pytest.mark.threaded

DOCUMENTS = ("/v1/status", "/v1/candidates?all&segments", "/v1/states", "/v1/strips", "/v1/tasks")


@contextmanager
def pestered(tamp, daemon, datasource):
    """Two clients read every route, and the config is reloaded, until the block ends. Each gets at least one turn."""
    stop = threading.Event()

    def read():
        for path in (*DOCUMENTS, f"/v1/explain?dataSource={datasource}&interval=1970-01-01/P100Y"):
            document = json.loads(tamp.get(path))
            assert document["source"] == "daemon"
            for task in document.get("tasks", []):
                assert json.loads(tamp.get(f"/v1/tasks/{task['id']}"))["id"] == task["id"]
        assert "tamp_leader 1" in tamp.get("/metrics")

    def reload():
        reloads = daemon.log.count("config_reloaded")
        daemon.signal(signal.SIGHUP)
        daemon.wait_for_log("config_reloaded", reloads + 1)

    def repeat(action, pause_s):
        action()
        while not stop.wait(pause_s):
            action()

    with ThreadPoolExecutor() as threads:
        pests = [threads.submit(repeat, *each) for each in ((read, 0.05), (read, 0.05), (reload, 1))]
        try:
            yield
        finally:
            stop.set()
    for pest in pests:
        pest.result()


def test_embedded_tasks_run_while_the_api_is_read_and_the_config_reloaded(tamp, sandbox, tmp_path):
    tamp.configure(embedded={"threads": 3})
    cases = [sandbox.load_case(name, tmp_path) for name in ("nulls", "hashed-keys", "rollup-numeric")]
    for case in cases:
        tamp.manage(case["name"], **case["config"], tamp={"shadow": True})
    with pestered(tamp, start_leader(tamp), "nulls"):
        for case in cases:
            tamp.manage(case["name"], **case["config"])
        assert [task["outcome"] for task in tamp.settled_tasks(3)] == ["succeeded"] * 3


def test_druids_tasks_are_steered_while_the_api_is_read_and_the_config_reloaded(tamp, database, overlord):
    database.insert_segments(row for number in range(1, 9) for row in chunk("wiki", day(number), 3))
    tamp.configure(maxSlots=3, pollPeriod="PT0.2S")
    tamp.manage("wiki", tamp={"maxAttempts": 1})
    overlord.ending = lambda task: {day(1): "hang", day(2): "fail"}.get(task.interval, "succeed")
    overlord.duration_s = 0.3
    with pestered(tamp, start_leader(tamp), "wiki"):
        tamp.settled_tasks(7)
        tamp.ctl("pause")
        (hanging,) = tamp.daemons[0].wait_until(overlord.running, "the task that hangs")
        tamp.ctl("cancel", hanging.id)
        outcomes = sorted(task["outcome"] for task in tamp.settled_tasks(8))
    assert outcomes == ["cancelled", "failed"] + ["succeeded"] * 6

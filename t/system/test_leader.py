"""Neither deep storage nor a reload holds the leader up."""

import os
import signal
import socket
import threading

import pytest

from harness.scenes import start_leader
from harness.segments import chunk, day

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}


@pytest.mark.threaded
def test_an_s3_that_never_answers_holds_up_no_druid_task_and_healthz_names_it(tamp, database, overlord):
    database.insert_segments(row for number in range(1, 13) for row in chunk("wiki", day(number), 2))
    tamp.manage("wiki")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        # One request may wait for longer than the whole test, so no task can have waited for one.
        tamp.configure(maxSlots=1, deepStorage={"type": "s3", "bucket": "segments", "region": "us-east-1", "timeout": "PT1H",
                                                "endpoint": f"http://127.0.0.1:{silent.getsockname()[1]}"})
        daemon = tamp.start(env=CREDENTIALS)
        assert [task["outcome"] for task in tamp.settled_tasks(12)] == ["succeeded"] * 12
        health = tamp.wait_for_health("degraded")
        assert health["code"] == 503 and health["leader"]
        assert [name for name, each in health["connections"].items() if each["state"] == "down"] == ["storage"]
        assert "no answer to the upload of the report" in tamp.ctl("status").stderr
        assert daemon.stop() == 0


@pytest.mark.parametrize("slip, complaint", [
    ({"bucket": "s3://segments"}, "bucket"),
    ({"region": "us east"}, "region"),
])
def test_check_and_a_reload_both_refuse_a_slip_in_deep_storage(tamp, database, overlord, slip, complaint):
    tamp.manage("wiki")
    daemon = start_leader(tamp)
    tamp.configure(deepStorage={"type": "s3", "bucket": "segments", "region": "us-east-1"} | slip)
    assert complaint in tamp.ctl("check", status=2).stderr
    daemon.signal(signal.SIGHUP)
    daemon.wait_for_log("reload_refused")
    database.insert_segments(chunk("wiki", day(1), 2))
    assert tamp.settled_tasks(1)[0]["outcome"] == "succeeded" and daemon.stop() == 0
    assert complaint in tamp.once(status=2).log


@pytest.mark.threaded
def test_tasks_start_however_often_sighup_comes(tamp, database, overlord):
    database.insert_segments(row for number in (1, 2, 3) for row in chunk("wiki", day(number), 2))
    for number in range(200):
        tamp.manage(f"idle{number}")
    daemon = start_leader(tamp)
    done, sent = threading.Event(), []

    def storm():
        while not done.wait(0.005):
            daemon.signal(signal.SIGHUP)
            sent.append(1)

    thread = threading.Thread(target=storm)
    thread.start()
    try:
        daemon.wait_for_log("config_reloaded")
        tamp.manage("wiki")
        tamp.settled_tasks(3)
        assert daemon.stop() == 0
    finally:
        done.set()
        thread.join()
    assert daemon.log.count("config_reloaded") < len(sent) / 2


def test_sigterm_does_not_wait_for_a_reload(tamp, database, overlord):
    daemon = start_leader(tamp)
    tamp.configure(overlord={"user": "tamp", "passwordFile": "pipe"})
    os.mkfifo(tamp.folder / "pipe")
    daemon.signal(signal.SIGHUP)
    with open(tamp.folder / "pipe", "wb"):  # returns once the reload is reading it, and gives it nothing
        assert tamp.health()["status"] == "leader"
        assert daemon.stop() == 0 and "config_reloaded" not in daemon.log

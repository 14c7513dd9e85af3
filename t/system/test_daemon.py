"""The loop and the ledger: signals, --once, and what is remembered across a restart."""

import json
import os
import pty
import re
import signal
import socket
import subprocess

import pytest

from harness.segments import chunk, day
from harness.support import free_port, program, wait_until


def test_a_task_is_recorded_before_it_is_sent(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")
    seen = []
    overlord.ending = lambda task: seen.extend(database.query("SELECT state FROM tamp.tasks WHERE id = %s", task.id)) or "succeed"
    tamp.once()
    assert seen == [("intent",)]
    assert [(task["state"], task["outcome"]) for task in tamp.tasks()] == [("settled", "succeeded")]


def test_the_next_task_starts_when_one_ends_and_none_runs_twice(tamp, database, overlord):
    for number in range(1, 6):
        database.insert_segments(chunk("wiki", day(number), 3))
    tamp.configure(pollPeriod="PT1H", maxSlots=1)
    tamp.manage("wiki")
    tamp.once()
    assert sorted(task.interval for task in overlord.tasks.values()) == [day(number) for number in range(1, 6)]
    assert overlord.peak_slots == 1


def test_a_success_that_changes_nothing_is_quarantined_for_good(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")
    overlord.ending = "do_nothing"
    assert "quarantined" in tamp.once().log
    tamp.once()
    assert tamp.outcomes() == ["no_progress"]
    assert tamp.verdicts() == ["quarantined"]


def test_a_failure_backs_off_and_sets_the_exit_status(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki", tamp={"retryDelay": "PT1H"})
    overlord.ending = "fail"
    tamp.once(status=1)
    tamp.once(status=0)
    assert len(overlord.tasks) == 1
    assert tamp.verdicts() == ["backing_off"]


@pytest.mark.threaded
def test_sighup_reloads_but_keeps_the_old_config_if_the_new_is_wrong(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki", tamp={"shadow": True})
    daemon = tamp.start()
    daemon.wait_for_log("catalog_loaded")
    good = tamp.config_path.read_text()
    tamp.manage("wiki")
    wrong = {"maxSlots": good + "maxSlot: 3\n",
             "can't change database (restart tampd)": good.replace("dbname=", "dbname=x"),
             "can't change listen": good.replace(tamp.config["listen"], "'off'"),
             "overlord.passwordFile: can't read": good.replace("overlord:", "overlord:\n  user: a\n  passwordFile: none")}
    for attempt, (complaint, text) in enumerate(wrong.items(), 1):
        tamp.config_path.write_text(text)
        daemon.signal(signal.SIGHUP)
        daemon.wait_for_log("reload_refused", attempt)
        assert complaint in daemon.log
    assert not overlord.tasks
    tamp.config_path.write_text(good)
    daemon.signal(signal.SIGHUP)
    assert tamp.settled_tasks(1)[0]["outcome"] == "succeeded"
    assert daemon.stop() == 0


@pytest.mark.threaded
def test_a_reload_can_add_the_overlord(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")
    tamp.configure(overlord=None)
    tamp.once()
    assert tamp.verdicts() == ["due"] and not tamp.tasks()
    daemon = tamp.start()
    daemon.wait_for_log("leading")
    tamp.configure(overlord={"urls": [overlord.url]})
    daemon.signal(signal.SIGHUP)
    assert tamp.settled_tasks(1)[0]["outcome"] == "succeeded"


def test_sigterm_leaves_druids_task_for_the_next_leader(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")
    overlord.ending = "hang"
    daemon = tamp.start()
    (task,) = daemon.wait_until(overlord.running, "a task")
    assert daemon.stop() == 0
    assert task.status == "RUNNING"
    successor = tamp.start("--once")
    successor.wait_for_log("task_recovered")
    overlord.end(task)
    assert successor.wait() == 0
    assert [(each["id"], each["outcome"]) for each in tamp.tasks()] == [(task.id, "succeeded")]


def test_once_fails_when_a_server_is_missing(tamp, database):
    tamp.configure(overlord={"urls": [f"http://127.0.0.1:{free_port()}"]})
    assert "Overlord" in tamp.once(status=1).log.splitlines()[-1]
    tamp.configure(overlord=None, database={"conninfo": database.through(free_port()).conninfo + " password=hunter2"})
    assert "hunter2" not in tamp.once(status=1).log


def test_a_newer_ledger_is_refused(tamp, database):
    tamp.once()
    database.query("INSERT INTO tamp.migrations VALUES (999)")
    daemon = tamp.start()
    assert daemon.wait() == 2
    assert "version 999" in daemon.log


def test_old_history_is_pruned(tamp, database, overlord):
    for number in range(1, 4):
        database.insert_segments(chunk("wiki", day(number), 2))
    tamp.manage("wiki")
    tamp.once()
    oldest, _, newest = tamp.tasks()
    database.query("UPDATE tamp.tasks SET created_ms = 1 WHERE id = %s", oldest["id"])
    tamp.once()
    assert len(tamp.tasks()) == 2
    tamp.configure(history={"maxTasks": 1})
    tamp.once()
    assert [task["id"] for task in tamp.tasks()] == [newest["id"]]


def test_the_grants_in_the_manual_are_enough(tamp, database, overlord):
    role = f"{database.name}_tampd"
    database.query(f"CREATE ROLE {role} LOGIN; GRANT SELECT ON druid_segments, druid_pendingsegments, "
                   "druid_upgradesegments, druid_indexingstates, druid_config, druid_supervisors, druid_rules, "
                   f"druid_tasklocks TO {role}")
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.configure(database={"conninfo": f"{database.conninfo} user={role}"})
    tamp.manage("wiki")
    assert "CREATE SCHEMA" in tamp.once(status=1).log
    database.query(f"CREATE SCHEMA tamp AUTHORIZATION {role}")
    assert " warning " not in tamp.once().log
    assert tamp.verdicts() == ["compacted"]


def test_logs_are_one_line_an_event(tamp, database, overlord):
    name = "two\nlines \x1b[31m"
    database.insert_segments(chunk(name, day(1), 3))
    tamp.manage(name)
    overlord.ending = "fail"
    assert all(re.match(r"\d{4}-\S+Z \w+ +\w+: [ -~]+$", line) for line in tamp.once(status=1).log.splitlines())
    database.insert_segments(chunk(name, day(2), 3))
    tamp.configure(log={"format": "json"})
    events = [json.loads(line) for line in tamp.once(status=1).log.splitlines()]
    assert any(event["event"] == "task_started" and name in event["message"] for event in events)


def test_a_terminal_is_shown_the_progress_of_long_tasks(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")

    def hang_halfway(task):
        task.report = {"ingestionStatsAndErrors": {"payload": {"rowStats": {"buildSegments": {"processed": 15}}}}}
        return "hang"

    overlord.ending = hang_halfway
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as output, subprocess.Popen([program("tampd"), "-c", tamp.config_path], stderr=terminal) as daemon:
        os.close(terminal)
        try:
            os.set_blocking(screen, False)
            shown = bytearray()
            wait_until(lambda: shown.extend(output.read(65536) or b"") or b"%, for " in shown, "a line of progress")
        finally:
            daemon.kill()
    assert f"wiki {day(1)}: buildSegments, 50%, for " in shown.decode()


def test_systemd_is_told(tamp, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        name = f"tamp-test-{free_port()}"
        manager.bind(f"\0{name}")
        manager.settimeout(60)
        daemon = tamp.start(env={"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "600000"})
        assert [manager.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        for number, state in [(signal.SIGHUP, b"RELOADING=1"), (signal.SIGTERM, b"STOPPING=1")]:
            daemon.signal(number)
            while manager.recv(100) != state:
                pass
        assert daemon.wait() == 0

"""Several daemons on one ledger, and servers that restart, hang or drop replies."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg2
import pytest

from harness.fake_overlord import FakeOverlord
from harness.fake_server import Fault, Reply
from harness.proxy import Proxy
from harness.segments import chunk, day
from harness.support import free_port, require, wait_until


def start_pair(tamp):
    leader = tamp.start()
    leader.wait_for_log("leading")
    tamp.configure(listen=f"127.0.0.1:{free_port()}")
    standby = tamp.start()
    standby.wait_for_log("standing_by")
    return leader, standby


@pytest.mark.threaded
def test_a_standby_adopts_the_task_of_a_killed_leader(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")
    overlord.ending = "hang"
    leader, standby = start_pair(tamp)
    (task,) = leader.wait_until(overlord.running, "a task")
    tamp.wait_for_health("standby")
    assert "another tampd leads" in tamp.once(status=1).log
    leader.kill()
    standby.wait_for_log("task_recovered")
    overlord.end(task)
    standby.wait_for_log("succeeded")
    assert list(overlord.tasks) == [task.id]


def test_a_standby_does_not_wait_for_its_next_poll_to_take_over(tamp, database, overlord):
    """No poll falls due in this test. The one more that it makes is for starting on a catalog of its own term."""
    tamp.configure(pollPeriod="PT1H")
    tamp.manage("wiki")
    leader, standby = start_pair(tamp)
    leader.wait_for_log("catalog_loaded")
    tamp.wait_for_health("standby")
    polls = tamp.polls()
    database.insert_segments(chunk("wiki", day(1), 3))
    overlord.ending = "hang"
    leader.kill()
    standby.wait_for_log("task_started")
    assert tamp.polls() - polls in (1, 2)


def test_a_hung_overlord_keeps_no_standby_from_taking_over(tamp, database, overlord):
    tamp.manage("wiki")
    leader = tamp.start()
    leader.wait_for_log("leading")
    with FakeOverlord(database) as hung:
        hung.faults.append(Fault(".", hang=True))
        tamp.configure(listen=f"127.0.0.1:{free_port()}", overlord={"urls": [hung.url], "timeout": "PT10M"})
        standby = tamp.start()
        standby.wait_until(lambda: hung.requests, "a call to the Overlord")
        assert "standing_by" in standby.log
        leader.kill()
        standby.wait_for_log("leading")


def test_a_frozen_leader_loses_the_lead_and_starts_nothing_when_resumed(tamp, database, overlord):
    tamp.manage("wiki")
    overlord.ending = "hang"
    leader, standby = start_pair(tamp)
    leader.signal(signal.SIGSTOP)
    database.insert_segments(chunk("wiki", day(1), 3))
    standby.wait_for_log("task_started")
    database.insert_segments(chunk("wiki", day(2), 3))
    leader.signal(signal.SIGCONT)
    leader.wait_for_log("lead_lost")
    leader.wait_for_log("recovered")
    standby.wait_until(lambda: len(overlord.tasks) == 2, "both tasks")
    assert "task_started" not in leader.log


def test_a_leader_frozen_before_its_commit_publishes_nothing(tamp, sandbox, tmp_path):
    case = sandbox.load_case("nulls", tmp_path)
    tamp.manage("nulls", **case["config"])
    frozen = tamp.start()
    frozen.wait_for_log("task_started")
    frozen.signal(signal.SIGSTOP)
    tamp.configure(listen=f"127.0.0.1:{free_port()}")
    successor = tamp.start()
    successor.wait_for_log("leading")
    successor.wait_until(lambda: tamp.verdicts() == ["compacted"], "compaction")
    rows = sandbox.query("SELECT id, used FROM druid_segments ORDER BY id")
    frozen.signal(signal.SIGCONT)
    frozen.wait_for_log("lead_lost")
    frozen.wait_for_log("recovered")
    assert sandbox.query("SELECT id, used FROM druid_segments ORDER BY id") == rows
    assert len(rows) == len(case["segments"]) + 1
    assert all(Path(each["loadSpec"]["path"]).exists() for each in sandbox.used_segments("nulls"))


@pytest.mark.threaded
def test_a_hung_overlord_costs_neither_the_lead_nor_the_answers(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")
    with Proxy(int(overlord.url.rsplit(":", 1)[1])) as proxy:
        proxy.mode = "hang"
        tamp.configure(overlord={"urls": [proxy.url], "timeout": "PT3S"})  # twice the lease
        daemon = tamp.start()
        daemon.wait_for_log("retrying: the Overlord")
        tamp.wait_for_health("degraded")
        assert tamp.json("candidates")["source"] == "daemon"
        proxy.mode = "pass"
        daemon.wait_for_log("succeeded")
        assert "lead_lost" not in daemon.log
        daemon.stop()


@pytest.mark.parametrize("how", [signal.SIGINT, pytest.param(signal.SIGQUIT, marks=pytest.mark.threaded)])
def test_a_restart_of_postgresql_repeats_no_task(tamp, postgres, database, overlord, how):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")
    overlord.ending = "hang"
    daemon = tamp.start()
    (task,) = daemon.wait_until(overlord.running, "a task")
    postgres.stop(how)
    try:
        daemon.wait_for_log("lead_lost")
        tamp.wait_for_health("degraded")
        assert [each["verdict"] for each in json.loads(tamp.get("/v1/candidates"))["candidates"]] != []
    finally:
        postgres.start()
    overlord.end(task)
    assert [(each["id"], each["outcome"]) for each in tamp.settled_tasks(1)] == [(task.id, "succeeded")]


@pytest.mark.parametrize("mode", ["hang", "drop_replies"])
def test_a_database_that_hangs_or_drops_replies_is_waited_out(tamp, database, overlord, mode):
    tamp.manage("wiki")
    with Proxy(database.port) as proxy:
        tamp.configure(database={"conninfo": database.through(proxy.port).conninfo, "timeout": "PT2S"})
        daemon = tamp.start()
        daemon.wait_for_log("leading")
        daemon.wait_for_log("catalog_loaded")
        proxy.mode = mode
        daemon.wait_for_log("lead_lost")
        tamp.wait_for_health("degraded")
        database.insert_segments(chunk("wiki", day(1), 3))
        proxy.mode = "pass"
        assert [task["outcome"] for task in tamp.settled_tasks(1)] == ["succeeded"]
        daemon.stop()


def test_an_overlord_that_answers_503_charges_no_interval(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki", tamp={"maxAttempts": 1})
    overlord.faults.append(Fault("POST .*/task$", Reply(503), times=3))
    tamp.once()
    assert tamp.outcomes() == ["succeeded"]


@contextmanager
def pgbouncer(database, mode):
    program = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")
    require(program, "pgbouncer is missing")
    pooled = database.through(free_port())
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        Path(folder, "ini").write_text(
            f"[databases]\n{database.name} = {database.conninfo}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {pooled.port}\nunix_socket_dir =\nauth_type = any\npool_mode = {mode}\n")
        with subprocess.Popen([program, "-q", f"{folder}/ini"], user="postgres" if os.geteuid() == 0 else None) as server:
            def answers():
                try:
                    return pooled.query("SELECT 1")
                except psycopg2.OperationalError:
                    return None
            try:
                wait_until(answers, "pgbouncer")
                yield pooled
            finally:
                server.kill()


@pytest.mark.parametrize("mode, status", [("transaction", 2), ("session", 0)])
def test_only_a_transaction_pooler_is_refused(tamp, database, overlord, mode, status):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")
    with pgbouncer(database, mode) as pooled:
        tamp.configure(database={"conninfo": pooled.conninfo})
        log = tamp.once(status=status).log
    assert ("transaction pooler" in log) == (mode == "transaction")
    assert len(overlord.tasks) == (mode == "session")

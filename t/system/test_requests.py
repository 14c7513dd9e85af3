"""Requests can be seen, tried and stopped; and tasks are found in the ledger, however many there are."""

import json
import re

import pytest

from harness.scenes import start_leader, verdict_counts
from harness.segments import chunk, compaction_state, day


def start_long_run(tamp, database, overlord):
    """A major run over six compacted days on one slot, whose first task hangs. Returns the daemon and the run's id."""
    database.insert_segments(row for number in range(1, 7) for row in chunk("wiki", day(number), 1, state=compaction_state()))
    tamp.configure(maxSlots=1)
    tamp.manage("wiki")
    overlord.ending = "hang"
    tamp.once()
    request = tamp.json("run", "wiki", day(1, days=6), "--major")["request"]
    daemon = start_leader(tamp)
    daemon.wait_until(lambda: overlord.running() and tamp.json("status")["slots"]["used"], "the first task")
    return daemon, request


def request_of(tamp, number):
    (found,) = [each for each in tamp.json("requests")["requests"] if each["id"] == number]
    return found


def test_a_run_shows_its_waiting_work_and_can_be_cancelled(tamp, database, overlord):
    daemon, number = start_long_run(tamp, database, overlord)
    for status in (tamp.json("status"), tamp.json("--local", "status")):
        assert verdict_counts(status) == {"running": 1, "due": 5} and status["forecast"]["tasks"] == 6
        assert [(run["id"], run["waiting"]) for run in status["runs"]] == [(number, 5)]
    assert f"cancel --request {number}" in tamp.ctl("status").stdout
    assert f"request {number} asks for it" in tamp.candidates()[-1]["reason"]["message"]
    assert re.search(rf"{number} +run wiki 2020-01-01/2020-01-07 --major +\S+@\S+ .* running +1 open, 5 waiting",
                     tamp.ctl("requests").stdout)
    assert f"cancel --request {number}" in tamp.ctl("cancel", str(number), status=1).stderr

    assert "1 is being cancelled" in tamp.ctl("cancel", "--request", str(number)).stdout
    assert [task["outcome"] for task in tamp.settled_tasks(1)] == ["cancelled"]
    daemon.stop()
    tamp.once()
    assert len(overlord.tasks) == 1 and tamp.verdicts() == ["compacted"] * 6
    run = request_of(tamp, number)
    assert (run["state"], run["cancelledBy"], run["outcomes"], run["waiting"]) == ("cancelled", number + 1, {"cancelled": 1}, 0)
    assert "already ended: cancelled" in tamp.ctl("cancel", "--request", str(number), status=1).stderr
    assert "no request 99" in tamp.ctl("cancel", "--request", "99", status=1).stderr


def test_a_later_pause_holds_a_run_across_a_restart_and_says_who_and_why(tamp, database, overlord):
    daemon, number = start_long_run(tamp, database, overlord)
    tamp.ctl("pause", "--reason", "moving the \x1b[31m workers")
    overlord.ending = "succeed"
    overlord.end(overlord.running()[0])
    tamp.settled_tasks(1)
    daemon.stop()
    tamp.once()
    assert len(overlord.tasks) == 1 and request_of(tamp, number)["state"] == "paused"
    status = tamp.json("status")
    assert verdict_counts(status) == {"compacted": 1, "paused": 5} and status["runs"][0]["held"]
    assert "@" in status["pause"]["by"] and status["pause"]["until"] is None
    text = tamp.ctl("status").stdout
    assert re.search(r"Paused +for all datasources, by \S+@.*: moving the", text) and "\x1b" not in text

    assert "--for" in tamp.ctl("pause", "--for", "soon", status=2).stderr
    tamp.ctl("pause", "--for", "PT2S")
    until = tamp.json("requests")["requests"][0]["until"]
    start_leader(tamp)
    tasks = tamp.settled_tasks(6)
    assert all(task["created"] >= until for task in tasks[1:]) and not tamp.json("status")["paused"]
    assert (request_of(tamp, number)["state"], request_of(tamp, number)["outcomes"]) == ("done", {"succeeded": 6})


def test_a_dry_run_tells_what_each_interval_would_get_and_stores_nothing(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3) + chunk("wiki", day(2), 1, state=compaction_state()) +
                             chunk("wiki", day(3), 2))
    tamp.manage("wiki", skipOffsetFromLatest="P1Y", skipIntervals=[day(3)])
    command = ("run", "wiki", day(1, days=3), "--dry-run")
    local = tamp.json(*command)
    assert [(each["action"], each["mode"]) for each in local["intervals"]] == [
        ("start", "major"), ("nothing", None), ("leave_out", None)]
    assert (local["tasks"], local["rewriteBytes"], local["leftOut"]) == (1, 3000, 1)

    start_leader(tamp)
    major = tamp.json(*command, "--major")
    assert major["source"] == "daemon" and major["tasks"] == 2
    assert re.search(r"leave out .*skipIntervals(.|\n)*would start 1 task", tamp.ctl(*command).stdout)
    assert "would refuse" in tamp.ctl("run", "wiki", day(9), "--dry-run").stdout
    assert tamp.json("requests")["total"] == 0 and not overlord.tasks


def add_old_tasks(database, count):
    """Task n ran on day n % 10 + 1. Each tenth failed, and each odd one is of another datasource."""
    database.query("""
        INSERT INTO tamp.tasks (id, datasource, start_ms, end_ms, mode, runner, state, outcome, created_ms, finished_ms, report)
        SELECT 'tamp_old_' || n, CASE WHEN n %% 2 = 0 THEN 'wiki' ELSE 'other' END, start, start + 86400000, 'major', 'druid',
               'settled', CASE WHEN n %% 10 = 0 THEN 'failed' ELSE 'succeeded' END, made, made, '{"note": "old"}'
        FROM generate_series(1, %s) AS n, LATERAL (SELECT 1577836800000 + n %% 10 * 86400000::bigint AS start,
             extract(epoch FROM now())::bigint * 1000 - 100000 + n AS made) AS times""", count)


@pytest.mark.threaded
def test_settled_tasks_are_found_in_the_ledger_and_pruned_there(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 1, state=compaction_state()))
    tamp.manage("wiki")
    tamp.configure(history={"maxTasks": 1200})
    tamp.once()
    add_old_tasks(database, 1300)
    start_leader(tamp)

    for where in ((), ("--local",)):
        def numbers(*options, where=where):
            document = tamp.json(*where, "tasks", *options)
            assert document["source"] == ("local" if where else "daemon")
            return [int(task["id"].removeprefix("tamp_old_")) for task in document["tasks"]], document["total"]
        assert numbers() == (list(range(1300, 100, -1)), 1200)
        assert numbers("--offset", "600", "--limit", "501") == (list(range(700, 199, -1)), 1200)
        assert numbers("--datasource", "other") == (list(range(1299, 100, -2)), 600)
        assert numbers("--datasource", "wiki", "--outcome", "failed") == (list(range(1300, 100, -10)), 120)
        assert tamp.json(*where, "tasks", "tamp_old_101")["report"]["note"] == "old"
        assert len(tamp.json(*where, "explain", "wiki", day(1))["candidates"][0]["attempts"]) == 20
    assert "no such task" in tamp.ctl("tasks", "--outcome", "lost").stdout
    assert "--datasource" in tamp.ctl("tasks", "wiki", status=1).stderr


def test_json_gives_every_failure_as_one_document_with_an_error(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 1, state=compaction_state()))
    tamp.manage("wiki")
    start_leader(tamp)

    def failure(*arguments, status):
        document = json.loads(tamp.ctl(*arguments, "--json", status=status).stdout)
        assert set(document["error"]) == {"code", "message", "hint"}
        return document

    assert failure("status", "nosuch", status=1)["error"]["code"] == "not_found"
    assert "nope" in failure("cancel", "nope", status=1)["error"]["message"]
    assert "no_progress" in failure("tasks", "--outcome", "bad", status=2)["error"]["hint"]
    assert "--nonsense" in failure("status", "--nonsense", status=2)["error"]["message"]
    assert failure("run", "wiki", day(9), status=1)["state"] == "refused"
    tamp.manage("wiki", nonsense=1, tamp={"weight": "heavy"})
    assert not failure("check", status=2)["ok"]
    tamp.configure(maxSlot=3)
    assert "maxSlots" in failure("check", status=2)["error"]["hint"]

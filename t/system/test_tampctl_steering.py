"""run, cancel, retry, pause and resume, and the reports of tasks."""

import json
import re
import subprocess

from harness.scenes import start_leader, start_mixed_backlog
from harness.segments import chunk, day
from harness.support import program, wait_until


def verdict_of(tamp, number, datasource="wiki"):
    return tamp.json("explain", datasource, day(number))["candidates"][0]["verdict"]


def test_a_request_stays_queued_until_there_is_a_leader(tamp, database, overlord):
    tamp.manage("wiki")
    assert "tampd" in tamp.ctl("pause", "wiki", status=1).stderr
    tamp.once()
    database.insert_segments(chunk("wiki", day(1), 3))

    assert "no tampd is leading, so it stays queued" in tamp.ctl("pause", "wiki").stderr
    assert verdict_of(tamp, 1) == "paused"
    tamp.once()
    assert not overlord.tasks

    assert tamp.json("resume", "wiki")["state"] == "queued"
    tamp.once()
    assert verdict_of(tamp, 1) == "compacted"


def test_pause_holds_one_datasource_or_all(tamp, database, overlord):
    for name in ("a", "b"):
        tamp.manage(name)
    start_leader(tamp)
    assert tamp.json("pause")["state"] == "accepted"
    assert tamp.ctl("pause", "a").stdout
    database.insert_segments(chunk("a", day(1), 3) + chunk("b", day(1), 3))
    wait_until(lambda: [each["verdict"] for each in tamp.candidates()] == ["paused", "paused"], "both to be paused")
    assert re.search(r"Paused +for all datasources", tamp.ctl("status").stdout) and not overlord.tasks

    tamp.ctl("resume", "a")
    tamp.ctl("resume")
    assert {task["dataSource"] for task in tamp.settled_tasks(2)} == {"a", "b"}


def test_cancel_and_retry(tamp, overlord):
    start_mixed_backlog(tamp, overlord)
    (running,) = overlord.running()
    assert re.search(rf"^{running.id} .* running", tamp.ctl("tasks").stdout, re.M)
    overlord.ending = "succeed"

    assert tamp.json("cancel", running.id)["state"] == "accepted"
    wait_until(lambda: tamp.json("tasks", running.id)["outcome"] == "cancelled", "the task to be cancelled")
    assert "has already ended: cancelled" in tamp.ctl("cancel", running.id, status=1).stderr
    assert 'no task "nonsense"' in tamp.ctl("cancel", "nonsense", status=1).stderr

    tamp.ctl("retry", "wiki", day(1), status=None)
    assert verdict_of(tamp, 12) == "quarantined"
    tamp.ctl("retry", "wiki", day(12))
    wait_until(lambda: verdict_of(tamp, 12) == "compacted", "the day to be compacted")
    created = [task["created"] for task in tamp.json("tasks")["tasks"]]
    assert created == sorted(created, reverse=True)


def test_run_waits_for_its_tasks_and_tells_how_they_ended(tamp, database, overlord):
    database.insert_segments(row for number in (1, 2, 3) for row in chunk("wiki", day(number), 3))
    tamp.manage("wiki", skipOffsetFromLatest="P1Y")
    overlord.ending = "hang"
    start_leader(tamp)

    command = [program("tampctl"), "-c", tamp.config_path, "run", "wiki", day(1, days=2), "--major", "--wait", "--json"]
    with subprocess.Popen(["timeout", "300", *command], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert any("running" in line for line in run.stderr)
        overlord.ending = "succeed"
        for task in overlord.running():
            overlord.end(task)
        output = run.communicate()[0]
    assert run.returncode == 0
    ended = [(task["interval"], task["mode"], task["outcome"], task["report"]["published"]["rows"])
             for task in json.loads(output)["tasks"]]
    assert sorted(ended) == [(day(number), "major", "succeeded", 30) for number in (1, 2)]

    overlord.ending = "fail"
    result = tamp.ctl("run", "wiki", day(3), "--wait", status=1)
    assert re.search(r"State +failed", result.stdout) and "the task was made to fail" in result.stderr
    assert "tampd refused" in tamp.ctl("run", "wiki", day(9), status=1).stderr
    assert "tampd refused" in tamp.ctl("run", "wiki", day(9), "--wait", status=1).stderr


def test_run_stops_waiting_when_no_daemon_leads_and_its_request_stays(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki", skipOffsetFromLatest="P1Y")
    tamp.once()
    errors = tamp.ctl("run", "wiki", day(1), "--wait", status=1).stderr
    assert "no tampd is leading" in errors and "stays queued" in errors and tamp.outcomes() == []
    tamp.once()
    assert tamp.outcomes() == ["succeeded"]


def test_a_run_of_many_tasks_ends_with_a_table_and_a_hand_over_is_no_failure(tamp, database, overlord):
    rows = [row | {"loadSpec": {"type": "hdfs"}} for number in (1, 2, 3) for row in chunk("wiki", day(number), 3)]
    database.insert_segments(rows)
    tamp.configure(deepStorage={"type": "local", "directory": str(tamp.folder / "deep")})
    tamp.manage("wiki", skipOffsetFromLatest="P1Y", tamp={"runner": "embedded"})
    start_leader(tamp)
    table = tamp.ctl("run", "wiki", day(1, days=3), "--wait").stdout
    ended = re.findall(r"^tamp_.* (embedded|druid) .* (\w+)$", table, re.M)
    assert sorted(ended) == 3 * [("druid", "succeeded")] + 3 * [("embedded", "declined")]


def test_the_report_of_an_embedded_task_has_a_gantt_chart(tamp, sandbox, tmp_path):
    case = sandbox.load_case("nulls", tmp_path)
    tamp.manage("nulls", **case["config"])
    tamp.once()
    task_id = tamp.tasks()[0]["id"]
    report = tamp.json("tasks", task_id)["report"]
    text = tamp.ctl("tasks", task_id, env={"LC_ALL": "C"}).stdout

    assert len(report["phases"]) > 1
    for phase in report["phases"]:
        assert re.search(rf"^  {phase['name']} .* (?=[.#]{{40}} )\.*#+\.* ", text, re.M)
    assert re.search(rf"whole task +rows out +{report['published']['rows']:,}$", text, re.M)
    assert "█" in tamp.ctl("tasks", task_id, env={"LC_ALL": "C.UTF-8"}).stdout

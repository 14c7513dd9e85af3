"""What the leader does with open tasks and commands that no longer fit its config or its ledger."""

from harness.segments import chunk, day
from harness.support import wait_until


def start_hanging_task(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    overlord.ending = "hang"
    tamp.manage("wiki")
    daemon = tamp.start()
    daemon.wait_until(overlord.running, "the task to start")
    return daemon


def test_a_task_whose_runner_is_gone_ends_as_lost(tamp, database, overlord):
    start_hanging_task(tamp, database, overlord).stop()
    tamp.configure(overlord=None)
    tamp.start()
    (task,) = tamp.settled_tasks(1)
    assert task["outcome"] == "lost" and "no longer enables its runner" in task["error"]


def test_the_leader_refuses_to_cancel_a_task_that_has_ended_or_never_was(tamp, database, overlord):
    start_hanging_task(tamp, database, overlord)
    overlord.end(overlord.running()[0])
    (task,) = tamp.settled_tasks(1)
    # tampctl looks first, so only a race brings these to the leader.
    for task_id in task["id"], "nonsense":
        database.query("""INSERT INTO tamp.requests (kind, datasource, start_ms, end_ms, task_id, created_ms)
                          VALUES ('cancel', '', 0, 0, %s, extract(epoch FROM now()) * 1000); NOTIFY tamp_requests""", task_id)
    wait_until(lambda: not database.query("SELECT FROM tamp.requests WHERE accepted IS NULL"), "the answers")
    (ended, unknown) = database.query("SELECT accepted, answer FROM tamp.requests ORDER BY id")
    assert ended == (False, f"task {task['id']} has already ended")
    assert not unknown[0] and "there is no task nonsense" in unknown[1]


def test_a_warning_of_the_catalog_is_logged_once(tamp, database):
    database.query("INSERT INTO druid_rules VALUES ('r', 'wiki', '1', 'not JSON')")
    daemon = tamp.start()
    daemon.wait_for_log("leading")
    tamp.wait_for_polls(3)
    assert daemon.log.count("catalog_warning") == 1 and "row wiki" in daemon.log

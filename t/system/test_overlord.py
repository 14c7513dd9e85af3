"""The Overlord client and the Druid runner, against a fake that has the faults and the size that the lab can't give."""

import pytest

from harness.fake_overlord import API, FakeOverlord
from harness.fake_server import Fault, Reply, make_certificate
from harness.proxy import Proxy
from harness.segments import chunk, day
from harness.support import basic_authorization

SUBMIT = f"POST {API}/task$"
SECRET = "s3cr3t-word"


@pytest.fixture(autouse=True)
def one_due_day(tamp, database):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")


def add_due_days(database, count):
    database.insert_segments(segment for number in range(count) for segment in chunk("wiki", day(number + 2), 2))


def use_password(tamp):
    (tamp.folder / "password").write_bytes(f"\ufeff{SECRET}\r\n".encode())
    tamp.configure(overlord={"user": "tamp", "passwordFile": "password"})
    return basic_authorization("tamp", SECRET)


def failed_check(tamp):
    result = tamp.ctl("check", "--live", status=1)
    assert SECRET not in result.stdout + result.stderr
    return result.stdout + result.stderr


def start_hanging_task(tamp, overlord):
    overlord.ending = "hang"
    daemon = tamp.start()
    daemon.wait_until(lambda: overlord.count("/status$") and overlord.running(), "a task")
    daemon.wait_until(lambda: tamp.tasks()[0]["state"] == "running", "the task to be recorded as running")
    return overlord.running()[0]


def test_urls_that_refuse_hang_or_have_no_leader_are_passed_over(tamp, database, overlord):
    with Proxy(overlord.server_port) as refusing, FakeOverlord(database) as hanging, FakeOverlord(database) as leaderless:
        refusing.mode = "refuse"
        hanging.faults.append(Fault("", hang=True))
        leaderless.faults.append(Fault("", Reply(503, "<html>no leader</html>")))
        tamp.configure(overlord={"urls": [refusing.url, hanging.url, leaderless.url, overlord.url + "/"], "timeout": "PT12S"})
        tamp.once()
        # Once each, and again only if a busy machine makes the last one miss its share of the timeout.
        assert 0 < len(hanging.requests) == len(leaderless.requests) < len(overlord.requests) / 4
    assert tamp.outcomes() == ["succeeded"]


def test_credentials_follow_the_leader_when_it_changes(tamp, database, overlord):
    with FakeOverlord(database) as first, FakeOverlord(database) as second:
        overlord.authorization = first.authorization = second.authorization = use_password(tamp)
        overlord.leader = first.url
        task = start_hanging_task(tamp, first)
        second.tasks = first.tasks
        overlord.leader = first.leader = second.url
        second.end(task)
        assert tamp.settled_tasks(1)[0]["outcome"] == "succeeded"
        assert overlord.count(SUBMIT) == 0


@pytest.mark.parametrize("status, path", [(307, "/login"), (302, f"{API}/totalWorkerCapacity"),
                                          (307, f"{API}/totalWorkerCapacity")])
def test_a_redirect_to_anything_but_the_leader_is_not_followed(tamp, database, overlord, status, path):
    use_password(tamp)
    with FakeOverlord(database) as stranger:
        overlord.faults.append(Fault("Capacity", Reply(status, headers={"Location": stranger.url + path})))
        assert "redirects" in (message := failed_check(tamp)) or "302" in message
        assert stranger.requests == []


def test_a_leader_cannot_pass_the_credentials_on(tamp, database, overlord):
    use_password(tamp)
    with FakeOverlord(database) as leader, FakeOverlord(database) as stranger:
        overlord.leader, leader.leader = leader.url, stranger.url
        assert "no longer leads" in failed_check(tamp)
        assert stranger.requests == []


def test_overlords_that_redirect_to_each_other_are_given_up(tamp, database, overlord):
    with FakeOverlord(database) as other:
        overlord.leader, other.leader = other.url, overlord.url
        tamp.configure(overlord={"urls": [overlord.url, other.url]})
        assert "redirect to each other" in failed_check(tamp)


def test_tls_needs_a_trusted_certificate_and_is_never_left(tamp, database, overlord, tmp_path):
    with FakeOverlord(database, make_certificate(tmp_path)) as secure:
        secure.authorization = use_password(tamp)
        tamp.configure(overlord={"urls": [secure.url]})
        assert "caFile" in failed_check(tamp)
        assert secure.requests == []
        tamp.configure(overlord={"caFile": "certificate.pem"})
        tamp.once()
        assert tamp.outcomes() == ["succeeded"]
        secure.leader = overlord.url
        assert "from https to http" in failed_check(tamp)
        assert overlord.requests == []


def test_a_password_in_a_url_is_refused_and_not_shown(tamp, overlord):
    tamp.configure(overlord={"urls": [overlord.url.replace("//", f"//tamp:{SECRET}@")]})
    log = tamp.once(status=2).log
    assert "overlord.urls" in log and SECRET not in log


def test_an_address_that_led_once_is_not_trusted_for_ever(tamp, database, overlord):
    with FakeOverlord(database) as former:
        overlord.leader = former.url
        tamp.manage("wiki", tamp={"shadow": True})
        daemon = tamp.start()
        daemon.wait_until(lambda: former.count("GET /status"), "a survey")
        former.faults.append(Fault("", Reply(404, "some other server")))
        overlord.leader = None
        daemon.wait_until(lambda: overlord.count("/activeLocks"), "a survey of the new leader")


def test_loopback_is_reached_without_the_proxy(tamp, database, overlord):
    with FakeOverlord(database) as proxy:
        tamp.once(env={"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""})
        assert (tamp.outcomes(), proxy.requests) == (["succeeded"], [])


@pytest.mark.parametrize("reply, complaint", [(Reply(body="<html>a login page</html>"), "not JSON"),
                                              (Reply(body={"tasks": 1}), "no list"),
                                              (Reply(body=" " * 3_000_000), "over the limit")])
def test_a_reply_that_makes_no_sense_is_named(tamp, overlord, reply, complaint):
    tamp.configure(overlord={"maxReplySize": 2_000_000})
    overlord.faults.append(Fault("/tasks", reply))
    assert complaint in failed_check(tamp)


@pytest.mark.parametrize("fault", [
    pytest.param(Fault(SUBMIT, carry_out=True), id="reply dropped"),
    pytest.param(Fault(SUBMIT, Reply(504), carry_out=True), id="gateway timeout"),
    pytest.param(Fault(SUBMIT, Reply(503), times=1), id="no leader"),
    pytest.param(Fault(SUBMIT, Reply(429, headers={"Retry-After": "1"}), times=1), id="queue full"),
])
def test_a_troubled_submission_makes_one_task(tamp, overlord, fault):
    overlord.faults.append(fault)
    tamp.once()
    assert tamp.outcomes() == ["succeeded"]
    assert len(overlord.tasks) == 1


def test_a_rejected_task_fails_with_druids_words(tamp, overlord):
    overlord.faults.append(Fault(SUBMIT, Reply(400, {"error": "Could not resolve type id 'thetaSketch'"})))
    tamp.once(status=1)
    (task,) = tamp.tasks()
    assert task["outcome"] == "failed" and "thetaSketch" in task["error"]


def test_a_task_that_keeps_breaking_the_overlord_fails_after_three_sends(tamp, overlord):
    overlord.faults.append(Fault(SUBMIT, Reply(500, {"error": "NullPointerException"})))
    tamp.start()
    task = tamp.settled_tasks(1)[0]
    assert (task["outcome"], overlord.count(SUBMIT)) == ("failed", 3) and "NullPointerException" in task["error"]


@pytest.mark.parametrize("arrived, appended, expected", [(True, False, ["succeeded"]), (False, False, ["succeeded"]),
                                                         (False, True, ["lost"])])
def test_an_intent_from_before_a_crash_is_sent_again_only_on_the_same_inputs(tamp, database, overlord, arrived, appended,
                                                                             expected):
    overlord.faults.append(Fault(SUBMIT, hang=True, carry_out=arrived))
    daemon = tamp.start()
    daemon.wait_until(lambda: overlord.count(SUBMIT), "the submission")
    daemon.kill()
    overlord.faults.clear()
    (intent,) = tamp.tasks()
    assert intent["state"] == "intent"
    if appended:
        database.insert_segments(chunk("wiki", day(1), 1, first=3))
    tamp.once()
    assert tamp.outcomes()[:1] == expected
    assert (intent["id"] in overlord.tasks) != appended
    assert overlord.count(SUBMIT) == 1 or not arrived


@pytest.mark.parametrize("newcomer, sent", [
    pytest.param(chunk("wiki", day(1, days=31), 1, version="2021"), False, id="a month over the day"),
    pytest.param(chunk("wiki", day(1, days=31), 1, version="2019"), True, id="a month under the day"),
    pytest.param(chunk("wiki", day(1), 1, first=3), True, id="an append"),
])
def test_a_task_is_not_sent_once_a_segment_crosses_its_edge(tamp, database, overlord, newcomer, sent):
    """The newcomer is published after the planning, while the task ahead is being sent."""
    database.insert_segments(chunk("wiki", day(40), 100))
    overlord.ending = "hang"
    overlord.faults.append(Fault(SUBMIT, Reply(), hang=True, carry_out=True, times=1))
    tamp.configure(pollPeriod="PT1H", submitInterval="PT0S")
    daemon = tamp.start()
    daemon.wait_until(overlord.running, "the task ahead")
    database.insert_segments(newcomer)
    overlord.faults.clear()

    def past_intent():
        return [task for task in tamp.tasks() if task["interval"] == day(1) and task["state"] != "intent"]
    task = daemon.wait_until(past_intent, "the task behind")[0]
    assert (task["outcome"], task["id"] in overlord.tasks) == ((None, True) if sent else ("preempted", False))


@pytest.mark.parametrize("newcomer, outcome", [
    pytest.param(chunk("wiki", day(1, days=31), 1, version="2021"), "preempted", id="a month over the day"),
    pytest.param(chunk("wiki", day(1), 1, first=3), "succeeded", id="an append"),
])
def test_a_task_is_shut_down_if_a_segment_crossed_its_edge_before_it_got_its_lock(tamp, database, overlord, newcomer,
                                                                                  outcome):
    task = start_hanging_task(tamp, overlord)
    tamp.ctl("pause")
    database.insert_segments(newcomer)
    with overlord.mutex:
        overlord.add_lock("wiki", day(1), group=task.id, priority=25)
        looks = overlord.count("/action")
    tamp.daemons[0].wait_until(lambda: task.error or overlord.count("/action") >= looks + 2, "a look at its locks")
    overlord.end(task)
    assert tamp.settled_tasks(1)[0]["outcome"] == outcome


def test_the_edges_are_checked_as_soon_as_a_task_has_stopped_waiting(tamp, database, overlord):
    def wait_for_a_lock(task):
        task.runner_status = "WAITING"
        return "hang"

    overlord.ending = wait_for_a_lock
    daemon = tamp.start()
    daemon.wait_until(lambda: overlord.count("/action"), "a heartbeat")
    (task,) = overlord.running()
    database.insert_segments(chunk("wiki", day(1, days=31), 1, version="2021"))
    with overlord.mutex:
        overlord.add_lock("wiki", day(1), group=task.id, priority=25)
        task.runner_status = "RUNNING"
        overlord.requests.clear()
    daemon.wait_until(lambda: task.error, "its shutdown")
    about_task = [request.path.split("/")[-1] for request in overlord.requests if task.id in request.path]
    assert about_task[:about_task.index("shutdown")].count("status") <= 1


def test_a_task_that_the_overlord_forgets_is_lost(tamp, overlord):
    start_hanging_task(tamp, overlord)
    overlord.tasks.clear()
    assert tamp.settled_tasks(1)[0]["outcome"] == "lost"


def test_a_task_that_the_overlord_drops_as_it_queues_it_is_lost_and_runs_again(tamp, overlord):
    task = start_hanging_task(tamp, overlord)
    overlord.ending = "succeed"
    overlord.end(task, "fail", "Encountered error[org.apache.druid.java.util.common.ISE: Unable to grant lock to inactive "
                               f"Task [{task.id}]] while waiting for task to be ready. See Overlord logs for more details.")
    tamp.daemons[0].wait_for_log("task_finished")
    assert f"{task.id}: lost" in tamp.daemons[0].log
    assert tamp.settled_tasks(1)[0]["outcome"] == "succeeded"


def test_a_gateway_that_finds_nothing_ends_no_task(tamp, overlord):
    task = start_hanging_task(tamp, overlord)
    # The route goes while tampd asks about the task, so that no other call finds it out first.
    asking = f"{task.id}/status"
    with overlord.mutex:
        overlord.faults.append(Fault(asking, Reply(404, "no route"), hang=True))
        overlord.requests.clear()
    tamp.daemons[0].wait_until(lambda: overlord.count(asking), "a look at the task")
    overlord.faults[:] = [Fault(".", Reply(404, "no route"))]
    tamp.daemons[0].wait_for_log("no route")
    tamp.wait_for_polls(2)
    overlord.faults.clear()
    overlord.end(task)
    assert tamp.settled_tasks(1)[0]["outcome"] == "succeeded"


def test_a_status_that_makes_no_sense_ends_no_task(tamp, overlord):
    task = start_hanging_task(tamp, overlord)
    task.status = "MIGRATING"
    tamp.daemons[0].wait_for_log('unknown status "MIGRATING"')
    task.status = "RUNNING"
    overlord.end(task)
    assert tamp.settled_tasks(1)[0]["outcome"] == "succeeded"


@pytest.mark.parametrize("exception, outcome", [("java.io.IOException: No space left on device", "failed"),
                                                ("ISE: Lock revoked: [TimeChunkLock]", "preempted")])
def test_the_log_tells_a_failure_from_a_lost_lock(tamp, overlord, exception, outcome):
    task = start_hanging_task(tamp, overlord)
    task.log = f"WARN Failed to run indexSpec\n{exception}\n\tat somewhere\n"
    overlord.end(task, "fail", "Ran [1] specs, [0] succeeded, [1] failed")
    settled = tamp.settled_tasks(1)[0]
    assert settled["outcome"] == outcome and exception in settled["error"]


def test_a_report_shows_progress_but_only_the_overlord_declares_success(tamp, overlord):
    task = start_hanging_task(tamp, overlord)

    def report_after(state, rows):
        task.report = {"ingestionStatsAndErrors": {"payload": {
            "ingestionState": state, "rowStats": {"totals": {"buildSegments": {"processed": rows}}}}}}

        def caught_up():
            report = tamp.json("tasks", task.id)["report"]
            return report if report and report["totals"]["rowsIn"] == rows else None
        return tamp.daemons[-1].wait_until(caught_up, f"a report of {rows} rows")

    halfway = report_after("BUILD_SEGMENTS", 15)
    assert (halfway["phase"], halfway["progress"], halfway["totals"]["bytesIn"]) == ("buildSegments", 0.5, None)
    claimed = report_after("COMPLETED", 30)
    assert not claimed["complete"] and claimed["progress"] < 1 and claimed["rowsPerSecond"] > 0
    overlord.end(task, "fail")
    assert tamp.settled_tasks(1)[0]["outcome"] == "failed"


def test_a_success_that_changes_nothing_is_not_repeated(tamp, overlord):
    """Scenario 3."""
    overlord.ending = "do_nothing"
    tamp.once(status=None)
    tamp.once(status=None)
    assert tamp.outcomes() == ["no_progress"]
    assert [candidate["verdict"] for candidate in tamp.candidates()] == ["quarantined"]


def test_an_overlord_that_hangs_costs_one_deadline_for_all_tasks(tamp, database, overlord):
    add_due_days(database, 19)
    tamp.configure(maxSlots=20, submitInterval="PT0S", overlord={"timeout": "PT2S"})
    overlord.ending = "hang"
    daemon = tamp.start()
    daemon.wait_until(lambda: len(overlord.running()) == 20, "20 tasks")
    overlord.faults.append(Fault("/task/.*/status", hang=True))
    asked = overlord.count("/task/.*/status")
    daemon.wait_until(lambda: overlord.count("/task/.*/status") > asked, "a call to hang")
    surveys = overlord.count("Capacity")
    daemon.wait_until(lambda: overlord.count("Capacity") > surveys, "other work to go on")
    assert overlord.count("/task/.*/status") - asked < 10


def foreign_task(name, **keys):
    return {"type": "compact", "id": name, "dataSource": "other",
            "ioConfig": {"inputSpec": {"type": "interval", "interval": day(1)}}} | keys


def test_tasks_of_others_use_up_slots_as_druid_counts_them(tamp, database, overlord):
    """Scenario 20. Their payloads are read only once."""
    overlord.ending = "hang"
    overlord.add_task(foreign_task("native", tuningConfig={"maxNumConcurrentSubTasks": 4})).runner_status = "PENDING"
    overlord.add_task(foreign_task("msq", compactionRunner={"type": "msq"}, context={"maxNumTasks": 4}))
    add_due_days(database, 2)
    tamp.configure(maxSlots=10, pollPeriod="PT0.2S")
    daemon = tamp.start()
    daemon.wait_until(lambda: overlord.count(SUBMIT), "a task")
    surveys = overlord.count("Capacity")
    daemon.wait_until(lambda: overlord.count("Capacity") >= surveys + 3, "further surveys")
    assert (overlord.count(SUBMIT), overlord.peak_slots) == (1, 10)
    assert overlord.count("/task/native$") == 1


def test_max_slots_holds_however_large_the_cluster(tamp, database, overlord):
    """Scenario 21."""
    overlord.capacity = 540
    overlord.ending = "hang"
    add_due_days(database, 69)
    tamp.configure(maxSlots=40, submitInterval="PT0S")
    daemon = tamp.start("--once")
    daemon.wait_until(lambda: len(overlord.running()) >= 40, "40 tasks")
    overlord.ending = "succeed"
    for task in overlord.running():
        overlord.end(task)
    assert daemon.wait() == 0
    assert (len(overlord.tasks), overlord.peak_slots) == (70, 40)


def test_locks_are_found_on_a_druid_that_has_no_list_of_them(tamp, overlord):
    overlord.version = "30.0.1"
    overlord.faults.append(Fault("activeLocks", Reply(404)))
    overlord.add_task({"type": "index_kafka", "id": "stream", "dataSource": "wiki"})
    overlord.add_lock("wiki", day(1), group="stream")
    tamp.once()
    assert overlord.count(SUBMIT) == 0
    assert [candidate["verdict"] for candidate in tamp.candidates()] == ["locked"]

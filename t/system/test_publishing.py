"""The embedded runner and the audit on a real Druid. Each trap of the protocol is sprung at the step where it bites,
and the Broker then has to give every row exactly once."""

import json
import runpy
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.lab import sample_rows
from harness.publishing import Appender, Interceptor, LockHolder, row_id_of
from harness.segments import day, is_tombstone, segment_id
from harness.support import SOURCE, wait_until

COMMIT = "segmentTransactionalReplace"
pytestmark = pytest.mark.overlaps


@contextmanager
def stage(tamp, datasource, granularity="DAY", **keys):
    """Three appended segments that one major will merge, with tampd's calls to the Overlord in the test's hands."""
    with Interceptor(datasource.lab) as overlord, Appender(datasource) as appender:
        appender.append(3, granularity=granularity)
        tamp.configure(overlord={"urls": [overlord.url], "timeout": "PT2M"}, embedded={"placeholderRunTime": "PT8S"})
        settings = {"runner": "embedded", "minorBelowPercent": 99} | keys.pop("settings", {})
        tamp.manage(datasource.name, **{"tamp": settings, "taskContext": {"useConcurrentLocks": True}} | keys)
        yield overlord, appender
        for daemon in tamp.daemons:
            daemon.stop()
        assert datasource.values() == sorted(appender.ids)
        named = {Path(each["loadSpec"]["path"]).parents[1] for each in all_rows(datasource) if each["loadSpec"]["path"]}
        assert set((datasource.lab.deep_storage / datasource.name).glob("tamp_*")) <= named
        placeholders = [body["task"]["id"] for body in overlord.sent(COMMIT)]
        assert len(placeholders) == len(set(placeholders))


def all_rows(datasource):
    return datasource.lab.database.used_segments(datasource.name)


def first_task(tamp, overlord):
    """Pauses after it, so that what a test sees is that task's work alone."""
    overlord.before["submit"] = lambda earlier=overlord.before.get("submit", lambda: None): (tamp.ctl("pause"), earlier())
    tamp.start()
    return tamp.settled_tasks(1)[0]


def finding(tamp):
    return tamp.database.query(f"SELECT max(finding) FROM {tamp.config['database']['ledgerSchema']}.tasks")[0][0]


def append_unrecorded(appender, segment=None):
    """As an append does that looked for locks just before they were granted."""
    segment = segment or appender.allocate()
    appender.commit(segment)
    appender.lab.database.query("DELETE FROM druid_upgradesegments WHERE id = "
                                "(SELECT max(id) FROM druid_upgradesegments WHERE segment_id = %s)", segment_id(segment))


@pytest.mark.both_releases
def test_a_major_then_a_minor_and_a_kill_task_leaves_every_visible_file(lab, tamp, datasource):
    with stage(tamp, datasource) as (_, appender):
        tamp.once()
        (compacted,) = datasource.visible_segments()
        appender.append(2)
        tamp.once()
        assert [(task["mode"], task["outcome"]) for task in tamp.tasks()] == [("major", "succeeded"), ("minor", "succeeded")]
        visible = datasource.visible_segments()
        assert len(visible) == 2 and compacted["loadSpec"] in [each["loadSpec"] for each in visible]

        appender.act("lockRelease", interval=day(1))
        replaced = {segment_id(each) for each in all_rows(datasource)} - {segment_id(each) for each in visible}
        lab.request(f"/druid/indexer/v1/datasources/{datasource.name}/markUnused", {"segmentIds": sorted(replaced)})
        kill = lab.submit({"type": "kill", "dataSource": datasource.name, "interval": day(1)})
        assert lab.wait_for_task(kill)["statusCode"] == "SUCCESS"
        left = {path.parent for path in (lab.deep_storage / datasource.name).rglob("version.bin")}
        assert left == {Path(each["loadSpec"]["path"]) for each in visible}


@pytest.mark.both_releases
def test_appends_before_during_and_after_the_lock_survive_hour_to_day(tamp, datasource):
    with stage(tamp, datasource, "HOUR", granularitySpec={"segmentGranularity": "DAY"}) as (overlord, appender):
        for step in ("submit", "segmentListUsed", COMMIT):
            overlord.before[step] = lambda: appender.append(granularity="HOUR")
        spanning = appender.allocate(granularity="HOUR")
        assert first_task(tamp, overlord)["outcome"] == "succeeded"
        appender.commit(spanning)
        assert len(appender.ids) == 7 and finding(tamp) is None


@pytest.mark.both_releases
def test_an_append_that_missed_the_lock_is_kept_by_the_second_listing(tamp, datasource):
    with stage(tamp, datasource, tuningConfig={"partitionsSpec": {"type": "hashed", "numShards": 2}}) as (overlord, appender):
        overlord.before["segmentListUsed"] = lambda: append_unrecorded(appender)
        assert first_task(tamp, overlord)["outcome"] == "succeeded"
        assert len(appender.ids) == 4 and finding(tamp) is None


@pytest.mark.druid37
def test_an_append_that_missed_the_lock_and_the_listing_is_kept_by_its_pending_row(tamp, datasource):
    with stage(tamp, datasource) as (overlord, appender):
        pending = appender.allocate()
        overlord.before[COMMIT] = lambda: append_unrecorded(appender, pending)
        assert first_task(tamp, overlord)["outcome"] == "succeeded"
        assert len(appender.ids) == 4 and finding(tamp) is None


@pytest.mark.both_releases
@pytest.mark.parametrize("runner", ["embedded", "druid"])
def test_the_audit_finds_and_restores_a_lost_append(lab, tamp, datasource, runner):
    with stage(tamp, datasource, settings={"runner": runner}) as (overlord, appender):
        if runner == "embedded":
            overlord.before[COMMIT] = lambda: append_unrecorded(appender)
        else:
            # Druid's task commits out of our reach, so the row that it would have lost is added just afterwards.
            lost = appender.allocate()
            lab.database.query(f"""
                CREATE FUNCTION lose_{datasource.name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                    INSERT INTO druid_segments (id, datasource, created_date, start, "end", partitioned, version, used,
                                                payload, used_status_last_updated)
                    VALUES (%s, NEW.datasource, NEW.created_date, NEW.start, NEW."end", true, %s, true,
                            convert_to(%s, 'UTF8'), NEW.created_date) ON CONFLICT DO NOTHING;
                    RETURN NEW; END $$;
                CREATE TRIGGER lose_{datasource.name} AFTER INSERT ON druid_segments FOR EACH ROW
                WHEN (NEW.datasource = '{datasource.name}') EXECUTE FUNCTION lose_{datasource.name}()""",
                               segment_id(lost), lost["version"], json.dumps(lost))
            appender.ids.append(row_id_of(lost))
        assert first_task(tamp, overlord)["outcome"] == "succeeded"
        assert "has restored" in finding(tamp)
        assert "appended while it ran" in finding(tamp) and "append_restored" in tamp.daemons[0].log
        assert len(appender.ids) == 4


@pytest.mark.both_releases
def test_the_audit_reports_rows_that_druid_hid_outside_the_interval(lab, tamp, datasource):
    """A month arrives as the task for its first day is being sent, and tampd is not there to shut that task down."""
    month = sample_rows(["2020-01-01", "2020-01-20"], 2)

    def ingest_the_month():
        tamp.ctl("pause", status=None)
        tamp.daemons[0].kill()
        datasource.ingest(month, granularity="MONTH")

    datasource.ingest(sample_rows(["2020-01-01"], 5), rows_per_segment=3)
    tamp.manage(datasource.name, ioConfig={"dropExisting": True})
    with Interceptor(lab) as overlord:
        tamp.configure(overlord={"urls": [overlord.url], "timeout": "PT2M"})
        overlord.before["submit"] = ingest_the_month
        tamp.start()
        wait_until(lambda: any(map(is_tombstone, datasource.visible_segments())), "Druid's task to publish", 600)
        daemon = tamp.start()
        task = tamp.settled_tasks(1)[0]
        daemon.stop()
    assert datasource.values() == ["row-0", "row-1"]
    assert "hid rows outside its interval" in task["finding"] and "its inputs had" not in task["finding"]
    assert task["finding"] in daemon.log

    tombstones = [each for each in datasource.visible_segments() if is_tombstone(each)]
    assert f"tombstones of version {tombstones[0]['version']} unused" in task["finding"]
    lab.request(f"/druid/indexer/v1/datasources/{datasource.name}/markUnused",
                {"segmentIds": [segment_id(each) for each in tombstones]})
    wait_until(lambda: datasource.values() == [row["id"] for row in month], "the Broker to drop the tombstones")


@pytest.mark.both_releases
def test_an_append_committed_under_two_versions_is_not_doubled(tamp, datasource):
    with stage(tamp, datasource) as (overlord, appender):
        early = appender.allocate()
        tamp.once()
        appender.append()
        overlord.before["segmentListUsed"] = lambda: appender.commit(early)
        tamp.once()
        assert len(appender.ids) == 5 and finding(tamp) is None


@pytest.mark.both_releases
def test_a_commit_whose_reply_is_lost_is_not_repeated(tamp, datasource):
    with stage(tamp, datasource) as (overlord, _):
        overlord.lose_reply.add(COMMIT)
        assert first_task(tamp, overlord)["outcome"] == "succeeded"
        assert len(overlord.sent(COMMIT)) == 1


@pytest.mark.druid37
def test_files_outlive_a_crash_until_the_commit_can_no_longer_arrive(tamp, datasource):
    def crash_and_recover():
        tamp.daemons[0].kill()
        tamp.start().wait_for_log("leading")
        tamp.wait_for_polls(2)

    with stage(tamp, datasource) as (overlord, _):
        tamp.configure(embedded={"placeholderRunTime": "PT40S"})
        overlord.before[COMMIT] = crash_and_recover
        tamp.start()
        wait_until(lambda: len(tamp.daemons) == 2, "the crash")
        assert tamp.settled_tasks(1)[0]["outcome"] == "succeeded"
        assert len(overlord.sent(COMMIT)) == 1


@pytest.mark.both_releases
def test_a_chunk_that_drops_out_after_its_lock_spoils_the_placeholder(lab, tamp, datasource):
    def drop_first_day_and_append_to_it():
        lab.request(f"/druid/indexer/v1/datasources/{datasource.name}/markUnused",
                    {"segmentIds": [segment_id(datasource.visible_segments()[0])]})
        del appender.ids[0]
        appender.append()

    with stage(tamp, datasource) as (overlord, appender):
        appender.append(2, "2020-01-02")
        overlord.before["segmentListUsed"] = drop_first_day_and_append_to_it
        first_task(tamp, overlord)
        outcomes = {task["interval"]: task["outcome"] for task in tamp.settled_tasks(2)}
        assert outcomes == {day(1): "preempted", day(2): "succeeded"}
        (commit,) = overlord.sent(COMMIT)
        assert [body["action"]["interval"] for body in overlord.sent("lockTryAcquire")
                if body["task"]["id"] == commit["task"]["id"]] == [day(2)]


@pytest.mark.druid37
def test_many_chunks_share_one_commit(tamp, datasource):
    with stage(tamp, datasource) as (overlord, appender):
        appender.append(2, "2020-01-02")
        tamp.once()
        (commit,) = overlord.sent(COMMIT)
        assert sorted(each["interval"] for each in commit["action"]["segments"]) == [day(1), day(2)]


@pytest.mark.both_releases
def test_an_append_beside_a_tombstone_survives(tamp, datasource):
    with stage(tamp, datasource, transformSpec={"filter": {"type": "null", "column": "id"}}) as (overlord, appender):
        appender.ids.clear()
        overlord.before["submit"] = overlord.before[COMMIT] = appender.append
        assert first_task(tamp, overlord)["outcome"] == "succeeded"
        assert len(appender.ids) == 2


@pytest.mark.druid37
@pytest.mark.parametrize("step", ["submit", "segmentListUsed", COMMIT])
def test_a_refused_or_revoked_lock_preempts_and_is_not_charged(tamp, datasource, step):
    with stage(tamp, datasource, settings={"maxAttempts": 1}) as (overlord, appender), LockHolder(datasource) as rival:
        appender.act("lockRelease", interval=day(1))
        overlord.before[step] = lambda: rival.lock("EXCLUSIVE", day(1))
        assert first_task(tamp, overlord)["outcome"] == "preempted"
        (candidate,) = tamp.candidates(datasource.name, "--local")
        assert candidate["failures"] == 0 and candidate["verdict"] != "quarantined"


@pytest.mark.druid37
def test_a_placeholder_that_ends_too_early_is_followed_by_a_longer_one(lab, tamp, datasource):
    with stage(tamp, datasource) as (overlord, _):
        def end_placeholder():
            lab.shut_down(overlord.sent("submit")[0]["id"])
            wait_until(lambda: not lab.action(overlord.sent("submit")[0], {"type": "lockList"}), "its locks to go")

        overlord.before["segmentListUsed"] = end_placeholder
        assert first_task(tamp, overlord)["outcome"] == "succeeded"
        first, second = overlord.sent("submit")
        assert first["runTime"] == 8000 and second["runTime"] >= 16000


@pytest.mark.druid37
def test_a_mark_that_druid_files_under_another_task_stops_that_task(lab, tamp, datasource):
    with stage(tamp, datasource) as (overlord, appender), LockHolder(datasource, priority=50) as rival:
        def lose_the_lock_to_a_reingestion():
            placeholder = overlord.sent("submit")[0]
            lab.shut_down(placeholder["id"])
            wait_until(lambda: not lab.action(placeholder, {"type": "lockList"}), "its locks to go")
            rival.lock("REPLACE", day(1))

        overlord.before["submit"] = appender.append
        overlord.before["markSegmentsToUpgrade"] = lose_the_lock_to_a_reingestion
        assert first_task(tamp, overlord)["outcome"] == "preempted"
        assert f"task {rival.task['id']} would keep that too" in finding(tamp)
        assert lab.wait_for_task(rival.task["id"])["statusCode"] == "FAILED" and overlord.sent(COMMIT) == []


@pytest.mark.druid37
def test_an_append_lock_on_a_month_keeps_days_from_starting(tamp, datasource):
    with stage(tamp, datasource, "MONTH", granularitySpec={"segmentGranularity": "DAY"}):
        tamp.once()
        (candidate,) = tamp.candidates(datasource.name, "--local")
        assert tamp.tasks() == []
        assert candidate["verdict"] == "locked" and "APPEND" in candidate["reason"]["message"]


@pytest.mark.druid37
def test_output_finer_than_an_append_that_begins_during_the_merge_is_not_published(tamp, datasource):
    with stage(tamp, datasource, granularitySpec={"segmentGranularity": "HOUR"}) as (overlord, appender):
        appender.act("lockRelease", interval=day(1))
        overlord.before["submit"] = appender.append
        assert first_task(tamp, overlord)["outcome"] == "preempted"
        assert overlord.sent(COMMIT) == []


@pytest.mark.both_releases
def test_three_appenders_and_kills_of_tampd_lose_and_double_nothing(lab, tmp_path):
    soak = runpy.run_path(str(SOURCE / "t" / "soak" / "appenders"))
    soak["run"](lab, tmp_path / "soak", publishes=9, overlord_kills=0, pause_s=0.3)

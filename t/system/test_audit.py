"""What the audit makes of rows that Druid's task leaves behind. Its repairs are in test_publishing.py."""

import pytest

from harness.segments import chunk, day, segment_id


@pytest.fixture
def task(tamp, database, overlord):
    """Runs on three segments of ten rows each, until the test ends it. No other follows."""
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki")
    overlord.ending = "hang"
    (running,) = tamp.start().wait_until(overlord.running, "a task")
    tamp.ctl("pause")
    return running


def finding_after(tamp, overlord, task, then=lambda: None):
    """Lets the task succeed, and calls `then` before tampd hears of that."""
    with overlord.mutex:
        overlord.end(task)
        then()
    settled = tamp.settled_tasks(1)[0]
    assert tamp.json("tasks", task.id)["report"]["finding"] == settled["finding"]
    assert (settled["finding"] or "task_finished") in tamp.daemons[0].log
    return settled["finding"]


def test_a_lost_append_that_cannot_be_restored_hides_no_other_finding(tamp, database, overlord, task):
    overlord.version = "35.0.0"
    database.query("UPDATE druid_segments SET used = false WHERE id LIKE '%_2'")
    finding = finding_after(tamp, overlord, task, lambda: database.insert_segments(chunk("wiki", day(1), 1, first=3)))
    for part in ("_3, which was appended while it ran", "can't be restored", "allowUntestedDruid",
                 "its inputs had 30 rows but its output has 20"):
        assert part in finding


def test_a_lost_append_is_not_restored_into_data_that_was_ingested_afresh(tamp, database, overlord, task):
    finding = finding_after(tamp, overlord, task, lambda: database.insert_segments(
        chunk("wiki", day(1), 1, first=3) + chunk("wiki", day(1), 1, version="2999-01-01T00:00:00.000Z")))
    assert finding.endswith("which was appended while it ran") and len(overlord.tasks) == 1


def test_rows_are_not_counted_against_inputs_that_were_replaced_before_druid_read_them(tamp, database, overlord, task):
    database.query("UPDATE druid_segments SET used = false")
    database.insert_segments(chunk("wiki", day(1), 1, version="2021-01-01T00:00:00.000Z"))
    assert finding_after(tamp, overlord, task) is None


def test_a_row_that_cannot_be_read_does_not_keep_the_task_open(tamp, database, overlord, task):
    finding = finding_after(tamp, overlord, task, lambda: database.query("UPDATE druid_segments SET payload = '{' WHERE used"))
    assert finding.startswith("its result can't be checked") and "wiki_2020-01-01" in finding


def test_a_finding_gives_the_command_that_undoes_the_task(tamp, database, overlord, task):
    fewer = ("UPDATE druid_segments SET payload = convert_to(jsonb_set(convert_from(payload, 'UTF8')::jsonb, "
             "'{totalRows}', '25')::text, 'UTF8') WHERE payload LIKE '%lastCompactionState%'")
    finding = finding_after(tamp, overlord, task, lambda: database.query(fewer))
    assert "its output has 25" in finding and f"`tampctl undo {task.id}`" in finding


def test_a_report_names_the_inputs_that_druid_read_and_the_version_that_it_wrote(tamp, database, overlord, task):
    database.insert_segments(chunk("wiki", day(1), 1, first=3))
    assert finding_after(tamp, overlord, task) is None
    report = tamp.json("tasks", task.id)["report"]
    (output,) = database.newest_segments("wiki")
    assert report["inputs"] == [segment_id(each) for each in chunk("wiki", day(1), 4)]
    assert report["replaced"] == {"segments": 4, "bytes": 4000, "rows": 40}
    assert report["published"]["versions"] == [output["version"]]
    text = tamp.ctl("tasks", task.id).stdout
    assert report["inputs"][3] in text and output["version"] in text

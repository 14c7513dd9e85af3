"""The scheduler through the real daemon and ledger. t/scenarios has many more cases, on a virtual clock."""

import shutil
from collections import Counter
from datetime import date, timedelta
from itertools import pairwise

import pytest

from harness.lab import sample_rows
from harness.segments import chunk, day


def dates(count):
    return [(date(2020, 1, 1) + timedelta(days=number)).isoformat() for number in range(count)]


def outcomes(tamp):
    return Counter(task["outcome"] for task in tamp.tasks())


@pytest.mark.druid37
@pytest.mark.overlaps
def test_one_bad_day_holds_up_no_other_and_stays_quarantined(tamp, datasource):
    datasource.ingest(sample_rows(dates(10), 2), rows_per_segment=1)
    for segment in datasource.visible_segments():
        if segment["interval"] == day(10):
            shutil.rmtree(segment["loadSpec"]["path"])
    tamp.configure(maxSlots=1)
    tamp.manage(datasource.name, tamp={"maxAttempts": 2, "retryDelay": "PT1S"})

    daemon = tamp.start()
    tasks = tamp.settled_tasks(11, timeout_s=900)
    daemon.stop()
    tamp.once()

    assert outcomes(tamp) == {"succeeded": 9, "failed": 2}
    assert all(earlier["finished"] <= later["created"] for earlier, later in pairwise(tasks))
    (held,) = tamp.candidates(datasource.name)
    assert (held["interval"], held["verdict"], held["failures"]) == (day(10), "quarantined", 2)
    error = [task["error"] for task in tasks if task["outcome"] == "failed"][-1]
    assert error in held["reason"]["message"]
    assert datasource.name in error, "the cause names the missing file, where Druid's own message only counts failures"


@pytest.mark.druid37
@pytest.mark.overlaps
def test_a_large_backlog_leaves_slots_for_the_others(tamp, lab, datasource):
    others = [lab.new_datasource() for _ in range(3)]
    datasource.ingest(sample_rows(dates(100), 1))
    tamp.manage(datasource.name, tamp={"maxSlots": 1})
    for other in others:
        other.ingest(sample_rows(dates(2), 1))
        tamp.manage(other.name)
    tamp.configure(maxSlots=5)

    def others_are_done():
        settled = Counter(task["dataSource"] for task in tamp.tasks() if task["outcome"] == "succeeded")
        return all(settled[each.name] >= 2 for each in [datasource, *others])

    daemon = tamp.start()
    daemon.wait_until(others_are_done, "two tasks of each datasource", 900)
    daemon.stop()

    tasks = tamp.tasks()
    assert len({task["dataSource"] for task in tasks[:4]}) == 4
    capped = [task for task in tasks if task["dataSource"] == datasource.name]
    assert all(earlier["finished"] <= later["created"] for earlier, later in pairwise(capped))


def test_once_ends_in_an_outage_and_charges_no_interval(tamp, database, overlord):
    for name in "ab":
        database.insert_segments([each for number in range(1, 6) for each in chunk(name, day(number), 2)])
        tamp.manage(name, tamp={"maxAttempts": 1, "retryDelay": "PT0S"})
    tamp.configure(maxSlots=1)
    overlord.ending = "fail"
    tamp.once(status=1)
    assert tamp.json("status")["outageSince"] is not None
    assert [(each["verdict"], each["failures"]) for each in tamp.candidates()] == [("due", 0)] * 10

    overlord.ending = "succeed"
    tamp.once()
    assert tamp.json("status")["outageSince"] is None
    assert tamp.candidates() == []


def test_the_daemon_and_a_local_look_rank_alike(tamp, database, overlord):
    for weight, name in enumerate("abc", 1):
        database.insert_segments([each for number in range(1, 13) for each in chunk(name, day(number), 2 + number % 5)])
        tamp.manage(name, tamp={"weight": weight})
    tamp.configure(maxSlots=2)
    overlord.ending = "hang"
    daemon = tamp.start()
    daemon.wait_until(lambda: len(overlord.running()) == 2, "two tasks")
    tamp.wait_for_polls(2)
    asked = tamp.json("candidates")
    assert asked["source"] == "daemon" and len(asked["candidates"]) == 36
    assert asked["candidates"] == tamp.candidates("--local")

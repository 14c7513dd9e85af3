"""tampctl advise: from metadata alone, and with samples whose advice is then applied."""

import csv
import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from harness.scenes import HOSTILE_NAME
from harness.segments import chunk, compaction_state, day, instant_text
from harness.support import BUILD
from harness.tamp import tampctl

START = datetime(2020, 1, 1, tzinfo=UTC)
MB = 10**6


def advise(tamp, name, *options):
    (advice,) = tamp.json("advise", name, *options)["advice"]
    return advice


def codes(advice):
    return {finding["code"] for finding in advice["findings"]}


def stream(tamp, name, hours, late_by=None, **keys):
    """Two segments for each hour, created as it ends. `late_by` gives an hour a third that comes so much later."""
    for hour in range(hours):
        end = START + timedelta(hours=hour + 1)
        interval = f"{instant_text(end - timedelta(hours=1))}/{instant_text(end)}"
        tamp.database.insert_segments(chunk(name, interval, 2, **keys), created=instant_text(end + timedelta(minutes=10)))
        if hour in (late_by or {}):
            tamp.database.insert_segments(chunk(name, interval, 1, first=2, **keys), created=instant_text(end + late_by[hour]))


def test_datasources_are_ranked_by_what_they_would_gain_with_no_config_at_all(tamp):
    tamp.database.insert_segments(chunk("fine", day(1), 2, size=500 * MB, rows=5 * 10**6) + chunk("worst", day(1), 300)
                                  + chunk(HOSTILE_NAME, day(1), 20))
    reply = tampctl("-d", tamp.database.conninfo, "--json", "advise", "--budget", "PT0S", env={"TAMP_CONFIG": ""})
    advice = json.loads(reply.stdout)["advice"]
    assert [(each["dataSource"], each["now"]["segments"], each["predicted"]["segments"], "small_segments" in codes(each))
            for each in advice] == [("worst", 300, 1, True), (HOSTILE_NAME, 20, 1, True), ("fine", 2, 2, False)]
    assert list(yaml.safe_load_all(tamp.ctl("advise", "--yaml", "--budget", "PT0S").stdout)) == [each["config"] for each in advice]
    assert "\x1b" not in tamp.ctl("advise").stdout
    assert 'did you mean "worst"?' in tamp.ctl("advise", "wurst", status=1).stderr


def test_late_data_sets_the_age_the_locks_and_a_rule(tamp):
    stream(tamp, "wiki", 48, {hour: timedelta(hours=5) for hour in range(10)} | {20: timedelta(days=5)}, size=2 * MB)
    advice = advise(tamp, "wiki")
    assert advice["config"] == {
        "dataSource": "wiki", "skipOffsetFromLatest": "PT0S", "taskContext": {"useConcurrentLocks": True},
        "tamp": {"minAge": "PT6H", "rules": [{"olderThan": "P7D", "granularitySpec": {"segmentGranularity": "DAY"}}]}}
    assert advice["predicted"] == {"segments": 2, "bytes": advice["now"]["bytes"]} and "not_sampled" in codes(advice)

    text = tamp.ctl("advise", "wiki", "--yaml").stdout
    assert "# 106 of 107 segments were created within PT6H" in text
    (tamp.folder / "datasources.d" / "wiki.yaml").write_text(text)
    assert tamp.json("--local", "status")["forecast"]["segmentsAfter"] == 2


def test_punctual_data_in_large_chunks_needs_no_locks_and_no_rule(tamp):
    stream(tamp, "wiki", 48, size=200 * MB)
    assert advise(tamp, "wiki", "--budget", "PT0S")["config"] == {
        "dataSource": "wiki", "skipOffsetFromLatest": "PT0S", "tamp": {"minAge": "PT1H"}}


def test_partitions_that_somebody_chose_are_kept(tamp):
    partitions = {"type": "range", "partitionDimensions": ["page"], "targetRowsPerSegment": 1000}
    tamp.database.insert_segments(chunk("wiki", day(1), 2, state=compaction_state(partitionsSpec=partitions)))
    tamp.database.insert_segments(chunk("wiki", day(2), 9, size=100 * MB))
    (tamp.folder / "datasources.d" / "wiki.yaml").write_text(tamp.ctl("advise", "wiki", "--yaml", "--budget", "PT0S").stdout)
    assert sorted(tamp.verdicts()) == ["compacted", "due"]


def add_fragments(tamp):
    made = subprocess.run([BUILD / "tools" / "make-fragments", tamp.folder / "made", "wiki", day(1, 2), "DAY", "8", "500",
                           "2021-01-01T00:00:00.000Z", "0"], check=True, capture_output=True, text=True).stdout
    tamp.database.insert_segments(json.loads(bytes.fromhex(row[8][2:])) for row in csv.reader(made.splitlines()))


def test_the_advised_file_loses_nothing_and_gives_the_predicted_bytes(sandbox, tamp):
    add_fragments(tamp)
    tamp.configure(embedded={"scratchDir": str(tamp.folder / "scratch")})
    advice = advise(tamp, "wiki")
    assert {"encoding", "rollup", "sampled", "queries_unknown"} <= codes(advice) and not list((tamp.folder / "scratch").iterdir())
    tamp.manage("wiki")
    default_bytes = sum(each["bytesOut"] for each in tamp.json("preview")["previews"])

    (tamp.folder / "datasources.d" / "wiki.yaml").write_text(tamp.ctl("advise", "wiki", "--yaml").stdout)
    assert [each["losses"] for each in tamp.json("--local", "status")["dataSources"]] == [[]]
    tamp.ctl("preview", "--fail-on-loss")
    tamp.once()
    outputs = sandbox.newest_segments("wiki")
    written = sum(each["size"] for each in outputs)
    assert (len(outputs), sum(each["totalRows"] for each in outputs)) == (advice["predicted"]["segments"], 8000)
    assert written == pytest.approx(advice["predicted"]["bytes"], rel=0.02) and written < default_bytes


def test_a_chunk_of_many_segments_gets_partition_keys(sandbox, tamp):
    add_fragments(tamp)
    assert "partitionsSpec" not in advise(tamp, "wiki")["config"]["tuningConfig"]
    # One more day, whose files are not sampled, says that there are many more rows.
    sandbox.insert_segments(chunk("wiki", day(0), 1, size=1, rows=30 * 10**6))
    advice = advise(tamp, "wiki")
    partitions = advice["config"]["tuningConfig"]["partitionsSpec"]
    assert "range_partitions" in codes(advice) and advice["predicted"]["segments"] > 3
    assert partitions["type"] == "range" and "channel" in partitions["partitionDimensions"]


def test_a_budget_that_is_too_short_is_named(sandbox, tamp):
    add_fragments(tamp)
    advice = advise(tamp, "wiki", "--budget", "PT0.001S")
    assert [finding["code"] for finding in advice["findings"] if "--budget" in finding["message"]] == ["not_sampled"]

"""docs/moving-from-druid.md, followed step by step on a real Druid."""

import dataclasses

import pytest

from harness.lab import sample_rows
from harness.segments import day
from harness.support import wait_until
from harness.tamp import tampctl

API = "/druid/indexer/v1"


def druids_compaction_tasks(lab, datasource):
    tasks = lab.request(f"{API}/tasks?type=compact&datasource={datasource.name}")
    return {task["id"] for task in tasks if not task["id"].startswith("tamp_")}


def wait_for_druid_to_compact(lab, datasource):
    def done():
        running = [task for task in lab.request(f"{API}/tasks?max=0") if task["dataSource"] == datasource.name]
        return not running and all("lastCompactionState" in segment for segment in datasource.visible_segments())
    wait_until(done, "Druid's own compaction", 300)


def wait_for_druid_to_read_the_segments(lab):
    """A supervisor that resumes is first judged by the segments that the scheduler had at its last run, which can be older
    than those that the Coordinator shows. Only a task for newer segments tells that it has run again."""
    probe = lab.new_datasource("probe")
    probe.ingest(sample_rows(["2020-01-01"], 10))
    supervisor = lab.request(f"{API}/supervisor", {
        "type": "autocompact", "spec": {"dataSource": probe.name, "skipOffsetFromLatest": "PT0S"}})["id"]
    wait_for_druid_to_compact(lab, probe)
    lab.request(f"{API}/supervisor/{supervisor}/terminate", method="POST")


def verdicts(tamp, datasource):
    return {candidate["interval"]: candidate["verdict"] for candidate in tamp.candidates(datasource.name, "--all")}


@pytest.mark.druid37
@pytest.mark.overlaps
def test_tamp_takes_over_and_hands_back_with_no_rewrite(lab, tamp, datasource):
    cluster = f"{API}/compaction/config/cluster"
    lab.request(cluster, lab.request(cluster) | {"compactionTaskSlotRatio": 1.0})
    datasource.ingest(sample_rows(["2020-01-01", "2020-01-02"], 2000), rows_per_segment=700)
    supervisor = f"{API}/supervisor/" + lab.request(f"{API}/supervisor", {"type": "autocompact", "spec": {
        "dataSource": datasource.name, "skipOffsetFromLatest": "PT0S",
        "granularitySpec": {"segmentGranularity": "DAY"},
        "tuningConfig": {"partitionsSpec": {"type": "dynamic", "maxRowsPerSegment": 3000},
                         "indexSpec": {"stringDictionaryEncoding": {"type": "frontCoded"}}}}})["id"]
    wait_for_druid_to_compact(lab, datasource)

    # 1. Look.
    reader = dataclasses.replace(lab.database, user=f"reader_{datasource.name}")
    lab.database.query(f"CREATE ROLE {reader.user} LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {reader.user}")
    assert "2/2" in tampctl("-d", reader.conninfo, "status", datasource.name).stdout

    # 2. Import.
    tampctl("-d", reader.conninfo, "import", str(tamp.folder / "datasources.d"))
    config = tamp.folder / "datasources.d" / f"{datasource.name}.yaml"
    shadowed = config.read_text()
    tamp.ctl("check", "--live")

    # 3. Shadow. Out of shadow too, tamp would leave the datasource to Druid.
    assert verdicts(tamp, datasource) == {day(1): "compacted", day(2): "compacted"}
    taken_over = shadowed.replace("shadow: true", "shadow: false")
    config.write_text(taken_over.replace("3000", "3001"))
    assert set(verdicts(tamp, datasource).values()) == {"paused"}
    tamp.once()
    config.write_text(shadowed)

    # 4. Take over.
    lab.request(f"{supervisor}/suspend", method="POST")
    by_druid = druids_compaction_tasks(lab, datasource)
    datasource.append(sample_rows(["2020-01-02"], 10, first_id=4000))
    datasource.ingest(sample_rows(["2020-01-03"], 100, first_id=5000), rows_per_segment=40)
    tamp.once()
    assert tamp.tasks() == []
    config.write_text(taken_over)
    tamp.once()
    assert sorted((task["interval"], task["mode"], task["outcome"]) for task in tamp.tasks()) == [
        (day(2), "minor", "succeeded"), (day(3), "major", "succeeded")]

    # 5. Roll back. That Druid compacts a new day shows that it has looked at the others.
    config.write_text(shadowed)
    handed_back = datasource.visible_segments()
    datasource.ingest(sample_rows(["2020-01-04"], 10, first_id=6000))
    wait_for_druid_to_read_the_segments(lab)
    lab.request(f"{supervisor}/resume", method="POST")
    wait_for_druid_to_compact(lab, datasource)
    assert datasource.totals() == (4120, 4120)
    assert len(druids_compaction_tasks(lab, datasource) - by_druid) == 1
    assert datasource.visible_segments()[:-1] == handed_back
    lab.request(f"{supervisor}/terminate", method="POST")

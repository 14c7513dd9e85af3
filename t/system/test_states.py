"""What tamp asks of a task makes a state that both tamp and Druid's own check find up to date."""

import pytest

from harness.lab import sample_rows
from harness.support import wait_until

CONFIG_PATH = "/druid/coordinator/v1/config/compaction"
CONFIGS = {
    "druid": {
        "tuningConfig": {"partitionsSpec": {"type": "dynamic", "maxRowsPerSegment": 1000},
                         "indexSpec": {"stringDictionaryEncoding": {"type": "frontCoded"}, "longEncoding": "AUTO"}},
        "dimensionsSpec": {"dimensions": ["id", {"type": "auto", "name": "channel"}, {"type": "json", "name": "extra"}]},
        "metricsSpec": [{"type": "count", "name": "edits"}, {"type": "longLast", "name": "last", "fieldName": "added"}],
        "transformSpec": {"filter": {"type": "or", "fields": [
            {"type": "bound", "dimension": "added", "lower": 0, "ordering": "numeric"},
            {"type": "inType", "column": "added", "matchValueType": "LONG", "values": [2, 1, 2]}]}},
        "projections": [{"type": "aggregate", "name": "by_id", "groupingColumns": ["id"],
                         "aggregators": [{"type": "longSum", "name": "edits", "fieldName": "edits"}]}],
    },
    "embedded": {
        "tuningConfig": {"partitionsSpec": {"type": "range", "partitionDimensions": ["id"], "targetRowsPerSegment": 15},
                         "indexSpec": {"stringDictionaryEncoding": {"type": "frontCoded"}}},
        "granularitySpec": {"segmentGranularity": "day", "queryGranularity": "hour", "rollup": True},
        "dimensionsSpec": {"dimensions": ["channel", "id"]},
        "metricsSpec": [{"type": "count", "name": "edits"}],
        "transformSpec": {"filter": {"type": "not", "field": {"type": "in", "dimension": "channel", "values": ["b", "a"]}}},
    },
}


@pytest.mark.overlaps
@pytest.mark.both_releases
@pytest.mark.parametrize("runner", CONFIGS)
def test_one_task_satisfies_tamp_and_druid(lab, tamp, datasource, runner):
    datasource.ingest(sample_rows(["2020-01-01"], 20), rows_per_segment=10)
    tamp.manage(datasource.name, **CONFIGS[runner], tamp={"runner": runner})
    tamp.once()
    assert [(task["runner"], task["outcome"]) for task in tamp.tasks()] == [(runner, "succeeded")]
    assert tamp.candidates(datasource.name, "--local") == []

    def druids_reasons(config):
        lab.request(CONFIG_PATH, {"dataSource": datasource.name, "skipOffsetFromLatest": "PT0S"} | config)
        pending = lab.request("/druid/coordinator/v1/compaction/simulate", {})["compactionStates"].get("PENDING", {})
        return [row[-1] for row in pending.get("rows", []) if row[0] == datasource.name]

    lab.request(f"{CONFIG_PATH}/taskslots?max=0", method="POST")  # Druid is to judge, and start nothing
    try:
        # It lists only what is due. A complaint about another config shows that it has seen the new state.
        wait_until(lambda: "mismatch" in "".join(druids_reasons({})), "Druid to see the compacted segments")
        wait_until(lambda: druids_reasons(CONFIGS[runner]) == [], "Druid to accept the state", 30)
    finally:
        lab.request(f"{CONFIG_PATH}/{datasource.name}", method="DELETE")

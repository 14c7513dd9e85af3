"""With centralized schemas, SQL knows a segment that no Historical serves only by what its commit said of it."""

import json

import pytest

from harness.lab import TEST_FLAGS, Lab
from harness.support import wait_until

pytestmark = pytest.mark.own_lab

CENTRALIZED = ("-Ddruid.centralizedDatasourceSchema.enabled=true", "-Ddruid.sql.planner.metadataRefreshPeriod=PT1S",
               "-Ddruid.coordinator.segmentMetadataCache.metadataRefreshPeriod=PT1S")
NO_REPLICAS = [{"type": "loadForever", "tieredReplicants": {}, "useDefaultTierForNull": False}]
METRICS = [{"type": "count", "name": "n"}, {"type": "doubleSum", "name": "total", "fieldName": "added"},
           {"type": "hyperUnique", "name": "users", "fieldName": "page"}]


def ingest(datasource, day, dimensions, append=False):
    rows = [{"time": f"{day}T0{hour}:00:00Z", "page": f"p{hour}", "code": hour, "tag": "t", "late": "l", "added": 1}
            for hour in range(6)]
    datasource.ingest(rows[:1] if append else rows, rows_per_segment=2, append=append,
                      schema={"dimensionsSpec": {"dimensions": dimensions}, "metricsSpec": METRICS})


def stored_schemas(datasource):
    """Each visible segment's rows, columns and aggregators, as Druid's tables have them."""
    ids = [each["identifier"] for each in datasource.visible_segments()]
    rows = datasource.lab.database.query(
        """SELECT num_rows, convert_from(schemas.payload, 'UTF8') FROM druid_segments JOIN druid_segmentschemas
           AS schemas ON fingerprint = schema_fingerprint WHERE druid_segments.id = ANY(%s) ORDER BY druid_segments.id""", ids)
    assert len(rows) == len(ids)
    return [(count, json.loads(payload)) for count, payload in rows]


def sql_columns(datasource):
    reply = datasource.lab.request(f"{datasource.lab.url('broker')}/druid/v2/sql", {
        "query": f"SELECT COLUMN_NAME, DATA_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = '{datasource.name}'"})
    return {row["COLUMN_NAME"]: row["DATA_TYPE"] for row in reply}


def test_sql_has_every_column_of_cold_data_after_a_major_a_minor_and_a_new_broker(labs, tmp_path):
    labs.close()
    with Lab(33, ("coordinator", "indexer"), (*TEST_FLAGS, *CENTRALIZED)) as lab, lab.new_tamp(tmp_path) as tamp:
        cold = lab.new_datasource("cold")
        lab.request(f"/druid/coordinator/v1/rules/{cold.name}", NO_REPLICAS)
        ingest(cold, "2020-01-01", ["page", {"name": "code", "type": "long"}, {"name": "tag", "type": "auto"}])
        (_, by_druid), *_ = stored_schemas(cold)
        tamp.configure(embedded={"placeholderRunTime": "PT10S"})
        tamp.manage(cold.name, tamp={"runner": "embedded", "minorBelowPercent": 99})
        tamp.once()
        ((rows, by_tamp),) = stored_schemas(cold)
        assert rows == 6 and by_tamp["rowSignature"] == by_druid["rowSignature"]
        assert by_tamp["aggregatorFactories"].keys() == by_druid["aggregatorFactories"].keys()

        wait_until(lambda: not lab.request("/druid/indexer/v1/tasks?max=0"), "the placeholder to end")
        ingest(cold, "2020-01-01", ["page", "late"], append=True)
        tamp.once()
        assert [(task["mode"], task["outcome"]) for task in tamp.tasks()] == [("major", "succeeded"), ("minor", "succeeded")]
        (merged_rows, _), kept = stored_schemas(cold)
        assert merged_rows == 1 and kept == (6, by_tamp)

        # The Broker starts only now, and the replaced segments are gone, so all that it knows came from tamp's commits.
        lab.database.query("UPDATE druid_segments SET used = false WHERE version < %s", cold.visible_segments()[0]["version"])
        lab.run("down", "indexer", "coordinator")
        lab.run("up", "coordinator", "broker")
        assert wait_until(lambda: sql_columns(cold), "SQL to know the table") == {
            "__time": "TIMESTAMP", "page": "VARCHAR", "code": "BIGINT", "tag": "VARCHAR", "late": "VARCHAR",
            "n": "BIGINT", "total": "DOUBLE", "users": "COMPLEX<hyperUnique>"}

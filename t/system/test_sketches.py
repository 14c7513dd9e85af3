"""tamp's sketches, judged by Apache's library and by a Druid with its sketches extension.

A sandbox merges each case, and merges Druid's output of some into a single row. Druid does the same to tamp's output,
and answers queries on them all.
"""

import math
import os
import subprocess
from pathlib import Path

import pytest

from harness.lab import Datasource
from harness.segments import is_tombstone
from harness.support import BUILD, SOURCE, wait_until
from harness.tamp import Tamp

CASES = SOURCE / "t" / "cases"
ARCHIVES = {name: CASES / "segments-sketches" / f"{name}.tar.zst" for name in (
    "theta-union", "hll-union", "quantiles-union", "kll-union", "tuple-union", "mixed-precisions", "coarser-hashed",
    "built-from-raw", "respecified", "filtered-aggregator")} | {"sketches": CASES / "segments" / "sketches.tar.zst"}
COMPACTED_AGAIN = ["hll-union", "kll-union", "tuple-union", "mixed-precisions", "sketches"]
ONE_ROW = {"granularitySpec": {"segmentGranularity": "DAY", "queryGranularity": "DAY", "rollup": True},
           "dimensionsSpec": {"dimensions": ["none"]}}
FRACTIONS = [step / 20 for step in range(21)]
RANK_STEPS = 5  # by so many fractions may two sketches of the coarsest k in the cases differ


def test_unions_agree_with_apaches_library():
    """SKETCH_ROUNDS makes it longer."""
    rounds = os.environ.get("SKETCH_ROUNDS", "300")
    result = subprocess.run([SOURCE / "t" / "lab" / "lab", "java", Path(__file__).with_name("SketchOracle.java"),
                             BUILD / "t" / "merge" / "unite-sketches", rounds],
                            env=os.environ | {"LAB_RELEASE": "33"}, capture_output=True, text=True, check=False)
    assert f"{rounds} rounds agree" in result.stdout, result.stderr[-4000:]


def test_conflicting_encodings_fail_with_their_cause(sandbox, tamp, tmp_path):
    case = sandbox.load_case(CASES / "segments-sketches" / "encoding-conflict.tar.zst", tmp_path)
    tamp.manage(case["name"])
    tamp.once(status=1)
    (task,) = tamp.tasks()
    assert task["outcome"] == "failed" and "stringEncoding" in task["error"] and "count each string twice" in task["error"]
    assert len(sandbox.used_segments(case["name"])) == len(case["segments"])


def newest(database, datasource):
    payloads = database.used_segments(datasource)
    version = max(payload["version"] for payload in payloads)
    return [payload for payload in payloads if payload["version"] == version and not is_tombstone(payload)]


class Stages:
    """The lab has a datasource for each case and history: "tamp-druid" is Druid's compaction of tamp's output."""

    def __init__(self, lab, sandbox, folder):
        self.lab = lab
        self._salt = lab.new_datasource("sketches").name
        self.cases = {name: sandbox.load_case(archive, folder) for name, archive in ARCHIVES.items()}
        for name in COMPACTED_AGAIN:
            sandbox.insert_segments(payload | {"dataSource": f"again-{name}"} for payload in self.cases[name]["druid_output"])
        with Tamp(folder / "tamp", sandbox, deepStorage={"type": "local", "directory": str(folder / "deep")}) as tamp:
            for name, case in self.cases.items():
                tamp.manage(name, **case["config"])
            for name in COMPACTED_AGAIN:
                tamp.manage(f"again-{name}", **ONE_ROW)
            tamp.once()
            assert {task["outcome"] for task in tamp.tasks()} == {"succeeded"}
            assert {each["verdict"] for each in tamp.candidates("--local", "--all")} == {"compacted"}

        segments = {("druid", name): case["druid_output"] for name, case in self.cases.items()}
        segments |= {("tamp", name): newest(sandbox, name) for name in self.cases}
        segments |= {("tamp-druid", name): newest(sandbox, name) for name in COMPACTED_AGAIN}
        segments |= {("druid-tamp", name): newest(sandbox, f"again-{name}") for name in COMPACTED_AGAIN}
        lab.database.insert_segments(payload | {"dataSource": self.source(*key).name}
                                     for key, payloads in segments.items() for payload in payloads)
        wait_until(lambda: {self.source(*key).name for key in segments} <= set(lab.request("/druid/coordinator/v1/metadata/datasources")),
                   "the Coordinator to know the datasources")
        self.druids_tasks = {name: lab.submit(ONE_ROW | {
            "type": "compact", "dataSource": self.source("tamp-druid", name).name,
            "ioConfig": {"type": "compact", "inputSpec": {"type": "interval", "interval": "2024-03-01/2024-03-02"}},
            "tuningConfig": {"type": "index_parallel", "taskStatusCheckPeriodMs": 100}}) for name in COMPACTED_AGAIN}

    def source(self, history, name):
        return Datasource(self.lab, f"{self._salt}_{history}_{name}")


@pytest.fixture(scope="module")
def stages(labs, postgres, tmp_path_factory):
    sandbox = postgres.new_sandbox()
    yield Stages(labs.get(33), sandbox, tmp_path_factory.mktemp("sketches"))
    postgres.drop(sandbox)


def family_of(aggregator):
    return next((family for family in ("theta", "HLL", "quantiles", "Kll", "arrayOfDoubles") if aggregator["type"].startswith(family)), None)


def post_aggregator(aggregator):
    """What a dashboard asks of such a sketch."""
    kind, name = aggregator["type"], aggregator["name"]
    keys = {"theta": {"type": "thetaSketchEstimate"}, "HLL": {"type": "HLLSketchEstimate"},
            "arrayOfDoubles": {"type": "arrayOfDoublesSketchToMetricsSumEstimate"}}.get(family_of(aggregator))
    keys = keys or {"type": kind.removesuffix("Merge") + "ToQuantiles", "fractions": FRACTIONS}
    return keys | {"name": f"asked_{name}", "field": {"type": "fieldAccess", "fieldName": name}}


def answers(source, aggregators, dimensions):
    rows = source.query({"queryType": "groupBy", "granularity": "hour", "dimensions": dimensions, "aggregations": aggregators,
                         "postAggregations": [post_aggregator(each) for each in aggregators if family_of(each)]})
    return {(row["timestamp"], *(row["event"].get(name) for name in dimensions)): row["event"] for row in rows}


def assert_same_answer(aggregator, ours, druids):
    """A quantiles sketch finalizes to its count. Its quantiles are samples, which Druid itself does not repeat."""
    name, family = aggregator["name"], family_of(aggregator)
    found, expected = ours.get(f"asked_{name}"), druids.get(f"asked_{name}")
    if family == "HLL":
        # An input may be coarser than the aggregator, and none in the cases that is so has an lgK below 7.
        exact = expected < 8
        assert math.isclose(found, expected, rel_tol=1e-9 if exact else 3 * 1.04 / math.sqrt(2 ** min(aggregator["lgK"], 7))), name
        return
    assert ours[name] == druids[name], name
    if family in ("quantiles", "Kll"):
        if ours[name] <= 8:
            assert found == expected, name
        else:
            assert all(float(low) <= float(quantile) <= float(high)
                       for low, quantile, high in zip(expected, found[RANK_STEPS:], expected[2 * RANK_STEPS:])), name
    else:
        assert found == (pytest.approx(expected, rel=1e-9) if family == "arrayOfDoubles" else expected), name


def assert_same_answers(ours, druids, dimensions):
    ours_metadata, druids_metadata = (source.query({"queryType": "segmentMetadata", "analysisTypes": ["aggregators"], "merge": True})
                                      for source in (ours, druids))
    assert ours_metadata[0]["aggregators"] == druids_metadata[0]["aggregators"]
    aggregators = list(druids_metadata[0]["aggregators"].values())
    assert any(map(family_of, aggregators))
    found, expected = (answers(source, aggregators, dimensions) for source in (ours, druids))
    assert expected and found.keys() == expected.keys()
    for key, row in expected.items():
        for aggregator in aggregators:
            assert_same_answer(aggregator, found[key], row)


@pytest.mark.druid33
@pytest.mark.parametrize("name", ARCHIVES)
def test_a_historical_estimates_as_on_druids_output(stages, name):
    dimensions = stages.cases[name]["druid_output"][0]["dimensions"].split(",")
    assert_same_answers(stages.source("tamp", name), stages.source("druid", name), dimensions)


@pytest.mark.druid33
@pytest.mark.parametrize("name", COMPACTED_AGAIN)
def test_each_compacts_the_others_output_to_the_same_estimates(stages, name):
    status = stages.lab.wait_for_task(stages.druids_tasks[name])
    assert status["statusCode"] == "SUCCESS", status
    ours, druids = stages.source("druid-tamp", name), stages.source("tamp-druid", name)
    assert ours.totals("count") == druids.totals("count") and ours.totals()[0] == 1
    assert_same_answers(ours, druids, [])

"""The embedded runner's v10 segments, projections and spatial indexes, judged by Druid: its classes, its queries and its
own task.

One `tampd --once` in a sandbox merges cases of t/cases/segments-nested. The tests look at what it left.
"""

import json
import zipfile
from collections import Counter
from functools import cached_property

import pytest

from harness.lab import Datasource
from harness.support import wait_until
from harness.tamp import Tamp
from test_nested import FOLDER, assert_same_lines, dump_inner, newest

pytestmark = pytest.mark.druid37

CASES = ["projections-kept", "projections-added", "projections-dropped", "spatial-indexes", "v10-to-v10", "v9-to-v10"]
AGAIN = ["projections-kept", "v10-to-v10"]  # each side compacts the other's output once more
ROWS = {"type": "count", "name": "rows"}
# Druid's own task keeps only the first value of each list in such a projection.
ON_LISTS = {"projections": [{"type": "aggregate", "name": "lists", "groupingColumns": ["list", "city"], "aggregators": [ROWS]}]}


def unzipped(payload, folder):
    if not (path := payload["loadSpec"]["path"]).endswith(".zip"):
        return payload
    zipfile.ZipFile(path).extractall(folder)
    return payload | {"loadSpec": {"path": str(folder)}}


class Results:
    def __init__(self, lab, postgres, folder):
        self.lab, self._postgres, self._folder = lab, postgres, folder
        self._salt = lab.new_datasource("projections").name
        self.cases, self.outputs = {}, {}
        self._merge(False, {"segmentFormat": "v9"}, zip=False)
        self._merge(True, {"segmentFormat": "v10", "compression": "small"}, zip=False)
        self._merge(None, {}, zip=True)
        self._publish({f"tamp-{name}": self.outputs[name] for name in (*QUERIES, "lists")}
                      | {f"druid-{name}": self.cases[name]["druid_output"] for name in QUERIES}
                      | {f"again-{name}": self.outputs[name] for name in AGAIN})

    def _merge(self, build_v10, embedded, **storage):
        """The cases with this `buildV10`; or for None, those in which tamp takes Druid's output."""
        folder, sandbox = self._folder / str(build_v10), self._postgres.new_sandbox()
        with Tamp(folder / "tamp", sandbox, embedded=embedded,
                  deepStorage={"type": "local", "directory": str(folder / "deep"), **storage}) as tamp:
            for name in (name for name in CASES if name.endswith("to-v10") == build_v10):
                self.cases[name] = sandbox.load_case(FOLDER / f"{name}.tar.zst", folder)
                tamp.manage(name, **self.cases[name]["config"])
            if build_v10 is None:
                for name in AGAIN:
                    sandbox.insert_segments(each | {"dataSource": f"again-{name}"} for each in self.cases[name]["druid_output"])
                    tamp.manage(f"again-{name}", tuningConfig={"indexSpec": {"dimensionCompression": "zstd"}})
                sandbox.insert_segments(each | {"dataSource": "lists"} for each in self.cases["v9-to-v10"]["druid_output"])
                tamp.manage("lists", **ON_LISTS)
            tamp.once(status=None)
            outcomes = {task["dataSource"]: (task["outcome"], task["error"]) for task in tamp.tasks()}
            assert set(outcomes.values()) == {("succeeded", None)}, outcomes
            assert {each["verdict"] for each in tamp.candidates("--local", "--all")} == {"compacted"}
        self.outputs |= {name: newest(sandbox, name) for name in outcomes}
        self._postgres.drop(sandbox)

    def source(self, name):
        return Datasource(self.lab, f"{self._salt}_{name}")

    def _publish(self, datasources):
        self.lab.database.insert_segments(payload | {"dataSource": self.source(name).name}
                                          for name, payloads in datasources.items() for payload in payloads)
        wait_until(lambda: {self.source(name).name for name in datasources}
                   <= set(self.lab.request("/druid/coordinator/v1/metadata/datasources")),
                   "the Coordinator to know the datasources")

    @cached_property
    def druids_again(self):
        tasks = [self.lab.submit({"type": "compact", "dataSource": self.source(f"again-{name}").name, "ioConfig": {
            "type": "compact", "inputSpec": {"type": "interval", "interval": "2024-03-01/P1D"}}}) for name in AGAIN]
        statuses = [self.lab.wait_for_task(task) for task in tasks]
        assert {status["statusCode"] for status in statuses} == {"SUCCESS"}, statuses
        return {name: newest(self.lab.database, self.source(f"again-{name}").name) for name in AGAIN}

    @cached_property
    def _inner(self):
        lists = [*self.outputs.values(), *self.druids_again.values(), *(case["druid_output"] for case in self.cases.values())]
        payloads = [payload for each in lists for payload in each]
        folders = [unzipped(payload, self._folder / f"unzipped-{number}") for number, payload in enumerate(payloads)]
        lines = dump_inner(folders, self._folder)
        return {payload["loadSpec"]["path"]: lines[folder["loadSpec"]["path"]] for payload, folder in zip(payloads, folders)}

    def inner(self, payload):
        """What DumpInner prints, apart from its complaints about indexes, and those."""
        lines = self._inner[payload["loadSpec"]["path"]]
        return [line for line in lines if "badIndex" not in line], [line for line in lines if "badIndex" in line]


@pytest.fixture(scope="module")
def results(labs, postgres, tmp_path_factory):
    return Results(labs.get(37), postgres, tmp_path_factory.mktemp("projections"))


def by_bucket(payloads):
    return sorted(payloads, key=lambda payload: payload["shardSpec"].get("bucketId", 0))


def projections_of(payload):
    return set(payload.get("projections", "").split(","))


@pytest.mark.parametrize("name", CASES)
def test_druids_classes_find_the_same_tables_and_no_bad_index(results, name):
    case = results.cases[name]
    for ours, druids in zip(by_bucket(results.outputs[name]), by_bucket(case["druid_output"]), strict=True):
        lines, bad_indexes = results.inner(ours)
        assert_same_lines(lines, results.inner(druids)[0], but_for=[each.split("/")[-1] for each in case["druid_lossy"]])
        assert bad_indexes == []
        assert (ours["binaryVersion"], projections_of(ours)) == (druids["binaryVersion"], projections_of(druids))


@pytest.mark.parametrize("name", AGAIN)
def test_each_compacts_the_others_output_and_keeps_its_projections(results, name):
    (first,), (ours,), (druids,) = results.outputs[name], results.outputs[f"again-{name}"], results.druids_again[name]
    assert druids["version"] > first["version"] and ours["binaryVersion"] == first["binaryVersion"]
    for again in ours, druids:
        assert_same_lines(results.inner(again)[0], results.inner(first)[0])


def group_by(projection, *dimensions, **keys):
    return {"queryType": "groupBy", "dimensions": list(dimensions), "context": {"useProjection": projection}, **keys}


def sum_of(field):
    return [{"type": "longSum", "name": "total", "fieldName": field}]


def within(least, most):
    return {"queryType": "groupBy", "dimensions": ["home"], "aggregations": [ROWS], "filter": {
        "type": "spatial", "dimension": "home", "bound": {"type": "rectangular", "minCoords": least, "maxCoords": most}}}


# With useProjection, Druid fails a query that it can't answer from that projection.
QUERIES = {
    "projections-kept": [
        group_by("hourly", "city", granularity="hour", aggregations=[ROWS, *sum_of("n")]),
        group_by("figs", "city", aggregations=[ROWS],
                 filter={"type": "equals", "column": "fruit", "matchValueType": "STRING", "matchValue": "fig"}),
        group_by("all", aggregations=sum_of("n")),
    ],
    "v10-to-v10": [group_by("by_city", "city", aggregations=sum_of("total"))],
    "spatial-indexes": [within([-90, -180], [90, 180]), within([0, 0], [60, 60])],
}


def answer(source, query):
    rows = source.query(query)
    assert rows, query
    return Counter(json.dumps(row, sort_keys=True) for row in rows)


@pytest.mark.parametrize("name", QUERIES)
def test_a_historical_answers_as_on_druids_output_and_as_from_the_base_table(results, name):
    ours, druids = results.source(f"tamp-{name}"), results.source(f"druid-{name}")
    for query in QUERIES[name]:
        assert answer(ours, query) == answer(druids, query) == answer(ours, query | {"context": {"noProjections": True}})


def test_a_historical_loads_a_zip_of_v10_and_finds_every_value_of_a_list_in_a_projection(results):
    (payload,) = results.outputs["lists"]
    assert payload["binaryVersion"] == 10 and payload["loadSpec"]["path"].endswith(".zip")
    source, query = results.source("tamp-lists"), group_by("lists", "list", "city", aggregations=[ROWS])
    assert answer(source, query) == answer(source, query | {"context": {"noProjections": True}})
    assert sum(row["event"]["rows"] for row in source.query(query)) > payload["totalRows"]

"""The embedded runner's array, variant and json columns, judged by Druid: its classes, its queries and its own task.

One `tampd --once` in a sandbox merges cases of t/cases/segments-nested. The tests look at what it left.
"""

import gzip
import json
import subprocess
from collections import Counter
from functools import cached_property

import pytest

from harness.lab import Datasource
from harness.segments import is_tombstone
from harness.support import SOURCE, wait_until
from harness.tamp import Tamp

pytestmark = pytest.mark.druid37

FOLDER = SOURCE / "t" / "cases" / "segments-nested"
CASES = ["arrays", "arrays-converted", "discovery-drift", "json-events", "json-index-specs", "json-oddities",
         "json-old-releases", "json-without-raw"]
# Each side compacts the other's output once more, into hash buckets: by whole rows, and by arrays.
AGAIN = {"json-events": {"type": "hashed", "numShards": 3},
         "arrays": {"type": "hashed", "numShards": 3, "partitionDimensions": ["strings", "longs"]}}


def newest(database, datasource):
    return [payload for payload in database.newest_segments(datasource) if not is_tombstone(payload)]


def dump_inner(payloads, folder):
    """What DumpInner prints for each segment, by its path."""
    files = {payload["loadSpec"]["path"]: folder / f"inner-{number}.jsonl" for number, payload in enumerate(payloads)}
    subprocess.run([SOURCE / "t" / "lab" / "lab", "java", FOLDER / "DumpInner.java",
                    *(each for pair in files.items() for each in pair)], check=True)
    return {path: [json.loads(line) for line in file.read_bytes().splitlines()] for path, file in files.items()}


class Results:
    def __init__(self, lab, sandbox, folder):
        self.lab, self._folder = lab, folder
        self._salt = lab.new_datasource("nested").name
        self.cases = {name: sandbox.load_case(FOLDER / f"{name}.tar.zst", folder) for name in CASES}
        with Tamp(folder / "tamp", sandbox, deepStorage={"type": "local", "directory": str(folder / "deep")}) as tamp:
            for name, case in self.cases.items():
                tamp.manage(name, **case["config"])
            for name, partitions in AGAIN.items():
                sandbox.insert_segments(payload | {"dataSource": f"again-{name}"} for payload in self.cases[name]["druid_output"])
                tamp.manage(f"again-{name}", tuningConfig={"partitionsSpec": partitions})
            tamp.once(status=None)
            self.outcomes = {task["dataSource"]: (task["outcome"], task["error"]) for task in tamp.tasks()}
        assert set(self.outcomes.values()) == {("succeeded", None)}, self.outcomes
        self.outputs = {name: newest(sandbox, name) for name in self.outcomes}

        self._publish({f"{writer}-{name}": self.cases[name]["druid_output"] if writer == "druid" else self.outputs[name]
                       for name in AGAIN for writer in ("tamp", "druid", "again")})

    @cached_property
    def druids_again(self):
        tasks = [self.lab.submit({
            "type": "compact", "dataSource": self.source(f"again-{name}").name,
            "ioConfig": {"type": "compact", "inputSpec": {"type": "interval", "interval": "2024-03-01/P1D"}},
            "tuningConfig": {"type": "index_parallel", "partitionsSpec": partitions, "forceGuaranteedRollup": True}})
            for name, partitions in AGAIN.items()]
        assert [self.lab.wait_for_task(task)["statusCode"] for task in tasks] == ["SUCCESS"] * len(tasks)
        return {name: newest(self.lab.database, self.source(f"again-{name}").name) for name in AGAIN}

    @cached_property
    def _inner(self):
        return dump_inner([payload for payloads in [*self.outputs.values(), *self.druids_again.values()] for payload in payloads],
                          self._folder)

    def source(self, name):
        return Datasource(self.lab, f"{self._salt}_{name}")

    def _publish(self, datasources):
        self.lab.database.insert_segments(payload | {"dataSource": self.source(name).name}
                                          for name, payloads in datasources.items() for payload in payloads)
        wait_until(lambda: {self.source(name).name for name in datasources}
                   <= set(self.lab.request("/druid/coordinator/v1/metadata/datasources")),
                   "the Coordinator to know the datasources")

    def expected_inner(self, name):
        return [json.loads(line) for line in gzip.open(self.cases[name]["folder"] / "expected-inner.jsonl.gz")]

    def inner(self, payload):
        return self._inner[payload["loadSpec"]["path"]]


@pytest.fixture(scope="module")
def results(labs, postgres, tmp_path_factory):
    sandbox = postgres.new_sandbox()
    yield Results(labs.get(37), sandbox, tmp_path_factory.mktemp("nested"))
    postgres.drop(sandbox)


def assert_same_lines(found, expected, but_for=()):
    def count(lines):
        kept = (line | {"row": {name: value for name, value in line.get("row", {}).items() if name not in but_for}}
                for line in lines if line.get("column") not in but_for)
        return Counter(json.dumps(line, sort_keys=True) for line in kept)
    ours, druids = count(found), count(expected)
    assert ours and not (missing := list(druids - ours)[:2]) + (extra := list(ours - druids)[:2]), f"{missing=}\n{extra=}"


@pytest.mark.parametrize("name", CASES)
def test_druids_classes_find_the_same_types_paths_and_indexes(results, name):
    (payload,) = results.outputs[name]
    assert_same_lines(results.inner(payload), results.expected_inner(name), but_for=results.cases[name]["druid_lossy"])


@pytest.mark.parametrize("name", AGAIN)
def test_each_compacts_the_others_output_into_the_same_buckets(results, name):
    ours, druids = ({payload["shardSpec"]["bucketId"]: results.inner(payload) for payload in payloads}
                    for payloads in (results.outputs[f"again-{name}"], results.druids_again[name]))
    assert sorted(ours) == sorted(druids) == [0, 1, 2]
    for bucket in ours:
        assert_same_lines(ours[bucket], druids[bucket])


def filters_on(column, kind, values):
    """On a few of the values, which are all of this type."""
    yield {"type": "null", "column": column}
    for value in values[::len(values) // 2 + 1]:
        if not kind.startswith("ARRAY"):
            yield {"type": "equals", "column": column, "matchValueType": kind, "matchValue": value}
            yield {"type": "range", "column": column, "matchValueType": kind, "lower": value}
        elif value:
            yield {"type": "equals", "column": column, "matchValueType": kind, "matchValue": value}
            yield {"type": "arrayContainsElement", "column": column, "elementMatchValueType": kind[6:-1], "elementMatchValue": value[-1]}


def questions(lines):
    """Virtual columns and a filter, for the array columns and for the first path of each type."""
    rows = [line["row"] for line in lines if "row" in line]
    for line in (line for line in lines if "column" in line):
        name = line["column"]
        if line["type"] in ("ARRAY<STRING>", "ARRAY<LONG>"):
            yield from (([], each) for each in filters_on(name, line["type"], [row[name] for row in rows if row[name]]))
        for kind, path in {kinds[0]: path for path, kinds in reversed(line.get("paths", {}).items()) if len(kinds) == 1}.items():
            virtual = [{"type": "nested-field", "columnName": name, "outputName": "v", "path": path, "expectedType": kind}]
            values = [row[name]["paths"][path] for row in rows if row[name] and path in row[name]["paths"]]
            yield from ((virtual, each) for each in filters_on("v", kind, values))


@pytest.mark.parametrize("name", AGAIN)
def test_a_historical_answers_filters_on_paths_and_elements_as_on_druids_output(results, name):
    (payload,) = results.outputs[name]
    sources = [results.source(f"{writer}-{name}") for writer in ("tamp", "druid")]
    for source in sources:
        assert source.totals()[0] == payload["totalRows"]

    def scan(source, virtual, condition):
        batches = results.lab.request(f"{results.lab.url('broker')}/druid/v2", {
            "queryType": "scan", "dataSource": source.name, "intervals": ["2024/2025"], "virtualColumns": virtual, "filter": condition,
            "columns": ["__time", condition["column"]]})
        return Counter(json.dumps(row, sort_keys=True) for batch in batches for row in batch["events"])
    selective = set()
    for virtual, condition in questions(results.expected_inner(name)):
        ours, druids = (scan(source, virtual, condition) for source in sources)
        assert ours == druids, (virtual, condition)
        if 0 < ours.total() < payload["totalRows"]:
            selective.add((bool(virtual), condition["type"]))
    assert {(name == "json-events", kind) for kind in ("null", "equals", "arrayContainsElement")} <= selective

"""The embedded runner's segments, judged by Druid: its dump-segment, its verdict, its own task and its queries.

One `tampd --once` in a sandbox merges every case of t/cases/segments and every variant. The tests look at what it left.
"""

import base64
import gzip
import json
import os
import subprocess
import zipfile
from collections import Counter
from itertools import accumulate, pairwise
from pathlib import Path

import pytest

from harness.lab import Datasource
from harness.segments import is_tombstone, segment_id
from harness.support import SHARED, SOURCE, wait_until
from harness.tamp import Tamp
from merge_variants import VARIANTS

pytestmark = pytest.mark.druid37

ARCHIVES = {path.name.removesuffix(".tar.zst"): path for path in (SOURCE / "t" / "cases" / "segments").glob("*.tar.zst")}
ARCHIVES |= {name: SHARED / "cases" / "segments" / f"{name}.tar.zst" for name in ("wiki-merge", "wiki-hour-to-day")}
del ARCHIVES["sketches"]  # test_sketches.py has it
DECLINED = {"type-conflict": "may lose values"}
MERGED = sorted(set(ARCHIVES) - set(DECLINED) - {"range-multi-value", "auto-arrays"})  # Druid changes a variant in the last
NEEDS_DRUID_33 = "sketches-compressed"  # the lab's Druid 37 has no sketches extension


def dump(payloads, folder, release=37):
    """Each segment's rows, by its path."""
    folder.mkdir()
    files, arguments = {}, []
    for number, path in enumerate(payload["loadSpec"]["path"] for payload in payloads):
        files[path] = folder / f"{number}.jsonl"
        if path.endswith(".zip"):
            zipfile.ZipFile(path).extractall(folder / str(number))
        arguments += [folder / str(number) if path.endswith(".zip") else path, files[path]]
    subprocess.run([SOURCE / "t" / "lab" / "lab", "java", Path(__file__).with_name("DumpSegments.java"), *arguments],
                   env=os.environ | {"LAB_RELEASE": str(release)}, check=True)
    return {path: [json.loads(line) for line in file.read_bytes().splitlines()] for path, file in files.items()}


def written(database, datasource, case):
    """The data segments that are not among the case's inputs."""
    inputs = {payload["version"] for payload in case["segments"]}
    return [payload for payload in database.used_segments(datasource)
            if payload["version"] not in inputs and not is_tombstone(payload)]


def druids_task(datasource, config):
    """As Druid's auto-compaction builds it."""
    partitions = config.get("tuningConfig", {}).get("partitionsSpec")
    return {key: value for key, value in config.items() if key.endswith("Spec")} | {
        "type": "compact", "dataSource": datasource,
        "ioConfig": {"type": "compact", "inputSpec": {"type": "interval", "interval": "2024-03-01/2024-03-02"}},
        "tuningConfig": {"type": "index_parallel", "partitionsSpec": partitions, "forceGuaranteedRollup": bool(partitions),
                         "taskStatusCheckPeriodMs": 100,
                         "appendableIndexSpec": {"type": "onheap", "preserveExistingMetrics": "metricsSpec" in config}}}


class Results:
    def __init__(self, lab, sandbox, folder):
        self.lab = lab
        self.cases = {name: sandbox.load_case(archive, folder) for name, archive in ARCHIVES.items() if archive.exists()}
        self._salt = lab.new_datasource("merge").name
        for name, (base, config) in VARIANTS.items():
            self.cases[name] = {"segments": self.cases[base]["segments"], "config": config}
            sandbox.insert_segments(payload | {"dataSource": name} for payload in self.cases[name]["segments"])
        self.publish({name: self.cases[name]["segments"] for name in VARIANTS})
        druids_tasks = {name: lab.submit(druids_task(self.in_lab(name), self.cases[name]["config"])) for name in VARIANTS}

        with Tamp(folder / "tamp", sandbox, deepStorage={"type": "local", "directory": str(folder / "deep")}) as tamp:
            for name, case in self.cases.items():
                tamp.manage(name, **case["config"], tamp={"allowMissingPartitionKeys": name == "hashed-before-sorting"})
            tamp.once(status=1)
            self.tasks = tamp.tasks()
            self.candidates = tamp.candidates("--local", "--all")
        for name, task_id in druids_tasks.items():
            self.cases[name]["status"] = lab.wait_for_task(task_id)
            self.cases[name]["druid_output"] = written(lab.database, self.in_lab(name), self.cases[name])

        self.outputs = {name: written(sandbox, name, case) for name, case in self.cases.items()}
        self.rows = dump([payload for name in self.cases if name != NEEDS_DRUID_33 for payload in self.outputs[name]]
                         + [payload for name in VARIANTS for payload in self.cases[name]["druid_output"]], folder / "37")
        self.rows |= dump(self.outputs[NEEDS_DRUID_33], folder / "33", release=33)

    def in_lab(self, name):
        return f"{self._salt}_{name}"

    def publish(self, datasources):
        """Gives the lab's Druid these payloads, under in_lab() of each name."""
        self.lab.database.insert_segments(payload | {"dataSource": self.in_lab(name)}
                                          for name, payloads in datasources.items() for payload in payloads)
        wait_until(lambda: set(map(self.in_lab, datasources))
                   <= set(self.lab.request("/druid/coordinator/v1/metadata/datasources")),
                   "the Coordinator to know the datasources")

    def case(self, name):
        if name not in self.cases:
            assert not os.environ.get("CI"), f"{ARCHIVES[name]} is missing"
            pytest.skip(f"{ARCHIVES[name]} is missing: set TAMP_SHARED")
        return self.cases[name]

    def outcomes(self, name):
        return [(task["outcome"], task["error"]) for task in self.tasks if task["dataSource"] == name]

    def verdicts(self, name):
        return {each["verdict"] for each in self.candidates if each["dataSource"] == name}

    def rows_of(self, payloads):
        return [self.rows[payload["loadSpec"]["path"]] for payload in payloads]


@pytest.fixture(scope="module")
def results(labs, postgres, tmp_path_factory):
    sandbox = postgres.new_sandbox()
    yield Results(labs.get(37), sandbox, tmp_path_factory.mktemp("merge"))
    postgres.drop(sandbox)


def comparable(name, value):
    """Without what Druid's own task changes for no reason: the order of an HLL sketch's coupons, and a pair's ""."""
    if name.startswith("hll") and value is not None and (image := base64.b64decode(value))[7] & 3 != 2:
        start = image[0] * 4
        return [image[:start].hex(), sorted(image[at:at + 4].hex() for at in range(start, len(image), 4))]
    return value | {"rhs": None} if isinstance(value, dict) and value.get("rhs") == "" else value


def placed(payloads, rows_of_each):
    """The rows, each with its hash bucket if it has one."""
    return Counter((payload["shardSpec"].get("bucketId"),
                    json.dumps({name: comparable(name, value) for name, value in row.items()}, sort_keys=True))
                   for payload, rows in zip(payloads, rows_of_each, strict=True) for row in rows)


def assert_same_places(found, expected):
    assert not (missing := list(expected - found)[:3]) + (extra := list(found - expected)[:3]), f"{missing=}\n{extra=}"


@pytest.mark.parametrize("name", MERGED)
def test_dump_segment_finds_druids_rows(results, name):
    case = results.case(name)
    assert {outcome for outcome, _ in results.outcomes(name)} == {"succeeded"}, results.outcomes(name)
    assert results.verdicts(name) == {"compacted"}
    expected = [json.loads(line) for line in gzip.open(case["folder"] / "expected.jsonl.gz")]
    # Some of Druid's payloads have no totalRows, but the hashed ones do, and only there does the split matter.
    ends = [0, *accumulate(payload.get("totalRows", 0) for payload in case["druid_output"][:-1]), len(expected)]
    druids_rows = [expected[start:end] for start, end in pairwise(ends)]
    outputs = results.outputs[name]
    assert_same_places(placed(outputs, results.rows_of(outputs)), placed(case["druid_output"], druids_rows))
    assert {payload["interval"] for payload in outputs} == {payload["interval"] for payload in case["druid_output"]}
    for payload, rows in zip(outputs, results.rows_of(outputs)):
        assert payload["totalRows"] == len(rows)
        assert payload["size"] == sum(file.stat().st_size for file in Path(payload["loadSpec"]["path"]).iterdir())


@pytest.mark.parametrize("name", DECLINED)
def test_declined_with_its_reason(results, name):
    ((outcome, error),) = results.outcomes(name)
    assert outcome == "declined" and DECLINED[name] in error
    assert results.outputs[name] == [] and results.verdicts(name) == {"quarantined"}


def test_a_multi_value_range_key_fails_with_its_cause(results):
    ((outcome, error),) = results.outcomes("range-multi-value")
    assert outcome == "failed" and 'multi-value dimension "tags"' in error
    assert results.outputs["range-multi-value"] == []


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_agrees_with_druids_task(results, name):
    case, outputs = results.cases[name], results.outputs[name]
    druids = case["druid_output"]
    assert case["status"]["statusCode"] == "SUCCESS" and druids, case["status"]
    assert results.outcomes(name) == [("succeeded", None)]
    assert results.verdicts(name) == {"compacted"}
    assert_same_places(placed(outputs, results.rows_of(outputs)), placed(druids, results.rows_of(druids)))
    for key in ("dimensions", "metrics"):
        assert outputs[0][key] == druids[0][key]
    for key in ("partitionsSpec", "metricsSpec", "granularitySpec"):
        assert outputs[0]["lastCompactionState"][key] == druids[0]["lastCompactionState"][key]
    if len(druids) == 1:
        keys = ["__time", *druids[0]["dimensions"].split(",")]
        ours, theirs = ([json.dumps([row[key] for key in keys]) for row in rows] for rows in results.rows_of(outputs + druids))
        assert ours == theirs


def test_druid_finds_the_outputs_compacted(results):
    lab = results.lab
    configs = {f"judged-{name}": case["config"] for name, case in results.cases.items()
               if results.outputs[name] and name != NEEDS_DRUID_33}
    segments = {name: results.outputs[name.removeprefix("judged-")] for name in configs}
    # Druid lists only what it would compact. The control comes last, so once that is listed it has seen them all.
    configs["judged-otherwise"], segments["judged-otherwise"] = results.cases["codecs"]["config"], results.outputs["nulls"]
    results.publish(segments)
    configs = {results.in_lab(name): config for name, config in configs.items()}
    # Druid 37 leaves compaction to supervisors, so a stored config starts no task.
    try:
        for name, config in configs.items():
            lab.request("/druid/coordinator/v1/config/compaction", config | {"dataSource": name, "skipOffsetFromLatest": "PT0S"})

        def simulate():
            tables = lab.request("/druid/coordinator/v1/compaction/simulate", {})["compactionStates"]
            rows = [(state, row) for state, table in tables.items() for row in table["rows"] if row[0] in configs]
            return rows if any(row[0].endswith("judged-otherwise") for _, row in rows) else None
        rows = wait_until(simulate, "Druid's verdict on the control")
    finally:
        for name in configs:
            lab.request(f"/druid/coordinator/v1/config/compaction/{name}", method="DELETE")
    assert [(state, row[0]) for state, row in rows if state != "COMPLETE"] == [
        ("PENDING", results.in_lab("judged-otherwise"))], rows


def filters_on(rows, dimensions):
    """Exact matches use the bitmaps, and prune by hash and range; ranges use the dictionary's order."""
    def equals(row, name):
        return {"type": "selector", "dimension": name, "value": row[name]}
    for row in rows[::len(rows) // 4 + 1]:
        texts = [name for name in dimensions if isinstance(row[name], str | None)]
        yield {"type": "and", "fields": [equals(row, name) for name in texts]}
        for name in texts[:2]:
            yield equals(row, name)
            yield {"type": "range", "column": name, "matchValueType": "STRING", "lower": row[name] or "", "lowerOpen": True}


QUERIED = ["auto-scalar", "concise-bitmaps", "front-coded", "hashed-keys", "multi-value", "nulls", "range-keys",
           "range-single", "sorted-by-dimension", "utf16-order", "hashed-on-text"]


@pytest.fixture(scope="module")
def served(results):
    results.publish({f"tamp-{name}": results.outputs[name] for name in QUERIED}
                    | {f"druid-{name}": results.cases[name]["druid_output"] for name in QUERIED})
    return results


@pytest.mark.parametrize("name", QUERIED)
def test_a_historical_answers_as_on_druids_output(served, name):
    outputs = served.outputs[name]
    dimensions = outputs[0]["dimensions"].split(",")
    rows = [row for rows in served.rows_of(outputs) for row in rows]
    sources = [Datasource(served.lab, served.in_lab(f"{writer}-{name}")) for writer in ("tamp", "druid")]
    for source in sources:
        assert source.totals()[0] == len(rows)

    def scan(source, condition):
        batches = served.lab.request(f"{served.lab.url('broker')}/druid/v2", {
            "queryType": "scan", "dataSource": source.name, "intervals": ["2024/2025"], "filter": condition})
        return Counter(json.dumps(row, sort_keys=True) for batch in batches for row in batch["events"])
    sizes = set()
    for condition in filters_on(rows, dimensions):
        ours, druids = (scan(source, condition) for source in sources)
        assert ours == druids, condition
        sizes.add(ours.total())
    assert any(0 < size < len(rows) for size in sizes)


@pytest.mark.parametrize("name, dimension", [("hashed-on-text", "s"), ("range-single", "city")])
def test_the_broker_prunes_to_the_segment_that_holds_the_rows(served, name, dimension):
    outputs = served.outputs[name]
    source = Datasource(served.lab, served.in_lab(f"tamp-{name}"))
    for payload, rows in zip(outputs, served.rows_of(outputs)):
        value = max(row[dimension] or "" for row in rows)
        asked = source.query({"queryType": "timeseries", "intervals": [payload["interval"]], "context": {"bySegment": True},
                              "aggregations": [{"type": "count", "name": "rows"}],
                              "filter": {"type": "selector", "dimension": dimension, "value": value}})
        counts = {each["result"]["segment"]: each["result"]["results"][0]["result"]["rows"] for each in asked}
        assert counts[segment_id(payload | {"dataSource": source.name})] == sum(row[dimension] == value for row in rows)
        assert len(counts) < sum(other["interval"] == payload["interval"] for other in outputs)

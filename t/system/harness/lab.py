"""A real Druid, run by t/lab/lab, and datasources in it."""

import gzip
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from .postgres import Database
from .segments import is_tombstone, segment_id
from .support import BUILD, DIRECT, EDITS, SOURCE, Json, basic_authorization, port_is_free, program, wait_until
from .tamp import Tamp

ALL_SERVERS = ("coordinator", "indexer", "historical", "broker")
ALL_TIME = "1000-01-01T00:00:00.000Z/3000-01-01T00:00:00.000Z"
# Tests are short, so compiling well never pays. Their tasks mostly wait, so many can share the CPUs.
TEST_FLAGS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms256m", "-Ddruid.worker.capacity=24",
              "-Ddruid.server.http.numThreads=40")
_SCRIPT = SOURCE / "t" / "lab" / "lab"
_PORT_OFFSETS = {"zookeeper": 21, "postgres": 32, "coordinator": 81, "broker": 82, "historical": 83, "standby": 85,
                 "indexer": 91, "middleManager": 92, "indexer2": 93, "middleManager2": 94}


class DruidError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"HTTP {status}: {body}")
        self.status = status
        self.body = body


def _choose_base() -> int:
    if "LAB_PORT" in os.environ:
        return int(os.environ["LAB_PORT"])
    bases = random.sample(range(20000, 32000, 100), 120)  # below the ports that the kernel hands out
    return next(base for base in bases if all(port_is_free(base + offset) for offset in range(100)))


class Lab:
    """Entering starts the cluster, and leaving stops it and removes its files.

    With LAB_KEEP=1 and LAB_PORT set it stays up instead, and the next run finds it; stop it with `t/lab/lab down`.
    A benchmark passes `java=()`, which leaves the JVM its usual settings. With `extension`, the servers load tamp's, and
    run the build's tampseg by way of the link `program`.
    """

    def __init__(self, release: int = 37, servers: Sequence[str] = ALL_SERVERS, java: Sequence[str] = TEST_FLAGS,
                 env: Mapping[str, str] | None = None, extension: bool = False) -> None:
        self.release = release
        self.servers = servers
        self.base = _choose_base()
        self.folder = Path(tempfile.gettempdir()) / f"druid-lab-{self.base}"
        self.deep_storage = self.folder / "deep"
        self.database = Database(self.base + _PORT_OFFSETS["postgres"], "druid")
        self.overlord = self.url("coordinator")
        self.program = self.folder / "tampseg"
        self._has_extension = extension
        self._submitted: dict[str, Json] = {}
        self._keep = bool(os.environ.get("LAB_KEEP"))
        self._env = {**os.environ, "LAB_RELEASE": str(release), "LAB_PORT": str(self.base), "LAB_DIR": str(self.folder),
                     "LAB_JAVA": " ".join(java), **(env or {})}

    def __enter__(self) -> Self:
        if not self._keep:
            if not port_is_free(self.database.port):
                raise RuntimeError(f"a lab is already up at {self.base}: stop it, or set LAB_KEEP=1 to use it")
            shutil.rmtree(self.folder, ignore_errors=True)
        try:
            if self._has_extension:
                self._install_extension()
            self.run("up", *self.servers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if not self._keep:
            # In a session of its own, so that a second Ctrl-C can't leave servers behind.
            subprocess.run([_SCRIPT, "down"], env=self._env, start_new_session=True, check=True)
            shutil.rmtree(self.folder, ignore_errors=True)

    def _install_extension(self) -> None:
        """One jar serves both releases: it is built against the one that starts first."""
        self.run("fetch")
        jars = Path(os.environ.get("LAB_CACHE", Path.home() / ".cache" / "druid-lab")) / str(self.release) / "lib"
        subprocess.run(["make", "-s", "-C", BUILD, "install-extension", f"DRUID_LIB={jars}", f"pkgdatadir={self.folder}"],
                       check=True, stdout=subprocess.DEVNULL)
        self._env["LAB_EXTENSIONS"] = str(self.folder / "extensions")
        self.program.unlink(missing_ok=True)
        self.program.symlink_to(program("tampseg"))

    def processes(self, word: str) -> list[int]:
        """The ids of this lab's processes whose command line holds the word, such as "peon" or "serve"."""
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                words = path.read_text(errors="replace").split("\0")
                if word in words and any(f"{self.folder}/" in each for each in words):
                    found.append(int(path.parent.name))
        return found

    def run(self, *arguments: str, env: Mapping[str, str] | None = None) -> str:
        """A command of t/lab/lab, such as run("down", "coordinator"). Returns what it prints."""
        result = subprocess.run([_SCRIPT, *arguments], env=self._env | dict(env or {}), stdin=subprocess.DEVNULL,
                                capture_output=True, text=True, check=False)
        if result.returncode != 0:
            logs = "".join(f"\n{log.name}: {log.read_text(errors='replace')[-2000:]}" for log in self.folder.glob("*.log"))
            raise RuntimeError(f"lab {' '.join(arguments)}: {result.stdout[-2000:]}{result.stderr[-2000:]}{logs}")
        return result.stdout

    def change_worker(self, old: str, new: str) -> None:
        wait_until(lambda: not self.request("/druid/indexer/v1/tasks?max=0"), "all tasks to end")
        self.run("down", old)
        self.run("up", new)
        address = self.url(new).removeprefix("http://")
        wait_until(lambda: [each["worker"]["host"] for each in self.request("/druid/indexer/v1/workers")] == [address],
                   "the Overlord to change workers")

    def url(self, server: str) -> str:
        return f"http://127.0.0.1:{self.base + _PORT_OFFSETS[server]}"

    def request(self, url: str, body: object = None, method: str | None = None) -> Any:
        """A GET, or a POST if there is a body. A bare path goes to the Coordinator, which is the Overlord too."""
        request = urllib.request.Request(self.overlord + url if url.startswith("/") else url, method=method,
                                         data=None if body is None else json.dumps(body).encode(),
                                         headers={"Content-Type": "application/json"})
        if password := self._env.get("LAB_PASSWORD"):
            request.add_header("Authorization", basic_authorization("admin", password))
        try:
            with DIRECT.open(request, timeout=120) as reply:
                return json.loads(reply.read() or "null")
        except urllib.error.HTTPError as error:
            raise DruidError(error.code, error.read().decode(errors="replace")) from None

    def submit(self, task: Json) -> str:
        task_id = str(self.request("/druid/indexer/v1/task", task)["task"])
        self._submitted[task_id] = task
        return task_id

    def status(self, task_id: str) -> Json:
        return dict(self.request(f"/druid/indexer/v1/task/{urllib.parse.quote(task_id)}/status")["status"])

    def wait_for_task(self, task_id: str) -> Json:
        """The final status of a task from submit(), whichever that is. After a false start it is submitted again."""
        final = wait_until(lambda: None if (status := self.status(task_id))["statusCode"] == "RUNNING" else status,
                           f"task {task_id} to end", 600)
        if re.search(r"inactive Task .* while waiting for task to be ready", final["errorMsg"] or ""):
            return self.wait_for_task(self.submit(self._submitted[task_id]))
        return final

    def shut_down(self, task_id: str) -> None:
        self.request(f"/druid/indexer/v1/task/{urllib.parse.quote(task_id)}/shutdown", method="POST")

    def action(self, task: Json, action: Json) -> Any:
        return self.request("/druid/indexer/v1/action", {"task": task, "action": action})["result"]

    def new_datasource(self, stem: str = "test") -> "Datasource":
        return Datasource(self, f"{stem}_{uuid.uuid4().hex[:8]}")

    def new_tamp(self, folder: Path, **keys: Any) -> Tamp:
        """Set up for this cluster, with a ledger of its own."""
        tamp = Tamp(folder, self.database, database={"ledgerSchema": f"tamp_{uuid.uuid4().hex[:8]}"}, maxSlots=100,
                    overlord={"urls": [self.overlord]},
                    deepStorage={"type": "local", "directory": str(self.deep_storage)})
        tamp.configure(**keys)
        return tamp


def sample_rows(days: Iterable[str], per_day: int, first_id: int = 0) -> list[Json]:
    """Rows on days such as "2020-01-01", each with an id of its own and `added` 1."""
    times = [f"{day}T{number % 24:02}:00:{number % 60:02}Z" for day in days for number in range(per_day)]
    return [{"time": time, "id": f"row-{number}", "channel": f"#{number % 7}", "added": 1}
            for number, time in enumerate(times, first_id)]


def edits() -> list[Json]:
    """A day of real Wikipedia edits: 39,244 rows whose `added` sum to 9,385,573."""
    with gzip.open(EDITS, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


class Datasource:
    """Its rows have a `time`. Whole numbers become long dimensions, and all else strings; nothing is rolled up."""

    def __init__(self, lab: Lab, name: str) -> None:
        self.lab = lab
        self.name = name

    def ingest(self, rows: Sequence[Json], rows_per_segment: int = 5_000_000, granularity: str = "DAY",
               append: bool = False, schema: Json | None = None, context: Json | None = None,
               clear: str | None = None) -> None:
        """Replaces the chunks that get rows, unless `append`. `schema` overrides keys of the dataSchema.

        With `clear`, only rows in that interval are taken, and the data in its other chunks gets tombstones.
        """
        path = self.lab.folder / "tmp" / f"rows-{uuid.uuid4().hex}.json"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        dimensions = [{"name": name, "type": "long" if type(value) is int else "string"}
                      for name, value in rows[0].items() if name != "time"]
        status = self.lab.wait_for_task(self.lab.submit({"type": "index", "context": context or {}, "spec": {
            "dataSchema": {
                "dataSource": self.name, "timestampSpec": {"column": "time", "format": "auto"},
                "dimensionsSpec": {"dimensions": dimensions},
                "granularitySpec": {"segmentGranularity": granularity, "queryGranularity": "none", "rollup": False,
                                    "intervals": [clear] if clear else None},
            } | (schema or {}),
            "ioConfig": {"type": "index", "inputSource": {"type": "local", "files": [str(path)]},
                         "inputFormat": {"type": "json"}, "appendToExisting": append, "dropExisting": bool(clear)},
            "tuningConfig": {"type": "index",
                             "partitionsSpec": {"type": "dynamic", "maxRowsPerSegment": rows_per_segment}},
        }}))
        path.unlink()
        assert status["statusCode"] == "SUCCESS", status
        # Subtasks fetch their inputs from the Coordinator, which knows a new datasource only after its next poll.
        wait_until(lambda: self.name in self.lab.request("/druid/coordinator/v1/metadata/datasources"),
                   f"the Coordinator to know {self.name}")

    def append(self, rows: Sequence[Json], rows_per_segment: int = 5_000_000, granularity: str = "DAY") -> None:
        """Under a concurrent lock, as streaming would."""
        self.ingest(rows, rows_per_segment, granularity, append=True, context={"useConcurrentLocks": True})

    def retire(self) -> None:
        """Marks the overshadowed segments unused, as the Coordinator does in time."""
        used = {segment_id(each) for each in self.lab.database.used_segments(self.name)}
        if hidden := used - {segment_id(each) for each in self.visible_segments()}:
            self.lab.request(f"/druid/indexer/v1/datasources/{self.name}/markUnused", {"segmentIds": sorted(hidden)})

    def kill(self, interval: str = ALL_TIME, context: Json | None = None) -> Json:
        """Deletes what is overshadowed, and gives the kill task's final status."""
        self.retire()
        task = {"type": "kill", "dataSource": self.name, "interval": interval, "context": context or {}}
        return self.lab.wait_for_task(self.lab.submit(task))

    def segments_without_files(self) -> list[str]:
        return [segment_id(each) for each in self.visible_segments()
                if not is_tombstone(each) and not (Path(each["loadSpec"]["path"]) / "version.bin").exists()]

    def stray_files(self) -> list[Path]:
        """Those in its folder of deep storage that belong to no segment, used or not."""
        rows = self.lab.database.query("SELECT convert_from(payload, 'UTF8')::json #>> '{loadSpec,path}' FROM druid_segments "
                                       "WHERE datasource = %s", self.name)
        named = {Path(path) for (path,) in rows if path}
        return [path for path in (self.lab.deep_storage / self.name).rglob("*")
                if path.is_file() and not named & {path, path.parent}]

    def visible_segments(self) -> list[Json]:
        """By the Overlord's own timeline, tombstones included."""
        segments = self.lab.action({"type": "noop", "dataSource": self.name}, {
            "type": "segmentListUsed", "dataSource": self.name, "intervals": [ALL_TIME], "visibility": "ONLY_VISIBLE"})
        return sorted(segments, key=segment_id)

    def _is_served(self) -> bool:
        visible = self.visible_segments()
        tombstones = {(each["version"], 0) for each in visible if is_tombstone(each)}
        wanted = {(each["interval"], each["version"], each["shardSpec"]["partitionNum"])
                  for each in visible if not is_tombstone(each)}
        slices = self.lab.request(f"{self.lab.url('broker')}/druid/v2/datasources/{urllib.parse.quote(self.name)}"
                                  f"/candidates?intervals={ALL_TIME}")
        served = [(each["interval"], each["version"], each["partitionNumber"]) for each in slices]

        def within(part: tuple[str, str, int], whole: tuple[str, str, int]) -> bool:
            (start, end), (whole_start, whole_end) = part[0].split("/"), whole[0].split("/")
            return part[1:] == whole[1:] and whole_start <= start and end <= whole_end

        return (all(any(within(part, whole) for part in served) for whole in wanted)
                and all(part[1:] in tombstones or any(within(part, whole) for whole in wanted) for part in served))

    def query(self, query: Json) -> Any:
        """A native query over all time, asked once the Broker serves exactly the visible segments."""
        wait_until(self._is_served, f"the Broker to serve {self.name}", 300)
        common = {"dataSource": self.name, "intervals": [ALL_TIME], "granularity": "all"}
        return self.lab.request(f"{self.lab.url('broker')}/druid/v2", common | query)

    def totals(self, column: str = "added") -> tuple[int, int]:
        """The Broker's count of rows, and its sum of the column."""
        reply = self.query({"queryType": "timeseries", "aggregations": [
            {"type": "count", "name": "rows"}, {"type": "longSum", "name": "sum", "fieldName": column}]})
        return (reply[0]["result"]["rows"], reply[0]["result"]["sum"] or 0) if reply else (0, 0)

    def values(self, column: str = "id") -> list[Any]:
        """The column's value in every row, sorted, so that a lost or doubled row shows."""
        batches = self.query({"queryType": "scan", "columns": [column]})
        return sorted(row[column] for batch in batches for row in batch["events"])

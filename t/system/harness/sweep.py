"""Fails or kills tampd at each fault point of one task in turn, lets it recover, and checks what was promised."""

import hashlib
import itertools
import os
import subprocess
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from .fake_overlord import FakeOverlord
from .lab import Datasource, Lab
from .postgres import Postgres
from .segments import chunk, day
from .spills import SHARD_COUNT, SPILL_MEMORY, add_hashed_shards, add_spilling_rows, add_zips_beyond_scratch
from .support import SOURCE, Json, wait_until
from .tamp import Tamp

_CASE = "nulls"
# A fault fires again in each new merge process, which must not end in a quarantine.
_QUICK_RETRIES = {"retryDelay": "PT0.01S", "maxAttempts": 100}
_AT_ONCE = 4  # trials mostly wait


@dataclass
class Trial:
    """One chunk that is due, or whose undo has been asked for."""

    tamp: Tamp
    datasource: str
    deep_storage: Path | None = None
    final_verdict: str = "compacted"
    segments_after: int = 1

    def contents(self) -> list[tuple[int, str]]:
        """Rows and a digest of the files, for each visible segment. A merge gives the same bytes every time."""
        def digest(stored: Path) -> str:
            assert self.deep_storage is None or stored.exists(), f"{stored} is gone"
            files = [stored] if stored.is_file() else sorted(stored.glob("*"))
            return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
        return sorted((each.get("totalRows", -1), digest(Path(each["loadSpec"]["path"])))
                      for each in self.tamp.database.newest_segments(self.datasource))

    def holds(self, wanted: list[tuple[int, str]]) -> bool:
        """A merge that is killed twice goes to Druid's task, which writes other bytes, and on 33 no count of rows."""
        contents = self.contents()
        return contents == wanted or ("declined" in self.tamp.outcomes() and len(contents) == len(wanted)
                                      and all(rows in (count, -1) for (rows, _), (count, _) in zip(contents, wanted)))

    def stray_files(self) -> list[Path]:
        rows = self.tamp.database.query("SELECT convert_from(payload, 'UTF8')::json #>> '{loadSpec,path}' "
                                        "FROM druid_segments WHERE datasource = %s", self.datasource)
        named = {Path(path) for (path,) in rows}
        stored = [] if self.deep_storage is None else [
            path for path in (self.deep_storage / self.datasource).rglob("*") if path.parent not in named]
        return [path for path in [*stored, *(self.tamp.folder / "scratch").rglob("*")] if path.is_file()]

    def versions(self) -> list[str]:
        rows = self.tamp.database.query("SELECT DISTINCT version FROM druid_segments WHERE datasource = %s", self.datasource)
        return [version for (version,) in rows]

    def is_done(self) -> bool:
        if self.tamp.outcomes()[-1:] == ["declined"]:  # the fault has killed two merges in a row
            self.tamp.ctl("retry", self.datasource)
        self.tamp.once(status=None)
        return (self.tamp.verdicts(self.datasource) == [self.final_verdict]
                and all(task["state"] == "settled" for task in self.tamp.tasks()))


Setting = Callable[[Path], AbstractContextManager[Trial]]


def _merge_trial(tamp: Tamp, deep_storage: Path, runner: str = "embedded") -> Trial:
    name = f"sweep_{uuid.uuid4().hex[:8]}"
    case = tamp.database.load_case(_CASE, tamp.folder, name)
    tamp.configure(listen="off", embedded={"scratchDir": str(tamp.folder / "scratch"), "placeholderRunTime": "PT2S"})
    tamp.manage(name, **case["config"], tamp=_QUICK_RETRIES | {"runner": runner})
    return Trial(tamp, name, deep_storage)


@contextmanager
def _sandbox(postgres: Postgres, folder: Path, **embedded: str) -> Iterator[Tamp]:
    database = postgres.new_sandbox()
    with Tamp(folder, database, deepStorage={"type": "local", "directory": str(folder / "deep")}, listen="off",
              embedded={"scratchDir": str(folder / "scratch"), **embedded}) as tamp:
        yield tamp
    postgres.drop(database)


def in_sandbox(postgres: Postgres) -> Setting:
    @contextmanager
    def setting(folder: Path) -> Iterator[Trial]:
        with _sandbox(postgres, folder) as tamp:
            yield _merge_trial(tamp, folder / "deep")
    return setting


def _reports(tamp: Tamp) -> list[Json]:
    """Of the tasks that succeeded, from the first on."""
    rows = tamp.database.query("SELECT report::json FROM tamp.tasks WHERE outcome = 'succeeded' ORDER BY created_ms")
    return [report for (report,) in rows]


def spilling(postgres: Postgres, early: bool = False) -> Setting:
    """A sandbox task with too little memory to sort its rows at once, or one that spills while it fetches."""
    @contextmanager
    def setting(folder: Path) -> Iterator[Trial]:
        with _sandbox(postgres, folder, memory=SPILL_MEMORY) as tamp:
            (add_zips_beyond_scratch if early else add_spilling_rows)(tamp, "spill", _QUICK_RETRIES)
            yield Trial(tamp, "spill", folder / "deep")
            (report,) = _reports(tamp)
            assert report["totals"]["spills"] > 1
    return setting


def by_shard(postgres: Postgres) -> Setting:
    """A sandbox task that pushes some of its segments before it merges the others."""
    @contextmanager
    def setting(folder: Path) -> Iterator[Trial]:
        with _sandbox(postgres, folder, memory=SPILL_MEMORY) as tamp:
            add_hashed_shards(tamp, "shards", _QUICK_RETRIES)
            yield Trial(tamp, "shards", folder / "deep", segments_after=SHARD_COUNT)
            first, report = _reports(tamp)
            assert first["totals"]["spills"] > 1
            (encode,) = (phase for phase in report["phases"] if phase["name"] == "encode")
            # Each shard's three columns on their own, where a merge all at once encodes each column once.
            assert (report["totals"]["spills"], encode["subtasks"]["succeeded"]) == (0, 3 * SHARD_COUNT)
    return setting


def in_live_druid(lab: Lab, runner: str = "embedded") -> Setting:
    @contextmanager
    def setting(folder: Path) -> Iterator[Trial]:
        with lab.new_tamp(folder) as tamp:
            trial = _merge_trial(tamp, lab.deep_storage, runner)
            wait_until(Datasource(lab, trial.datasource).visible_segments, "the Overlord to see the rows")
            yield trial
    return setting


def on_druid_runner(postgres: Postgres) -> Setting:
    @contextmanager
    def setting(folder: Path) -> Iterator[Trial]:
        database = postgres.new_database()
        database.insert_segments(chunk("wiki", day(1), 3))
        with FakeOverlord(database) as overlord, Tamp(folder, database, overlord={"urls": [overlord.url]}) as tamp:
            tamp.configure(listen="off")
            tamp.manage("wiki", tamp=_QUICK_RETRIES)
            yield Trial(tamp, "wiki")
            assert len(overlord.tasks) == 1
        postgres.drop(database)
    return setting


def undoing(compaction: Setting) -> Setting:
    """The faults hit the undo of the setting's task, which must leave its inputs visible and the interval held."""
    @contextmanager
    def setting(folder: Path) -> Iterator[Trial]:
        with compaction(folder) as trial:
            inputs = trial.contents()
            trial.tamp.once()
            request = trial.tamp.json("undo", trial.datasource, "--since", "P1D")["request"]
            yield replace(trial, final_verdict="quarantined", segments_after=len(inputs))
            # By their files alone: Druid 33 drops the count of rows from what it stores.
            assert sorted(files for _, files in trial.contents()) == sorted(files for _, files in inputs)
            trial.tamp.once()  # the fault may have hit the answer itself
            schema = trial.tamp.config["database"].get("ledgerSchema", "tamp")
            assert trial.tamp.database.query(f"SELECT accepted FROM {schema}.requests WHERE id = %s", request) == [(True,)]
    return setting


def _run_trial(setting: Setting, fault: str, wanted: list[tuple[int, str]]) -> bool:
    """False if the task has fewer fault points than `fault` counts."""
    with tempfile.TemporaryDirectory() as folder, setting(Path(folder)) as trial:
        try:
            before, old_versions = trial.contents(), trial.versions()
            fired = "fault_injected" in trial.tamp.once(status=None, env={"TAMP_FAULT": fault}).log
            assert trial.contents() == before or trial.holds(wanted), "the fault itself changed the rows"
            wait_until(trial.is_done, "recovery")
            assert trial.holds(wanted), trial.contents()
            assert not trial.stray_files(), trial.stray_files()
            assert len(trial.versions()) == len(old_versions) + 1, f"published more than once: {trial.versions()}"
        except (AssertionError, TimeoutError) as error:
            logs = "\n".join(daemon.log for daemon in trial.tamp.daemons[:3])
            raise AssertionError(f"after {fault}: {error}\n{logs}") from error
    return fired


def _offset() -> int:
    """Differs from commit to commit, so that in time a short sweep tries every point. SWEEP_OFFSET repeats a run."""
    if "SWEEP_OFFSET" in os.environ:
        return int(os.environ["SWEEP_OFFSET"])
    if not (SOURCE / ".git").exists():  # a tarball
        return 0
    head = subprocess.run(["git", "-c", f"safe.directory={SOURCE}", "rev-parse", "HEAD"], cwd=SOURCE, check=True,
                          stdout=subprocess.PIPE, text=True).stdout
    return int(head[:6], 16)


def sweep(setting: Setting, points: Sequence[str], stride: int = 1) -> Counter[str]:
    """Tries every `stride`th of the points whose names start with each of `points`. Counts the faults that fired."""
    offset = _offset()
    if stride > 1:
        print(f"SWEEP_OFFSET={offset}")
    firsts = [(1 + offset % stride, "kill"), (1 + (offset + stride // 2) % stride, "fail")]
    with tempfile.TemporaryDirectory() as folder, setting(Path(folder)) as trial:
        trial.tamp.once()
        wanted = trial.contents()
        assert len(wanted) == trial.segments_after
    fired: Counter[str] = Counter()
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for point, (first, action) in itertools.product(points, firsts):
            for start in itertools.count(first, _AT_ONCE * stride):
                faults = [f"{action}:{start + step * stride}:{point}" for step in range(_AT_ONCE)]
                results = list(pool.map(lambda fault: _run_trial(setting, fault, wanted), faults))
                fired[f"{action} {point}"] += sum(results)
                if not all(results):
                    break
    assert all(fired.values()), f"some faults never fired; configure with --enable-fault-points: {fired}"
    return fired

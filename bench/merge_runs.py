"""Measures one compaction by `tampd --once`, for bench/merge and bench/merge-limits."""

import os
import re
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.postgres import Postgres
from harness.support import BUILD, Json, program
from harness.tamp import Tamp

MB = 1_000_000


@dataclass(frozen=True)
class Run:
    wall_s: float
    cpu_s: float
    peak_bytes: int  # for tamp: of the process that merges, or of the daemon if that is more
    outputs: list[Json]
    stored_bytes: int  # of the outputs in deep storage, which for zips is less than their `size`
    daemon_peak_bytes: int = 0
    totals: Json = field(default_factory=dict)  # of the task's report
    floor_s: float | None = None  # see bench/floor.c

    def total(self, key: str) -> int:
        return sum(payload.get(key, 0) for payload in self.outputs)

    def __str__(self) -> str:
        return (f"{self.wall_s:7.2f} s  {self.cpu_s / self.wall_s:4.2f} cores  peak {self.peak_bytes / MB:5.0f} MB  "
                f"out {self.stored_bytes / MB:6.1f} MB in {len(self.outputs)} segments"
                + (f"  floor {self.floor_s:.3f} s" if self.floor_s else ""))


def peak_bytes(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def paths_of(payloads: list[Json]) -> list[Path]:
    return [Path(payload["loadSpec"]["path"]) for payload in payloads]


def stored_bytes(payloads: list[Json]) -> int:
    return sum(folder_bytes(path) if path.is_dir() else path.stat().st_size for path in paths_of(payloads))


def _time_floor(file: Path, inputs: list[Json], outputs: list[Json]) -> float:
    os.sync()
    return float(subprocess.check_output([BUILD / "bench" / "floor", file, *paths_of(inputs), "--", *paths_of(outputs)]))


def _time_tampd(tamp: Tamp) -> tuple[float, float, int, int]:
    """Wall time, CPU time, the highest peak of any process, and that of the daemon."""
    daemon_peaks, ended = [0], threading.Event()

    def watch(pid: int) -> None:
        with suppress(OSError):
            while not ended.wait(0.05):
                daemon_peaks.append(peak_bytes(pid))

    with open(tamp.folder / "log", "w+", encoding="utf-8") as log:
        start_s = time.monotonic()
        process = subprocess.Popen([program("tampd"), "-c", tamp.config_path, "--once"], stderr=log)
        threading.Thread(target=watch, args=[process.pid]).start()
        try:
            _, process.returncode, usage = os.wait4(process.pid, 0)
        finally:
            ended.set()
            process.kill()
        wall_s = time.monotonic() - start_s
    assert process.returncode == 0, (tamp.folder / "log").read_text()
    return wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, max(daemon_peaks)


def run_tamp(postgres: Postgres, payloads: list[Json], config: Json, embedded: Json | None = None, zips: bool = False,
             with_floor: bool = False) -> Run:
    """The payloads are those of the datasource `bench`. Deep storage and scratch lie under $TMPDIR."""
    sandbox = postgres.new_sandbox()
    sandbox.insert_segments(payloads)
    with tempfile.TemporaryDirectory(prefix="tamp-bench-") as folder:
        tamp = Tamp(Path(folder), sandbox, pollPeriod=None, embedded=embedded or None,
                    deepStorage={"type": "local", "directory": f"{folder}/deep", "zip": zips})
        tamp.manage("bench", **config)
        os.sync()
        wall_s, cpu_s, peak, daemon_peak = _time_tampd(tamp)
        tasks = tamp.tasks()
        assert [task["outcome"] for task in tasks] == ["succeeded"], tasks
        outputs = [payload for payload in sandbox.used_segments("bench") if "lastCompactionState" in payload]
        stored = stored_bytes(outputs)
        floor_s = _time_floor(Path(folder) / "floor", payloads, outputs) if with_floor else None
    (totals,) = sandbox.query("SELECT report::json -> 'totals' FROM tamp.tasks")[0]
    postgres.drop(sandbox)
    return Run(wall_s, cpu_s, peak, outputs, stored, daemon_peak, totals, floor_s)


def judge(title: str, figure: str, target: str | None = None, met: bool = True) -> bool:
    print(f"{title:40}{figure:>14}" + (f"   target: {target}: {'met' if met else 'MISSED'}" if target else ""), flush=True)
    return met

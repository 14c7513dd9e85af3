"""Keeps the segments that Druid has made of bench/merge_inputs.py, for bench/merge and bench/worker."""

import json
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path

from harness.lab import Lab
from harness.support import BUILD, Json
from merge_inputs import INPUTS, ingestion_task
from merge_runs import folder_bytes

DEFAULT_FOLDER = Path.home() / ".cache" / "tamp-bench" / "merge"


def finish(lab: Lab, task: Json) -> float:
    """Runs a task, and returns its duration as the Overlord counts it."""
    status = lab.wait_for_task(lab.submit(task))
    assert status["statusCode"] == "SUCCESS", status
    return float(status["duration"]) / 1000


@dataclass(frozen=True)
class Cache:
    folder: Path
    scale: float

    def home(self, name: str) -> Path:
        return self.folder / (name if self.scale == 1 else f"{name}-{self.scale}")

    def has(self, name: str) -> bool:
        return (self.home(name) / "payloads.json").exists()

    def ingest(self, lab: Lab, name: str) -> None:
        finish(lab, ingestion_task(INPUTS[name], f"made_{name}", str(lab.folder / "tmp" / "rows.json"), self.scale))
        payloads = sorted(lab.database.used_segments(f"made_{name}"), key=lambda payload: int(payload["shardSpec"]["partitionNum"]))
        for number, payload in enumerate(payloads):
            stored, folder = Path(payload["loadSpec"]["path"]), self.home(name) / "0" / str(number)
            if stored.is_dir():
                shutil.copytree(stored, folder, dirs_exist_ok=True)
            else:
                shutil.unpack_archive(stored, folder, "zip")
        (self.home(name) / "payloads.json").write_text(json.dumps(payloads))
        lab.database.query("UPDATE druid_segments SET used = false")

    def payloads(self, name: str, datasource: str, fold: int = 1, zips: bool = False) -> list[Json]:
        """`fold` copies of the input's segments as one time chunk. Copies and zips that are missing are made."""
        home = self.home(name)
        payloads: list[Json] = []
        for copy in range(fold):
            for number, original in enumerate(json.loads((home / "payloads.json").read_text())):
                folder = home / str(copy) / str(number)
                if not (folder / "meta.smoosh").exists():
                    subprocess.run([BUILD / "bench" / "multiply", home / "0" / str(number), folder, str(copy)], check=True)
                payloads.append(original | {
                    "dataSource": datasource, "size": folder_bytes(folder),
                    "loadSpec": {"type": "local", "path": str(zip_of(folder)) if zips else f"{folder}/"},
                    "shardSpec": {"type": "numbered", "partitionNum": len(payloads), "partitions": 0}})
        return payloads


def zip_of(folder: Path) -> Path:
    path = folder.with_suffix(".zipped") / "index.zip"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(path.with_suffix(".draft"), "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(folder.iterdir()):
                archive.write(file, file.name)
        path.with_suffix(".draft").replace(path)
    return path

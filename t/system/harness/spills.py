"""Chunks that can't be merged at once, for want of memory or of scratch space."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

from .support import BUILD, Json
from .tamp import Tamp

SPILL_MEMORY = "16MiB"
SPILL_ROWS = 60_000
SHARD_COUNT = 4


def make_fragments(folder: Path, datasource: str, count: int, rows: int) -> list[Json]:
    """The payloads of so many segments of one day, each with so many made-up edits."""
    made = subprocess.run([BUILD / "tools" / "make-fragments", folder, datasource, "2024-03-01/P1D", "DAY", str(count), str(rows),
                           "2024-03-02T00:00:00.000Z", "0"], check=True, capture_output=True, text=True).stdout
    return [json.loads(bytes.fromhex(row[8][2:])) for row in csv.reader(made.splitlines())]


def add_spilling_rows(tamp: Tamp, datasource: str, policy: Json) -> None:
    """They roll up into one small segment."""
    tamp.database.insert_segments(make_fragments(tamp.folder / "fragments", datasource, 6, SPILL_ROWS // 6))
    tamp.manage(datasource, tamp=policy, granularitySpec={"queryGranularity": "HOUR", "rollup": True},
                dimensionsSpec={"dimensions": ["channel"]}, metricsSpec=[{"type": "count", "name": "edits"}])


def add_hashed_shards(tamp: Tamp, datasource: str, policy: Json) -> None:
    """A first task spills them into SHARD_COUNT segments. A new config makes those due again, to be merged by shard."""
    config: Json = {"tamp": policy, "metricsSpec": [], "tuningConfig": {
        "partitionsSpec": {"type": "hashed", "numShards": SHARD_COUNT, "partitionDimensions": ["page"]}}}
    tamp.database.insert_segments(make_fragments(tamp.folder / "fragments", datasource, 6, SPILL_ROWS // 6))
    tamp.manage(datasource, **config, dimensionsSpec={"dimensions": ["channel", "page"]})
    tamp.once()
    tamp.manage(datasource, **config, dimensionsSpec={"dimensions": ["page", "channel"]})


def add_zips_beyond_scratch(tamp: Tamp, datasource: str, policy: Json) -> None:
    """They don't fit into the scratch folder together, so each is spilled while later ones are unpacked."""
    payloads = make_fragments(tamp.folder / "fragments", datasource, 8, 1000)
    for payload in payloads:
        folder = Path(payload["loadSpec"]["path"])
        payload["loadSpec"]["path"] = shutil.make_archive(f"{folder}.zipped/index", "zip", folder)
    tamp.database.insert_segments(payloads)
    tamp.configure(embedded={"scratchSize": sum(payload["size"] for payload in payloads) * 9 // 10})
    tamp.manage(datasource, tamp=policy, dimensionsSpec={"dimensions": ["channel"]}, metricsSpec=[],
                granularitySpec={"queryGranularity": "HOUR", "rollup": False})

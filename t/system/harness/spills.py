"""A chunk whose merge spills at a small limit of memory."""

import csv
import json
import subprocess

from .support import BUILD, Json
from .tamp import Tamp

SPILL_MEMORY = "16MiB"
SPILL_ROWS = 60_000


def add_spilling_rows(tamp: Tamp, datasource: str, policy: Json) -> None:
    """They roll up into one small segment."""
    made = subprocess.run([BUILD / "tools" / "make-fragments", tamp.folder / "fragments", datasource, "2024-03-01/P1D", "DAY", "6",
                           str(SPILL_ROWS // 6), "2024-03-02T00:00:00.000Z", "0"], check=True, capture_output=True, text=True).stdout
    tamp.database.insert_segments(json.loads(bytes.fromhex(row[8][2:])) for row in csv.reader(made.splitlines()))
    tamp.manage(datasource, tamp=policy, granularitySpec={"queryGranularity": "HOUR", "rollup": True},
                dimensionsSpec={"dimensions": ["channel"]}, metricsSpec=[{"type": "count", "name": "edits"}])

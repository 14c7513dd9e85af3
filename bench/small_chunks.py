"""Many hours of a few tiny segments, for bench/drain and bench/worker."""

import shutil
from datetime import UTC, datetime, timedelta

from harness.lab import Datasource, Lab
from harness.segments import instant_text
from harness.support import Json, wait_until

SEGMENTS_PER_CHUNK = 4
ROWS_PER_SEGMENT = 100


def make_molds(lab: Lab, chunks: int) -> list[Json]:
    """One segment for each hour."""
    start = datetime(2020, 1, 1, tzinfo=UTC)
    source = lab.new_datasource("mold")
    source.ingest([{"time": instant_text(start + timedelta(hours=hour, seconds=row)), "id": f"{hour}-{row}",
                    "channel": f"#{row % 7}", "added": 1}
                   for hour in range(chunks) for row in range(ROWS_PER_SEGMENT)], granularity="HOUR")
    return source.visible_segments()


def make_fragments(lab: Lab, molds: list[Json]) -> Datasource:
    datasource = lab.new_datasource("drain")
    segments: list[Json] = []
    for mold in molds:
        for partition in range(SEGMENTS_PER_CHUNK):
            folder = lab.deep_storage / datasource.name / str(len(segments)) / "index"
            shutil.copytree(mold["loadSpec"]["path"], folder)
            segments.append(mold | {"dataSource": datasource.name, "loadSpec": {"type": "local", "path": f"{folder}/"},
                                    "shardSpec": {"type": "numbered", "partitionNum": partition, "partitions": 0}})
    lab.database.insert_segments(segments)
    wait_until(lambda: len(datasource.visible_segments()) == len(segments), "the Overlord to see the segments")
    return datasource

"""Made-up segment payloads, for tests that need no files."""

from datetime import UTC, datetime, timedelta

from .support import Json

FIRST_VERSION = "2020-01-01T00:00:00.000Z"


def instant_text(instant: datetime) -> str:
    return instant.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now_text() -> str:
    return instant_text(datetime.now(UTC))


def day(number: int, days: int = 1) -> str:
    """The interval that starts on this day of January 2020; the count runs on past 31."""
    start = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=number - 1)
    return f"{instant_text(start)}/{instant_text(start + timedelta(days=days))}"


def segment_id(payload: Json) -> str:
    shard = payload.get("shardSpec") or {}
    partition = shard.get("partitionNum", shard.get("partitionId", 0))
    stem = f"{payload['dataSource']}_{payload['interval'].replace('/', '_')}_{payload['version']}"
    return f"{stem}_{partition}" if partition else stem


def compaction_state(granularity: str = "DAY", **changes: object) -> Json:
    """What a task with every default writes."""
    return {
        "partitionsSpec": {"type": "dynamic", "maxRowsPerSegment": 5_000_000, "maxTotalRows": 2**63 - 1},
        "dimensionsSpec": {"dimensions": ["page"]},
        "metricsSpec": [],
        "indexSpec": {"bitmap": {"type": "roaring"}, "dimensionCompression": "lz4", "metricCompression": "lz4",
                      "stringDictionaryEncoding": {"type": "utf8"}, "longEncoding": "longs"},
        "granularitySpec": {"type": "uniform", "segmentGranularity": granularity,
                            "queryGranularity": {"type": "none"}, "rollup": False},
    } | changes


def chunk(datasource: str, interval: str, count: int, *, first: int = 0, core: int = 0, version: str = FIRST_VERSION,
          size: int = 1000, rows: int = 10, state: Json | None = None) -> list[Json]:
    """`count` segments, numbered from `first`. `size` and `rows` are those of each."""
    return [
        {
            "dataSource": datasource, "interval": interval, "version": version,
            "loadSpec": {"type": "local", "path": f"/nowhere/{interval.replace('/', '_')}/{version}/{number}/index/"},
            "dimensions": "page", "metrics": "", "binaryVersion": 9, "size": size, "totalRows": rows,
            "shardSpec": {"type": "numbered", "partitionNum": number, "partitions": core},
        } | ({"lastCompactionState": state} if state else {})
        for number in range(first, first + count)
    ]


def is_tombstone(payload: Json) -> bool:
    return bool(payload["shardSpec"]["type"] == "tombstone")

"""The inputs of bench/merge. Druid ingests each once, from rows that are the same in every run."""

import itertools
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from harness.lab import edits
from harness.support import Json

DAY = "2015-09-12/2015-09-13"
DAY_START_MS, DAY_MS, HOUR_MS = 1_442_016_000_000, 86_400_000, 3_600_000
STRINGS = ("channel cityName comment countryIsoCode countryName isAnonymous isMinor isNew isRobot isUnpatrolled "
           "metroCode namespace page regionIsoCode regionName user").split()
LONGS = ["added", "deleted", "delta"]


@dataclass(frozen=True)
class Input:
    rows: Callable[[float], Iterator[Json]]  # takes the scale: 1 for the full size
    dimensions: list[str | Json]
    metrics: list[Json] = field(default_factory=list)
    rolls_up_by: str | None = None
    rows_per_segment: int = 10_000
    release: int = 37


def edit_rows(scale: float) -> Iterator[Json]:
    """1,020,344 rows. Each copy of the day shifts the times and renames pages and users, so dictionaries grow as real ones do."""
    day = [row | {"time": round(datetime.fromisoformat(row["time"]).timestamp() * 1000)} for row in edits()]
    copies = (row | {"time": DAY_START_MS + (row["time"] - DAY_START_MS + copy * 3_323_077) % DAY_MS,
                     "page": f"{row['page']}/{copy}", "user": f"{row['user']}#{copy % 4}"}
              for copy in range(26) for row in day)
    return itertools.islice(copies, round(26 * len(day) * scale))


class Shop:
    """Events with an array of tags and a json column of 31 paths. The paths are sparse, one has mixed types, two hold
    arrays, and nine lie in an array of objects."""

    WORDS = ["".join(parts) for parts in itertools.product("bdfgklmnprst", ("a", "e", "i", "o", "ou"),
                                                           ("ck", "ll", "mber", "ndle", "st", "ve"))]
    AGENTS = [(name, f"{major}.0.{major * 37 % 100}")
              for name in ("Chrome", "Safari", "Firefox", "Edge") for major in range(112, 124)]

    def __init__(self) -> None:
        self.draw = random.Random(1)

    def skewed(self, bound: int) -> int:
        return int(bound ** self.draw.random()) - 1

    def word(self) -> str:
        return self.WORDS[self.skewed(len(self.WORDS))]

    def sometimes(self, share: float, **fields: object) -> Json:
        return dict(fields) if self.draw.random() < share else {}

    def item(self) -> Json:
        sku = self.skewed(20_000)
        return {"sku": f"SKU-{sku:05}", "count": 1 + self.skewed(5), "price": (199 + sku * 7919 % 20_000) / 100}

    def details(self, kind: str) -> Json:
        draw = self.draw
        if kind == "search":
            return {"search": {"query": f"{self.word()} {self.word()}",
                               "hits": [self.skewed(20_000) for _ in range(draw.randint(0, 5))]}}
        if kind == "order":
            return {"items": [self.item() for _ in range(draw.randint(1, 3))]}
        if kind == "error":
            return {"error": {"code": draw.choice([404, 500, 503, "E_TIMEOUT"]),
                              "message": f"cannot read {self.word()} of {self.word()}"}}
        return self.sometimes(0.8, timing={"ttfb": 20 + self.skewed(2000), "load": round(draw.lognormvariate(0, 0.6), 3)})

    def event(self, kind: str) -> Json:
        draw, user = self.draw, self.skewed(60_000)
        city, (browser, version) = user * 31 % 900, self.AGENTS[user % len(self.AGENTS)]
        system, width = [("iOS", 390), ("Android", 412), ("Windows", 1440), ("macOS", 1920)][user % 7 % 4]
        return {
            "id": f"{draw.getrandbits(64):016x}",
            "user": {"id": user, "visit": f"{user * 2654435761 % 2**32:08x}-{draw.randrange(3)}",
                     **self.sometimes(0.4, member=user % 3 == 0)},
            "page": {"url": f"https://example.org/{self.word()}/{self.skewed(5000)}",
                     **self.sometimes(0.5, referrer=f"https://{self.word()}.example.com/")},
            "device": {"browser": browser, "version": version, "os": system, "width": width},
            **self.sometimes(0.9, geo={"city": f"{self.WORDS[city % len(self.WORDS)].title()} {city // len(self.WORDS)}",
                                       "lat": (city * 173 % 12_000 - 5500) / 100, "lon": (city * 397 % 36_000 - 18_000) / 100}),
            **self.sometimes(0.2, campaign={"source": draw.choice(["mail", "ads", "social"]), "name": self.word()}),
            **self.sometimes(0.3, experiments=sorted({f"exp-{self.skewed(30)}" for _ in range(draw.randint(1, 3))})),
            **self.details(kind)}

    def row(self) -> Json:
        draw = self.draw
        (kind,) = draw.choices(["view", "click", "search", "order", "error"], [55, 25, 10, 7, 3])
        event = self.event(kind)
        return {"time": DAY_START_MS + draw.randrange(DAY_MS), "site": f"shop-{self.skewed(40)}", "kind": kind,
                "bytes": 200 + self.skewed(90_000),
                "tags": None if draw.random() < 0.1 else [self.word() for _ in range(draw.randint(0, 4))], "event": event}


def shop_rows(scale: float) -> Iterator[Json]:
    shop = Shop()
    return (shop.row() for _ in range(round(300_000 * scale)))


def visit_rows(scale: float) -> Iterator[Json]:
    """Five streams hold the same 60,000 keys, as the partitions of a Kafka topic would, so compaction combines five rows
    into one. Traffic follows Zipf's law: most rows saw one event, and a few saw thousands, so every form of each sketch occurs."""
    draw = random.Random(1)
    keys = list(itertools.product(range(24), range(50), "BR CN DE FR GB IN JP NG RU US".split(),
                                  "desktop other phone tablet tv".split()))
    counts = [max(1, min(8000, 30_000 // rank)) for rank in draw.sample(range(1, len(keys) + 1), len(keys))]
    for _ in range(5):
        for (hour, site, country, device), count in zip(keys[:round(len(keys) * scale)], counts):
            key = {"time": DAY_START_MS + hour * HOUR_MS, "site": f"site{site}.example", "country": country, "device": device}
            for _ in range(count):
                yield key | {"user": f"{country}-{site}-{draw.randrange(10 * count)}",
                             "ms": round(draw.lognormvariate(4, 1), 2), "bytes": draw.randrange(50_000)}


GAUGES = [f"gauge{number}" for number in range(8)]
COUNTERS = [f"counter{number}" for number in range(8)]


def telemetry_rows(scale: float) -> Iterator[Json]:
    """A million readings of 2,000 hosts. Counters range from mostly zero to millions, and gauges have two decimals."""
    draw = random.Random(1)
    for _ in range(round(1_000_000 * scale)):
        host = draw.randrange(2000)
        yield {"time": DAY_START_MS + draw.randrange(DAY_MS), "host": f"host-{host}", "service": f"service-{host % 30}",
               **{name: int(draw.expovariate(8.0 ** (1 - number))) for number, name in enumerate(COUNTERS)},
               **{name: round(draw.lognormvariate(number / 2, 0.5), 2) for number, name in enumerate(GAUGES)}}


def metric(kind: str, name: str, source: str | None = None) -> Json:
    return {"type": kind, "name": name, "fieldName": source or name}


INPUTS = {
    "edits": Input(edit_rows, [*STRINGS, *({"name": name, "type": "long"} for name in LONGS)]),
    "nested": Input(shop_rows, ["site", "kind", {"name": "bytes", "type": "long"}, {"name": "tags", "type": "auto"},
                                {"name": "event", "type": "json"}], rows_per_segment=6000),
    # Only the lab's release 33 has the extension for sketches.
    "sketches": Input(visit_rows, ["site", "country", "device"],
                      [{"type": "count", "name": "count"}, metric("longSum", "bytes"), metric("thetaSketch", "users", "user"),
                       metric("HLLSketchBuild", "reach", "user"), metric("quantilesDoublesSketch", "latency", "ms")],
                      rolls_up_by="hour", rows_per_segment=6000, release=33),
    "numeric": Input(telemetry_rows, ["host", "service"],
                     [*(metric("longSum", name) for name in COUNTERS), *(metric("doubleSum", name) for name in GAUGES)]),
}


def ingestion_task(source: Input, datasource: str, path: str, scale: float) -> Json:
    """Writes the rows to `path`."""
    with open(path, "w", encoding="utf-8") as out:
        out.writelines(json.dumps(row) + "\n" for row in source.rows(scale))
    partitions = {"type": "dynamic", "maxRowsPerSegment": max(round(source.rows_per_segment * scale ** 0.5), 1)}
    return {"type": "index_parallel", "spec": {
        "dataSchema": {"dataSource": datasource, "timestampSpec": {"column": "time", "format": "millis"},
                       "dimensionsSpec": {"dimensions": source.dimensions}, "metricsSpec": source.metrics,
                       "granularitySpec": {"segmentGranularity": "day", "queryGranularity": source.rolls_up_by or "none",
                                           "rollup": source.rolls_up_by is not None}},
        "ioConfig": {"type": "index_parallel", "inputSource": {"type": "local", "files": [path]}, "inputFormat": {"type": "json"}},
        "tuningConfig": {"type": "index_parallel", "partitionsSpec": partitions}}}

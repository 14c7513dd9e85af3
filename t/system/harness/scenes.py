"""Situations that the tests of the command line, the API and the page all look at."""

from .fake_overlord import FakeOverlord
from .segments import chunk, compaction_state, day
from .support import Json
from .tamp import Daemon, Tamp

HOSTILE_NAME = "<img src=x onerror=alert(1)>\"'&amp; %s\\ a+b?c#d\n\x1b[31m日本"
MIXED_VERDICTS = {"running": 1, "compacted": 10, "excluded": 1, "quarantined": 1, "too_recent": 1}


def verdict_counts(status: Json) -> dict[str, int]:
    """Intervals under each verdict that has some, for a whole status or one of its datasources."""
    return {name: each["intervals"] for name, each in status["verdicts"].items() if each["intervals"]}


def start_leader(tamp: Tamp) -> Daemon:
    """Returns once it leads and answers."""
    daemon = tamp.start()
    tamp.wait_for_health("leader")
    return daemon


def start_mixed_backlog(tamp: Tamp, overlord: FakeOverlord, datasource: str = "wiki") -> Daemon:
    """Days 1 to 10 are compacted, 11 is too large, 12 is quarantined, 13 is running and 14 is too recent."""
    rows = [row for number in range(1, 11) for row in chunk(datasource, day(number), 1, state=compaction_state())]
    rows += chunk(datasource, day(11), 3, size=10**9)
    rows += [row for number in (12, 13, 14) for row in chunk(datasource, day(number), 3)]
    tamp.database.insert_segments(rows)
    tamp.manage(datasource, skipOffsetFromLatest="P1D", inputSegmentSizeBytes=10**9, tamp={"maxAttempts": 1})
    overlord.ending = lambda task: "fail" if task.interval == day(12) else "hang"

    daemon = start_leader(tamp)
    daemon.wait_until(lambda: verdict_counts(tamp.json("status", datasource)) == MIXED_VERDICTS and overlord.running(),
                      "the mixed backlog")
    return daemon

"""Makes docs/status-page.png: a real tampd on made-up segments, with the tests' stand-in for an Overlord.

Usage: TAMP_BUILD=<build folder> python3 t/system/screenshot.py [FILE [light|dark]]
"""

import random
import sys
import tempfile
import urllib.parse
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.browser import Browser
from harness.fake_overlord import Ending, FakeOverlord, FakeTask
from harness.postgres import Postgres
from harness.scenes import start_leader
from harness.segments import chunk, compaction_state, instant_text
from harness.support import SOURCE, unwind_on_termination
from harness.tamp import Tamp

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
MB = 10**6
ZSTD = {"indexSpec": {"dimensionCompression": "zstd"}}


def days_ago(number: int, days: int = 1) -> str:
    start = TODAY - timedelta(days=number)
    return f"{instant_text(start)}/{instant_text(start + timedelta(days=days))}"


def add_days(tamp: Tamp, name: str, days: int, fragmented: set[int]) -> None:
    dice = random.Random(name)
    for number in range(days):
        if number in fragmented:
            rows = chunk(name, days_ago(number), dice.randint(40, 240), size=dice.randint(2, 9) * MB)
        else:
            rows = chunk(name, days_ago(number), dice.randint(2, 4), size=480 * MB, rows=5 * 10**6,
                         state=compaction_state())
        tamp.database.insert_segments(rows)


def set_scene(tamp: Tamp, overlord: FakeOverlord) -> None:
    add_days(tamp, "clickstream", 60, {*range(22), 31, 32, 47})
    tamp.manage("clickstream", skipOffsetFromLatest="P2D", tamp={"maxAttempts": 1})
    overlord.add_lock("clickstream", days_ago(32, days=2), group="index_parallel_backfill")
    add_days(tamp, "orders", 90, {0, 1, 2, 3, 4, 5, 6, 19, 20, 44})
    tamp.manage("orders", skipOffsetFromLatest="P3D", skipIntervals=[days_ago(20, days=2)], tamp={"retryDelay": "PT1H"})
    add_days(tamp, "sensor_readings", 120, {*range(30)})
    opens = (datetime.now(UTC).hour + 2) % 24
    tamp.manage("sensor_readings", skipOffsetFromLatest="P1D",
                tamp={"windows": [{"from": f"{opens:02}:00", "to": f"{(opens + 12) % 24:02}:00"}]})
    add_days(tamp, "wikipedia", 45, {0})
    tamp.manage("wikipedia", skipOffsetFromLatest="P1D", tuningConfig=ZSTD, tamp={"shadow": True})
    tamp.configure(maxSlots=4, overlord={"urls": [overlord.url]})

    doomed = {("clickstream", days_ago(47)), ("orders", days_ago(44))}
    overlord.duration_s = 1.5

    def ending(task: FakeTask) -> Ending:
        if (task.datasource, task.interval) in doomed:
            return "fail"
        return "succeed" if len(overlord.tasks) <= 9 else "hang"

    overlord.ending = ending
    daemon = start_leader(tamp)
    tamp.ctl("run", "clickstream", days_ago(47))
    tamp.ctl("run", "orders", days_ago(44))
    daemon.wait_until(lambda: [task["state"] for task in tamp.tasks()[-4:]] == ["running"] * 4
                      and len(tamp.settled_tasks(6)) == len(tamp.tasks()) - 4, "the slots to fill")


def main(file: str = str(SOURCE / "docs" / "status-page.png"), scheme: str = "light") -> None:
    unwind_on_termination()
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder, Browser() as browser:
        database = postgres.new_database()
        with FakeOverlord(database) as overlord, Tamp(Path(folder), database) as tamp:
            set_scene(tamp, overlord)
            browser.resize(1440, 1120, scale=1.5)
            browser.prefer_scheme(scheme)
            selection = urllib.parse.urlencode({"dataSource": "wikipedia", "interval": days_ago(12)})
            browser.open(f"http://{tamp.config['listen']}/#{selection}")
            browser.wait_for_text("#detail", "zstd")
            browser.screenshot(Path(file))


if __name__ == "__main__":
    main(*sys.argv[1:])

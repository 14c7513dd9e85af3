"""The embedded runner on a file system that really is full."""

import subprocess
from pathlib import Path

import pytest

from harness.spills import SPILL_MEMORY, SPILL_ROWS, add_spilling_rows

ROOM_BYTES = 16 * 1024  # enough for the first files of a segment, and not for its columns
ADVICE = {"scratch": "free some space", "deep": "deepStorage.directory must be"}


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs in a mount namespace that ends with its only process, and that is reached through that one's root."""
    mount_point = tmp_path / "disk"
    mount_point.mkdir()
    script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec cat'
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", script, mount_point], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as holder:
        if (said := holder.stdout.readline().strip()) != "mounted":
            pytest.skip(f"may not mount a tmpfs: {said}")
        yield Path(f"/proc/{holder.pid}/root{mount_point}")


def fill(disk):
    ballast = disk / "ballast"
    with pytest.raises(OSError, match="No space left"):
        ballast.write_bytes(bytes(32 << 20))
    with open(ballast, "rb+") as file:
        file.truncate(ballast.stat().st_size - ROOM_BYTES)
    return ballast


@pytest.mark.parametrize("full, zipped", [("scratch", False), ("deep", False), ("deep", True)])
def test_a_full_disk_fails_the_task_and_changes_nothing(tamp, sandbox, tmp_path, small_disk, full, zipped):
    scratch, deep = ((small_disk if name == full else tmp_path) / name for name in ("scratch", "deep"))
    tamp.configure(embedded={"scratchDir": str(scratch)}, deepStorage={"directory": str(deep), "zip": zipped})
    case = sandbox.load_case("multi-block", tmp_path)
    tamp.manage("multi-block", tamp={"retryDelay": "PT1H"})
    rows = sandbox.query("SELECT md5(druid_segments::text) FROM druid_segments ORDER BY id")
    ballast = fill(small_disk)

    tamp.once(status=1)
    (task,) = tamp.tasks()
    assert task["outcome"] == "failed"
    assert all(part in task["error"] for part in (str(small_disk / full), "No space left", ADVICE[full])), task["error"]
    assert sandbox.query("SELECT md5(druid_segments::text) FROM druid_segments ORDER BY id") == rows
    assert [*scratch.glob("*"), *deep.glob("multi-block/*")] == []

    ballast.unlink()
    tamp.ctl("retry", "multi-block")
    tamp.once()
    (segment,) = sandbox.newest_segments("multi-block")
    assert segment["totalRows"] == sum(each["totalRows"] for each in case["segments"])


def test_a_scratch_disk_that_fills_with_spills_is_left_empty(tamp, sandbox, small_disk):
    tamp.configure(embedded={"scratchDir": str(small_disk / "scratch"), "memory": SPILL_MEMORY})
    add_spilling_rows(tamp, "spill", {"retryDelay": "PT1H"})
    ballast = fill(small_disk)
    tamp.once(status=1)
    (task,) = tamp.tasks()
    assert task["outcome"] == "failed" and "No space left" in task["error"]
    assert [*(small_disk / "scratch").iterdir()] == [] and len(sandbox.used_segments("spill")) == 6

    ballast.unlink()
    tamp.ctl("retry", "spill")
    tamp.once()
    totals = tamp.json("--local", "tasks", tamp.tasks()[1]["id"])["report"]["totals"]
    assert totals["spills"] > 1 and totals["rowsIn"] == SPILL_ROWS

"""Paths, ports, HTTP and waiting."""

import base64
import itertools
import os
import signal
import socket
import threading
import time
import unittest
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("TAMP_BUILD", SOURCE / "build")).resolve()
SHARED = Path(os.environ.get("TAMP_SHARED", SOURCE.parent / "shared"))
EDITS = SHARED / "data" / "wikiticker-2015-09-12-sampled.json.gz"
NO_AWS = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "AWS_CONFIG_FILE": os.devnull}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # whatever proxy the environment names
_PORT_BLOCKS = range(10000, 18000, 500)  # below the lab's ports, and those that the kernel hands out


def program(name: str) -> Path:
    """tampd, tampctl or tampseg, from the build in $TAMP_BUILD."""
    for path in (BUILD / name, BUILD / "cli" / name):
        if path.is_file():
            return path
    raise FileNotFoundError(f"{name} is not in {BUILD}: build it, or set TAMP_BUILD to the build folder")


def require(present: object, reason: str) -> None:
    """Skips the test if something that it needs is missing, but fails it in CI."""
    if not present:
        assert not os.environ.get("CI"), reason
        raise unittest.SkipTest(reason)


def basic_authorization(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _bind_first(ports: Iterable[int]) -> socket.socket:
    holder = socket.socket()
    for port in ports:
        with suppress(OSError):
            holder.bind(("127.0.0.1", port))
            return holder
    holder.close()
    raise OSError("no port is free")


def _take_turns() -> Iterator[int]:
    """The ports of one block, round and round. Holding its first port keeps other runs of the harness out of it."""
    with _bind_first(_PORT_BLOCKS) as claim:
        first = claim.getsockname()[1]
        yield from itertools.cycle(range(first + 1, first + _PORT_BLOCKS.step))


_turns, _turns_lock = _take_turns(), threading.Lock()


def free_port() -> int:
    """A port that stays free until its server binds it. One that the kernel chose could meanwhile go to any other socket."""
    with _turns_lock, _bind_first(itertools.islice(_turns, _PORT_BLOCKS.step)) as probe:
        return int(probe.getsockname()[1])


def wait_until(condition: Callable[[], T | None], what: str, timeout_s: float = 120) -> T:
    """Returns the condition's first true value. `what` completes "waited in vain for ..."."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s in vain for {what}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.3, 0.5)
    return value


def unwind_on_termination() -> None:
    """Makes SIGTERM and SIGHUP act like Ctrl-C, so that `with` blocks stop their servers.

    SIGINT is set too: a shell's background job inherits it ignored, and would pass that on to the programs under test.
    """
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

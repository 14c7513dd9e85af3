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
from collections.abc import Callable, Iterator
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


def port_is_free(port: int) -> bool:
    """Whether a server could listen there, as it may while the last one's connections linger."""
    with socket.socket() as probe, suppress(OSError):
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", port))
        return True
    return False


def _take_turns() -> Iterator[int]:
    """The ports of one block, round and round. Holding its first port keeps other runs of the harness out of it."""
    with socket.socket() as claim:
        for first in _PORT_BLOCKS:
            with suppress(OSError):
                claim.bind(("127.0.0.1", first))
                yield from itertools.cycle(range(first + 1, first + _PORT_BLOCKS.step))
    raise OSError("other runs of the harness hold every block of ports")


_turns, _turns_lock = _take_turns(), threading.Lock()


def free_port() -> int:
    """A port that is not given out again for 499 calls. One that the kernel chose could go to any socket before its server binds it."""
    with _turns_lock:
        return next(filter(port_is_free, itertools.islice(_turns, _PORT_BLOCKS.step)))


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

"""One installation of tamp: its config files, and the programs run on them."""

import json
import os
import re
import signal
import subprocess
import urllib.error
import urllib.parse
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import yaml

from .postgres import Database
from .support import DIRECT, Json, T, free_port, program, wait_until

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")
_CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL}


def _check_health(name: str, status: int | None, output: str) -> None:
    assert status not in _CRASHES and not _SANITIZER_REPORT.search(output), f"{name} broke ({status}):\n{output[-8000:]}"


def _excerpt(log: str, size: int = 8000) -> str:
    """Its end, and before that the last warnings and errors, since the cause of a failure may lie far back."""
    earlier = re.findall(r"^\S+ (?:warning|error) .*\n", log[:-size], re.MULTILINE)
    return "".join(earlier[-20:]) + ("...\n" if len(log) > size else "") + log[-size:]


def _merged(base: Json, changes: Mapping[str, Any]) -> Json:
    """Mappings merge one level deep, and None removes a key."""
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = base[key] | value if both else value
    return {key: value for key, value in merged.items() if value is not None}


def _replace(path: Path, config: Json) -> None:
    """In one step, since a daemon may be reloading."""
    draft = path.with_suffix(".draft")
    draft.write_text(yaml.safe_dump(config, allow_unicode=True), encoding="utf-8")
    draft.replace(path)


class Daemon:
    """A tampd in the background."""

    def __init__(self, arguments: list[str], log_path: Path, env: Mapping[str, str]) -> None:
        self.log_path = log_path
        with open(log_path, "wb") as log:
            self.process = subprocess.Popen([program("tampd"), *arguments], stdin=subprocess.DEVNULL, stdout=log,
                                            stderr=log, env={**os.environ, **env})

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def wait_until(self, condition: Callable[[], T | None], what: str, timeout_s: float = 120) -> T:
        """Like the plain wait_until, but gives up at once if tampd has exited."""
        def check() -> T | None:
            status = self.process.poll()
            value = condition()
            assert value or status is None, f"tampd exited with {status} before {what}:\n{_excerpt(self.log)}"
            return value
        return wait_until(check, what, timeout_s)

    def wait_for_log(self, text: str, times: int = 1, timeout_s: float = 120) -> None:
        self.wait_until(lambda: self.log.count(text) >= times, f"{text!r} in the log", timeout_s)

    def wait(self, timeout_s: float = 300) -> int:
        """The exit status. Fails on a crash or a sanitizer's report."""
        status = self.process.wait(timeout_s)
        _check_health("tampd", status, self.log)
        return status

    def stop(self) -> int:
        # In this order: a late SIGCONT would cancel the SIGSTOP for which the leak checker waits at exit.
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            return self.wait(60)
        finally:
            self.process.kill()

    def kill(self) -> None:
        self.process.kill()
        self.wait()


class Tamp:
    """Writes tamp.yaml into `folder`, with a free port and a short poll period. Leaving it stops its daemons."""

    def __init__(self, folder: Path, on: Database, /, **keys: Any) -> None:
        self.folder = folder
        self.database = on
        self.config_path = folder / "tamp.yaml"
        self.daemons: list[Daemon] = []
        self.config: Json = {"database": {"conninfo": on.conninfo}, "listen": f"127.0.0.1:{free_port()}",
                             "pollPeriod": "PT1S"}
        (folder / "datasources.d").mkdir(parents=True, exist_ok=True)
        self.configure(**keys)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for daemon in self.daemons:
                daemon.stop()
        finally:
            for daemon in self.daemons:
                daemon.process.kill()

    def configure(self, **keys: Any) -> None:
        """Changes tamp.yaml: mappings merge one level deep, and None removes a key."""
        self.config = _merged(self.config, keys)
        _replace(self.config_path, self.config)

    def manage(self, datasource: str, **keys: Any) -> Path:
        """Writes a datasource's file afresh. skipOffsetFromLatest is zero unless given."""
        path = self.folder / "datasources.d" / f"{urllib.parse.quote(datasource, safe='')}.yaml"
        _replace(path, {"dataSource": datasource, "skipOffsetFromLatest": "PT0S"} | keys)
        return path

    def start(self, *arguments: str, env: Mapping[str, str] | None = None) -> Daemon:
        log_path = self.folder / f"tampd-{len(self.daemons) + 1}.log"
        self.daemons.append(Daemon(["-c", str(self.config_path), *arguments], log_path, env or {}))
        return self.daemons[-1]

    def once(self, status: int | None = 0, env: Mapping[str, str] | None = None, timeout_s: float = 300) -> Daemon:
        """Runs `tampd --once` to its end, and checks the exit status unless `status` is None."""
        daemon = self.start("--once", env=env)
        found = daemon.wait(timeout_s)
        assert status in (None, found), f"tampd --once exited with {found}:\n{_excerpt(daemon.log)}"
        return daemon

    def logs(self) -> str:
        """An excerpt of each daemon's."""
        return "".join(f"{daemon.log_path.name}:\n{_excerpt(daemon.log, 20000)}" for daemon in self.daemons)

    def ctl(self, *arguments: str, status: int | None = 0,
            env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
        return tampctl("-c", str(self.config_path), *arguments, status=status, env=env)

    def shell(self, command: str) -> None:
        """Runs a `tampctl` command as it would be pasted into bash."""
        subprocess.run(["bash", "-c", command], check=True, timeout=300, env=os.environ | {
            "PATH": f"{program('tampctl').parent}:{os.environ['PATH']}", "TAMP_CONFIG": str(self.config_path)})

    def json(self, *arguments: str) -> Json:
        reply: Json = json.loads(self.ctl("--json", *arguments).stdout)
        return reply

    def candidates(self, *arguments: str) -> list[Json]:
        return list(self.json("candidates", *arguments)["candidates"])

    def verdicts(self, *datasource: str) -> list[str]:
        """Of every interval, by a look at the database."""
        return [each["verdict"] for each in self.candidates("--local", "--all", *datasource)]

    def outcomes(self) -> list[str | None]:
        """Of the tasks, oldest first."""
        return [task["outcome"] for task in self.tasks()]

    def tasks(self) -> list[Json]:
        """From the ledger, oldest first. Any task on Druid 37 may have a false start, so those are left out."""
        return [task for task in reversed(self.json("--local", "tasks")["tasks"])
                if not (task["outcome"] == "lost" and "dropped it while queueing it" in task["error"])]

    def settled_tasks(self, count: int, timeout_s: float = 300) -> list[Json]:
        """Waits until the newest daemon has settled at least `count` tasks, and returns those that it has."""
        def settled() -> list[Json] | None:
            tasks = [task for task in self.tasks() if task["state"] == "settled"]
            return tasks if len(tasks) >= count else None
        return self.daemons[-1].wait_until(settled, f"{count} settled tasks", timeout_s)

    def get(self, path: str) -> str:
        """From the daemon's HTTP API. Raises OSError unless the answer is a success."""
        with DIRECT.open(f"http://{self.config['listen']}{path}", timeout=60) as reply:
            return str(reply.read().decode())

    def health(self) -> Json:
        """What /healthz says, with the HTTP status as `code`; empty if nothing answers."""
        try:
            return {"code": 200, **json.loads(self.get("/healthz"))}
        except urllib.error.HTTPError as error:
            return {"code": error.code, **json.load(error)}
        except OSError:
            return {}

    def wait_for_health(self, status: str) -> Json:
        return self.daemons[-1].wait_until(lambda: health if (health := self.health()).get("status") == status else None,
                                           f"the health {status}")

    def polls(self) -> int:
        """How often the daemon has read the segments table."""
        found = re.search(r"^tamp_polls_total (\d+)", self.get("/metrics"), re.MULTILINE)
        return int(found[1]) if found else 0

    def wait_for_polls(self, count: int) -> None:
        """Until the newest daemon has made this many more."""
        goal = self.polls() + count
        self.daemons[-1].wait_until(lambda: self.polls() >= goal, f"{count} polls", 120 + count)


def tampctl(*arguments: str, status: int | None = 0,
            env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """Checks the exit status unless `status` is None."""
    result = subprocess.run([program("tampctl"), *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True,
                            env={**os.environ, **(env or {})}, timeout=300, check=False)
    _check_health("tampctl", result.returncode, result.stderr)
    assert status in (None, result.returncode), f"tampctl {arguments} exited with {result.returncode}:\n{result.stderr}"
    return result

"""Appends that a test controls step by step, and a way to act between tampd's calls to a real Overlord."""

import json
import shutil
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from .fake_server import FakeServer, Reply, Request
from .lab import Datasource, DruidError, Lab
from .support import Json

_BLANK_ID = "x" * 32
_molds: dict[tuple[Path, str], Json] = {}
_molds_mutex = threading.Lock()


def _mold(lab: Lab, day: str) -> Json:
    """A segment that Druid wrote, with one row at the start of the day."""
    with _molds_mutex:
        if (lab.folder, day) not in _molds or not Path(_molds[lab.folder, day]["loadSpec"]["path"]).exists():
            source = lab.new_datasource("mold")
            source.ingest([{"time": f"{day}T00:00:00Z", "id": _BLANK_ID, "added": 1}], granularity="HOUR")
            (_molds[lab.folder, day],) = source.visible_segments()
        return _molds[lab.folder, day]


class LockHolder:
    """A task that does nothing, so that a test can take locks and commit in its name."""

    def __init__(self, datasource: Datasource, priority: int = 75, run_time_s: int = 600) -> None:
        self.datasource = datasource
        self.lab = datasource.lab
        name = f"holder_{uuid.uuid4().hex}"
        self.task: Json = {"type": "noop", "id": name, "groupId": name, "dataSource": datasource.name,
                           "runTime": run_time_s * 1000, "context": {"priority": priority}}
        self.lab.submit(self.task)

    def act(self, kind: str, **keys: Any) -> Any:
        return self.lab.action(self.task, {"type": kind, **keys})

    def lock(self, lock_type: str, interval: str) -> None:
        assert self.act("lockTryAcquire", lockType=lock_type, interval=interval)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.lab.shut_down(self.task["id"])


class Appender(LockHolder):
    """Appends real segments of one row each under an APPEND lock, as streaming does. `ids` are the committed rows'."""

    def __init__(self, datasource: Datasource, run_time_s: int = 600) -> None:
        super().__init__(datasource, run_time_s=run_time_s)
        self.ids: list[str] = []

    def allocate(self, day: str = "2020-01-01", granularity: str = "DAY") -> Json:
        """Writes a segment, whose folder is named after its row's id, and gives the payload to commit."""
        mold = _mold(self.lab, day)
        pending = self.act("segmentAllocate", dataSource=self.datasource.name, timestamp=f"{day}T00:00:00Z",
                           queryGranularity="none", preferredSegmentGranularity=granularity, taskLockType="APPEND",
                           sequenceName=uuid.uuid4().hex, skipSegmentLineageCheck=True)
        if pending is None:
            raise DruidError(200, "the allocation was refused")
        row_id = uuid.uuid4().hex
        folder = self.lab.deep_storage / self.datasource.name / row_id / "index"
        shutil.copytree(mold["loadSpec"]["path"], folder)
        columns = folder / "00000.smoosh"
        columns.write_bytes(columns.read_bytes().replace(_BLANK_ID.encode(), row_id.encode()))
        kept = {key: value for key, value in mold.items() if key != "identifier"}
        return dict(kept | pending | {"loadSpec": {"type": "local", "path": f"{folder}/"}})

    def commit(self, segment: Json) -> None:
        result = self.act("segmentTransactionalAppend", segments=[segment])
        if not result["success"]:
            raise DruidError(200, result["errorMsg"])
        self.ids.append(row_id_of(segment))

    def append(self, count: int = 1, day: str = "2020-01-01", granularity: str = "DAY") -> None:
        for _ in range(count):
            self.commit(self.allocate(day, granularity))


def row_id_of(segment: Json) -> str:
    return Path(segment["loadSpec"]["path"]).parent.name


class Interceptor(FakeServer):
    """Passes requests on to the lab's Overlord. A step is an action's type, or "submit".

    `before[step]` runs once before the step is passed on, and `lose_reply` names steps whose reply is lost once.
    """

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.lab = lab
        self.before: dict[str, Callable[[], object]] = {}
        self.lose_reply: set[str] = set()
        self.steps: list[tuple[str, Json]] = []

    def sent(self, step: str) -> list[Json]:
        return [body for name, body in self.steps if name == step]

    def serve(self, request: Request) -> Reply | None:
        body = json.loads(request.body) if request.body else None
        step = body["action"]["type"] if request.path.endswith("/action") and body else ""
        step = "submit" if request.line.endswith("POST /druid/indexer/v1/task") else step
        if step and body:
            self.steps.append((step, body))
            self.before.pop(step, lambda: None)()
        try:
            reply = Reply(200, json.dumps(self.lab.request(request.path, body, request.method)))
        except DruidError as error:
            reply = Reply(error.status, error.body)
        if step in self.lose_reply:
            self.lose_reply.remove(step)
            return None
        return reply

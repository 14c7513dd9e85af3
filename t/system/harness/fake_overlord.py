"""Enough of an Overlord for `compact` tasks, for the faults and the scale that a real one can't give."""

import json
import threading
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .fake_server import FakeServer, Reply, Request
from .postgres import Database
from .segments import chunk, compaction_state, now_text, segment_id
from .support import Json

API = "/druid/indexer/v1"
# `succeed` publishes rows, `do_nothing` claims a success without, and `hang` runs until end() is called.
Ending = Literal["succeed", "do_nothing", "fail", "hang"]


@dataclass
class FakeTask:
    payload: Json
    status: str = "RUNNING"
    runner_status: str = "RUNNING"
    error: str | None = None
    report: Json | None = None
    log: str | None = None
    created: str = field(default_factory=now_text)

    @property
    def id(self) -> str:
        return str(self.payload["id"])

    @property
    def datasource(self) -> str:
        return str(self.payload["dataSource"])

    @property
    def interval(self) -> str:
        return str(self.payload["ioConfig"]["inputSpec"]["interval"])

    @property
    def slots(self) -> int:
        if self.payload.get("compactionRunner", {}).get("type") == "msq":
            return int(self.payload.get("context", {}).get("maxNumTasks", 2))
        tuning = self.payload.get("tuningConfig", {})
        workers = int(tuning.get("maxNumConcurrentSubTasks", 1))
        is_range = tuning.get("partitionsSpec", {}).get("type") in ("range", "single_dim")
        return workers + 1 if workers > 1 or is_range else 1

    def describe(self) -> Json:
        return {"id": self.id, "groupId": self.payload.get("groupId", self.id), "type": self.payload["type"],
                "dataSource": self.datasource, "createdTime": self.created, "statusCode": self.status,
                "runnerStatusCode": self.runner_status, "duration": -1 if self.status == "RUNNING" else 100,
                "errorMsg": self.error}


class FakeOverlord(FakeServer):
    """Every public attribute may be changed at any time.

    A task that succeeds replaces its inputs in `database` by one segment that spans its whole interval.
    """

    def __init__(self, database: Database, certificate: Path | None = None) -> None:
        super().__init__(certificate)
        self.database = database
        self.version = "37.0.0"
        self.capacity = 100
        self.authorization: str | None = None  # the header that every request then needs
        self.leader: str | None = None  # the URL to which a follower redirects
        self.ending: Ending | Callable[[FakeTask], Ending] = "succeed"
        self.duration_s = 0.0
        self.tasks: dict[str, FakeTask] = {}
        self.locks: list[Json] = []
        self.peak_slots = 0

    def running(self) -> list[FakeTask]:
        with self.mutex:
            return [task for task in self.tasks.values() if task.status == "RUNNING"]

    def add_task(self, payload: Json) -> FakeTask:
        """As if someone else had submitted it. It runs until end() is called."""
        with self.mutex:
            task = self.tasks[payload["id"]] = FakeTask(payload)
            self.peak_slots = max(self.peak_slots, sum(each.slots for each in self.running()))
            return task

    def add_lock(self, datasource: str, interval: str, kind: str = "EXCLUSIVE", group: str = "ingestion",
                 priority: int = 75, revoked: bool = False) -> None:
        self.locks.append({"granularity": "timeChunk", "type": kind, "groupId": group, "dataSource": datasource,
                           "interval": interval, "version": now_text(), "priority": priority, "revoked": revoked})

    def end(self, task: FakeTask, ending: Ending = "succeed", error: str = "the task was made to fail") -> None:
        with self.mutex:
            if task.status != "RUNNING" or ending == "hang" or self.closed.is_set():
                return
            if ending == "succeed":
                self._publish(task)
            task.status, task.error = ("FAILED", error) if ending == "fail" else ("SUCCESS", None)

    def _segments_in(self, datasource: str, interval: str) -> list[Json]:
        start, end = interval.split("/")
        rows = self.database.query("""SELECT payload FROM druid_segments WHERE used AND datasource = %s
                                      AND start < %s AND "end" > %s""", datasource, end, start)
        return [json.loads(bytes(payload)) for (payload,) in rows]

    def _publish(self, task: FakeTask) -> None:
        old = self._segments_in(task.datasource, task.interval)
        listed = task.payload["ioConfig"]["inputSpec"].get("segments")
        parts = {descriptor["part"] for descriptor in listed or []}
        kept = [each for each in old if listed and each["shardSpec"]["partitionNum"] not in parts]
        read = [each for each in old if each not in kept]
        given = task.payload | task.payload.get("tuningConfig", {})
        state = compaction_state()
        state |= {key: given[key] for key in (*state, "transformSpec", "projections") if given.get(key)}
        state["granularitySpec"] = compaction_state()["granularitySpec"] | task.payload.get("granularitySpec", {})
        version = now_text()
        new = chunk(task.datasource, task.interval, 1, core=1 + len(kept), version=version, state=state,
                    size=sum(each["size"] for each in read), rows=sum(each.get("totalRows", 0) for each in read))
        new += [each | {"version": version, "shardSpec": new[0]["shardSpec"] | {"partitionNum": number}}
                for number, each in enumerate(kept, 1)]
        self.database.insert_segments(new, retire=[segment_id(each) for each in old])

    def _submit(self, payload: Json) -> Reply:
        if payload["id"] in self.tasks:
            return Reply(400, {"error": "druidException", "errorCode": "entryAlreadyExists",
                               "errorMessage": f"Task[{payload['id']}] already exists"})
        task = self.add_task(payload)
        timer = threading.Timer(self.duration_s, self.end,
                                (task, self.ending(task) if callable(self.ending) else self.ending))
        timer.daemon = True
        timer.start()
        return Reply(body={"task": task.id})

    def _act(self, task: Json, action: Json) -> Reply:
        if action["type"] == "lockList":
            return Reply(body={"result": [lock for lock in self.locks if lock["groupId"] == task["id"]]})
        return Reply(400, {"error": f"the fake Overlord has no action {action['type']}"})

    def _about_task(self, task_id: str, what: list[str]) -> Reply:
        task = self.tasks.get(task_id)
        if task is None:
            return Reply(404, f"Cannot find any task with id: [{task_id}]")
        match what:
            case []:
                return Reply(body={"task": task.id, "payload": task.payload})
            case ["status"]:
                return Reply(body={"task": task.id, "status": task.describe()})
            case ["shutdown"]:
                self.end(task, "fail", "Shutdown request from user")
                return Reply(body={"task": task.id})
            case ["reports"] if task.report is not None:
                return Reply(body=task.report)
            case ["log"] if task.log is not None:
                return Reply(body=task.log)
        return Reply(404, "Nothing of the kind was found for this task.")

    def _list_locks(self, filters: list[Json]) -> Reply:
        locks: dict[str, list[Json]] = {}
        wanted = {each["datasource"] for each in filters}
        for lock in self.locks:
            if lock["dataSource"] in wanted and not lock["revoked"]:
                locks.setdefault(lock["dataSource"], []).append(lock)
        return Reply(body={"datasourceToLocks": locks})

    def _route(self, steps: list[str], query: dict[str, str], body: bytes) -> Reply:
        match steps:
            case ["task"]:
                return self._submit(json.loads(body))
            case ["task", task_id, *what]:
                return self._about_task(urllib.parse.unquote(task_id), what)
            case ["tasks"]:
                tasks = self.running() if query.get("max") == "0" else self.tasks.values()
                return Reply(body=[each.describe() for each in tasks if query.get("datasource") in (None, each.datasource)])
            case ["activeLocks"]:
                return self._list_locks(json.loads(body))
            case ["action"]:
                return self._act(**json.loads(body))
            case ["totalWorkerCapacity"]:
                return Reply(body={"currentClusterCapacity": self.capacity, "maximumCapacityWithAutoScale": -1})
        return Reply(404, "no such path")

    def answer(self, request: Request) -> Reply:
        url = urllib.parse.urlsplit(request.path)
        if self.authorization not in (None, request.authorization):
            return Reply(401, "Unauthorized")
        if url.path == "/status":
            return Reply(body={"version": self.version})
        if url.path == f"{API}/leader":
            return Reply(body=self.leader or self.url)
        if self.leader:
            return Reply(307, headers={"Location": self.leader + request.path})
        steps = url.path.removeprefix(f"{API}/").split("/")
        return self._route(steps, dict(urllib.parse.parse_qsl(url.query)), request.body)

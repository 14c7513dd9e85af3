"""A private PostgreSQL, and databases in it."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import psycopg2
import psycopg2.extras

from .segments import now_text, segment_id
from .support import SOURCE, Json, free_port, wait_until


@dataclass(frozen=True)
class Database:
    """Holds no connection, so threads may share it and it outlives a restart of its server."""

    port: int
    name: str
    user: str = "druid"

    @property
    def conninfo(self) -> str:
        return f"host=127.0.0.1 port={self.port} user={self.user} dbname={self.name}"

    def through(self, port: int) -> "Database":
        """The same database behind a proxy."""
        return replace(self, port=port)

    def connect(self) -> Any:
        connection = psycopg2.connect(self.conninfo)
        connection.autocommit = True
        return connection

    def query(self, sql: str, *parameters: object) -> list[Any]:
        """The rows as tuples; empty for a statement that gives none. Parameters are written %s."""
        with closing(self.connect()) as connection, connection.cursor() as cursor:
            cursor.execute(sql, parameters or None)
            return list(cursor.fetchall()) if cursor.description else []

    def insert_segments(self, payloads: Iterable[Json], created: str | None = None, retire: Sequence[str] = ()) -> None:
        """Adds used rows, and in the same transaction marks the ids in `retire` unused. Fits Druid 33's table too."""
        stamp = created or now_text()
        rows = [
            (segment_id(payload), payload["dataSource"], stamp, *payload["interval"].split("/"), True,
             payload["version"], True, json.dumps(payload).encode(), stamp, payload.get("indexingStateFingerprint"))
            for payload in payloads
        ]
        columns = 'id, datasource, created_date, start, "end", partitioned, version, used, payload, used_status_last_updated'
        if any(row[-1] for row in rows):
            columns += ", indexing_state_fingerprint"
        with closing(psycopg2.connect(self.conninfo)) as connection, connection, connection.cursor() as cursor:
            cursor.execute("UPDATE druid_segments SET used = false, used_status_last_updated = %s WHERE id = ANY(%s)",
                           (stamp, list(retire)))
            psycopg2.extras.execute_values(cursor, f"INSERT INTO druid_segments ({columns}) VALUES %s",
                                           [row[:columns.count(",") + 1] for row in rows], page_size=1000)

    def used_segments(self, datasource: str) -> list[Json]:
        """The payloads, overshadowed ones included."""
        rows = self.query("SELECT payload FROM druid_segments WHERE used AND datasource = %s ORDER BY id", datasource)
        return [json.loads(bytes(payload)) for (payload,) in rows]

    def newest_segments(self, datasource: str) -> list[Json]:
        """The used ones of the highest version, which for a single chunk are the visible ones."""
        segments = self.used_segments(datasource)
        newest = max(each["version"] for each in segments)
        return [each for each in segments if each["version"] == newest]

    def load_case(self, archive: str | Path, folder: Path, datasource: str | None = None) -> Json:
        """Unpacks a case of t/cases/segments (or the archive at a path) into `folder`, and inserts its input rows.

        Returns its case.json, with absolute paths and the key `folder` added.
        """
        if isinstance(archive, str):
            archive = SOURCE / "t" / "cases" / "segments" / f"{archive}.tar.zst"
        with subprocess.Popen(["zstd", "-dcq", archive], stdout=subprocess.PIPE) as unpack:
            with tarfile.open(fileobj=unpack.stdout, mode="r|") as tar:
                tar.extractall(folder)
        home = folder / archive.name.removesuffix(".tar.zst")
        case: Json = json.loads((home / "case.json").read_text()) | {"folder": home}
        case["config"]["dataSource"] = datasource = datasource or case["name"]
        for payload in case["segments"] + (case.get("druid_output") or []):
            payload["dataSource"] = datasource
            payload["identifier"] = segment_id(payload)
            if payload["loadSpec"]["path"] is not None:
                payload["loadSpec"]["path"] = f"{home}/{payload['loadSpec']['path']}"
        self.insert_segments(case["segments"])
        return case


def _binary(name: str) -> str:
    packaged = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    return str(packaged[-1]) if packaged else name


class Postgres:
    """A server on a free loopback port, whose superuser is `druid`. It trusts every role."""

    def __init__(self, *settings: str, keep: Path | None = None) -> None:
        """Each setting reads "name=value". With `keep`, the files stay in that folder from one run to the next."""
        self._keep = keep
        self.port = free_port()
        self._settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", *settings]
        self._owner = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        self._process: subprocess.Popen[bytes] | None = None
        self._numbers = itertools.count(1)
        self._admin = Database(self.port, "postgres")

    def __enter__(self) -> Self:
        self.folder = self._keep or Path(tempfile.mkdtemp(prefix="tamp-pg-", dir="/tmp"))
        try:
            if self._owner:
                shutil.chown(self.folder, self._owner)
            if (self.folder / "data").exists():
                self.start()
                return self
            self.run_tool("initdb", "--no-sync", "-U", "druid", "-A", "trust", "-E", "UTF8", "--locale=C", "data")
            self.start()
            self._admin.query("CREATE DATABASE druid_template")
            Database(self.port, "druid_template").query((SOURCE / "t" / "cases" / "druid-schema.sql").read_text())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGINT if self._keep else signal.SIGQUIT)
        if not self._keep:
            shutil.rmtree(self.folder)

    def run_tool(self, name: str, *arguments: str) -> None:
        """One of PostgreSQL's programs, in `folder` and as its owner. The server's files are in "data" there."""
        subprocess.run([_binary(name), *arguments], cwd=self.folder, user=self._owner, check=True,
                       stdout=subprocess.DEVNULL)

    def start(self) -> None:
        options = [f"--{setting}" for setting in self._settings]
        with open(self.folder / "log", "ab") as log:
            self._process = subprocess.Popen([_binary("postgres"), "-D", "data", "-p", str(self.port), *options],
                                             cwd=self.folder, user=self._owner, stdout=log, stderr=log)
        wait_until(self._answers, "PostgreSQL to start")

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """SIGINT is a fast shutdown, and SIGQUIT a crash. start() resumes with the same data and port."""
        if self._process is not None:
            self._process.send_signal(how)
            self._process.wait()
            self._process = None

    def _answers(self) -> bool:
        if self._process is None or self._process.poll() is not None:
            raise RuntimeError(f"PostgreSQL exited: {(self.folder / 'log').read_text()}")
        try:
            return bool(self._admin.query("SELECT 1"))
        except psycopg2.OperationalError:
            return False

    def new_database(self) -> Database:
        """With the empty tables of Druid 37."""
        database = Database(self.port, f"test_{next(self._numbers)}")
        self._admin.query(f"CREATE DATABASE {database.name} TEMPLATE druid_template")
        return database

    def new_sandbox(self) -> Database:
        """One in which no Druid has ever run."""
        database = self.new_database()
        database.query("DROP TABLE druid_rules, druid_pendingsegments")
        return database

    def drop(self, database: Database) -> None:
        self._admin.query(f"DROP DATABASE {database.name} WITH (FORCE)")

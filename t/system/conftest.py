"""Fixtures for the black-box tests. Run them with TAMP_BUILD=<build folder> pytest t/system."""

import inspect
import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.browser import Browser
from harness.fake_overlord import FakeOverlord
from harness.lab import Datasource, Lab, edits
from harness.postgres import Database, Postgres
from harness.support import EDITS, NO_AWS, Json, require, unwind_on_termination
from harness.tamp import Tamp

RELEASES = (37, 33)
PATIENT = {"placeholderRunTime": "PT6S"}  # the tests share their CPUs, so a commit can be slow
OVERLAPPING_TESTS = 5
_RESULT = pytest.StashKey[Future[None]]()


def _has(item: pytest.Item, marker: str) -> bool:
    return item.get_closest_marker(marker) is not None


def _marked_releases(item: pytest.Item) -> list[int]:
    return [release for release in RELEASES if _has(item, f"druid{release}")]


def pytest_configure(config: pytest.Config) -> None:
    unwind_on_termination()
    # Whoever runs the tests may have an account at AWS, and no program under test may find the way there.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(NO_AWS)
    for release in RELEASES:
        config.addinivalue_line("markers", f"druid{release}: runs on the shared lab of Druid {release}")
    config.addinivalue_line("markers", "both_releases: runs once as druid37 and once as druid33")
    config.addinivalue_line("markers", "overlaps: runs in a thread, at the same time as the lab's other such tests")
    config.addinivalue_line("markers", "threaded: also runs under TSan; needs no Druid")
    config.addinivalue_line("markers", "own_lab: starts a Druid of its own, so the shared one is stopped first")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.definition.get_closest_marker("both_releases"):
        metafunc.parametrize("release", [pytest.param(release, marks=getattr(pytest.mark, f"druid{release}"))
                                         for release in RELEASES])


def pytest_collection_finish(session: pytest.Session) -> None:
    """Tests that need no Druid come first, and each lab starts only once."""
    session.items.sort(key=lambda item: (_has(item, "own_lab"), _marked_releases(item), _has(item, "overlaps")))


def _run_alone(item: pytest.Function, on: Lab, folder: Path) -> None:
    """Fixtures belong to pytest's own thread, so an overlapping test gets these few made by hand."""
    with on.new_tamp(folder, embedded=PATIENT) as installed:
        given = {"lab": on, "release": on.release, "datasource": on.new_datasource(), "tamp": installed,
                 "tmp_path": folder, **(item.callspec.params if hasattr(item, "callspec") else {})}
        try:
            item.obj(**{name: _wiki_edits() if name == "wiki_edits" else given[name]
                        for name in inspect.signature(item.obj).parameters})
        except Exception as failure:
            failure.add_note(installed.logs())
            raise


def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    """Druid's tasks mostly wait. So the first overlapping test starts them all, and each then awaits its own result."""
    if not _has(pyfuncitem, "overlaps"):
        return None
    if _RESULT not in pyfuncitem.stash:
        on, folder = pyfuncitem.funcargs["lab"], pyfuncitem.funcargs["tmp_path"]
        assert isinstance(on, Lab) and isinstance(folder, Path)
        threads = ThreadPoolExecutor(OVERLAPPING_TESTS)
        pyfuncitem.session.addfinalizer(lambda: threads.shutdown(wait=False, cancel_futures=True))
        for number, item in enumerate(pyfuncitem.session.items):
            if isinstance(item, pytest.Function) and _has(item, "overlaps") and _marked_releases(item) == [on.release]:
                item.stash[_RESULT] = threads.submit(_run_alone, item, on, folder / str(number))
    pyfuncitem.stash[_RESULT].result()
    return True


class Labs:
    """Keeps at most one shared lab up."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._lab: Lab | None = None

    def get(self, release: int) -> Lab:
        if self._lab is None or self._lab.release != release:
            self.close()
            self._lab = self._stack.enter_context(Lab(release, extension=True))
        return self._lab

    def close(self) -> None:
        self._lab = None
        self._stack.close()


@pytest.fixture(scope="session")
def labs() -> Iterator[Labs]:
    """For fixtures wider than one test, and for the own_lab tests, which close() it."""
    shared = Labs()
    yield shared
    shared.close()


@pytest.fixture
def release(request: pytest.FixtureRequest) -> int:
    (marked,) = _marked_releases(request.node)
    return marked


@pytest.fixture
def lab(labs: Labs, release: int) -> Lab:
    return labs.get(release)


@pytest.fixture
def datasource(lab: Lab) -> Datasource:
    return lab.new_datasource()


def _wiki_edits() -> list[Json]:
    require(EDITS.exists(), f"{EDITS} is missing: set TAMP_SHARED")
    return edits()


@pytest.fixture(scope="session")
def wiki_edits() -> list[Json]:
    return _wiki_edits()


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with Postgres() as server:
        yield server


@pytest.fixture
def database(postgres: Postgres) -> Iterator[Database]:
    """Has Druid's tables, all empty."""
    fresh = postgres.new_database()
    yield fresh
    postgres.drop(fresh)


@pytest.fixture
def sandbox(postgres: Postgres) -> Iterator[Database]:
    fresh = postgres.new_sandbox()
    yield fresh
    postgres.drop(fresh)


@pytest.fixture
def overlord(database: Database) -> Iterator[FakeOverlord]:
    with FakeOverlord(database) as fake:
        yield fake


def _install(request: pytest.FixtureRequest, folder: Path) -> Tamp:
    if _marked_releases(request.node):
        on: Lab = request.getfixturevalue("lab")
        return on.new_tamp(folder, embedded=PATIENT)
    if "sandbox" in request.fixturenames:
        return Tamp(folder, request.getfixturevalue("sandbox"),
                    deepStorage={"type": "local", "directory": str(folder / "deep")})
    installed = Tamp(folder, request.getfixturevalue("database"))
    if "overlord" in request.fixturenames:
        installed.configure(overlord={"urls": [request.getfixturevalue("overlord").url]})
    return installed


@pytest.fixture
def tamp(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Tamp]:
    """Set up for what else the test asks for: its marker's lab, else `sandbox`, else `database` and any `overlord`."""
    with _install(request, tmp_path) as installed:
        yield installed
    print(installed.logs())  # shown if the test failed


@pytest.fixture(scope="module")
def chromium() -> Iterator[Browser]:
    with Browser() as opened:
        yield opened


@pytest.fixture
def browser(tamp: Tamp, chromium: Browser) -> Iterator[Browser]:
    """Leaves the page before the daemon stops."""
    chromium.take_complaints()
    yield chromium
    chromium.open("about:blank")

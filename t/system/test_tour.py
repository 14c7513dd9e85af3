"""./run, and the shell completion that is installed with the programs."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.support import BUILD, DIRECT, SOURCE, free_port, program, wait_until


def start_tour(tmp_path, *options, **env):
    (tmp_path / "tmp").mkdir()
    with open(tmp_path / "output", "wb") as output:
        return subprocess.Popen([SOURCE / "run", *options], stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                env=os.environ | {"TAMP_BUILD": str(BUILD), "TMPDIR": str(tmp_path / "tmp")} | env)


def test_the_tour_compacts_and_keeps_every_row(tmp_path):
    status = start_tour(tmp_path).wait(600)
    output = (tmp_path / "output").read_text()
    assert status == 0, output
    counts = [(int(rows), int(segments)) for rows, segments in re.findall(r"^(?:before|after) +(\d+) +(\d+)$", output, re.M)]
    assert counts == [(630_000, 630), (630_000, 39), (630_600, 45), (630_600, 40)], output
    assert re.search(r"^ok +\S+: 96,000 rows$", output, re.M), output
    assert "minor" in output.partition("== After")[2]
    assert not list((tmp_path / "tmp").glob("tmp.*"))


def descendants(pid):
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False)
    children = [int(child) for child in found.stdout.split()]
    return children + [each for child in children for each in descendants(child)]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["interrupted", "terminated"])
def test_the_page_stays_up_until_a_signal_ends_every_server(tmp_path, stop):
    port = free_port()
    tour = start_tour(tmp_path, "--serve", TAMP_TOUR_PORT=str(port))

    def status():
        assert tour.poll() is None, (tmp_path / "output").read_text()
        try:
            return "edits" in DIRECT.open(f"http://127.0.0.1:{port}/v1/status", timeout=60).read().decode()
        except OSError:
            return False

    try:
        wait_until(status, "the tour's daemon", 600)
        tampd = descendants(tour.pid)[-1]
        postgres = Path(re.search(r"PGHOST=([^\0]+)", Path(f"/proc/{tampd}/environ").read_text())[1])
        assert (postgres / "data" / "postmaster.pid").exists()
    finally:
        tour.send_signal(stop)
        assert tour.wait(120) == 128 + stop
    assert not Path(f"/proc/{tampd}").exists() and not postgres.exists()
    assert not list((tmp_path / "tmp").glob("tmp.*"))


@pytest.mark.parametrize("words, completions", [
    ("ca", ["candidates", "cancel"]),
    ("-c check r", ["requests", "run", "retry", "resume"]),
    ("run wiki --m", ["--major", "--minor"]),
    ("--json check --l", ["--local", "--live"]),
])
def test_completion_offers_what_fits(words, completions):
    script = ('. "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _tampctl "$1"; echo "${COMPREPLY[*]}"')
    assert subprocess.check_output(["bash", "-c", script, "bash", SOURCE / "packaging" / "completion" / "tampctl",
                                    program("tampctl"), *words.split()], text=True).split() == completions

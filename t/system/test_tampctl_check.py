"""tampctl check, with the mistakes that a new operator makes."""

import json

import pytest

from harness.fake_server import Fault, Reply
from harness.segments import chunk, day
from harness.support import free_port


@pytest.fixture
def wiki(tamp, database, overlord):
    database.insert_segments(chunk("wikipedia", day(1), 3))
    tamp.manage("wikipedia")
    tamp.configure(deepStorage={"type": "local", "directory": str(tamp.folder)})
    return tamp


def problem(tamp, subject, status=1):
    """The one thing that is wrong, with its hint."""
    result = tamp.ctl("check", "--live", "--json", status=status)
    (found,) = [each for each in json.loads(result.stdout)["checks"] if each["status"] != "ok"]
    assert found["subject"] == subject and found["hint"] and "hunter2" not in result.stdout + result.stderr
    assert found["hint"] in result.stderr
    return f"{found['message']} / {found['hint']}"


def test_a_sound_setup_passes_and_is_left_as_it_was(wiki, database):
    files = set(wiki.folder.rglob("*"))
    result = wiki.ctl("check", "--live")
    assert [line.split()[1] for line in result.stdout.splitlines()] == [
        "config", "database", "ledger", "overlord", "deepStorage", "runner", "runner"]
    assert not result.stderr and set(wiki.folder.rglob("*")) == files
    assert database.query("SELECT 1 FROM pg_namespace WHERE nspname = 'tamp'") == []


def test_config_errors_exit_with_2_and_warnings_with_0(wiki):
    wiki.configure(database={"conninfo": f"host=127.0.0.1 port={free_port()}"})
    wiki.manage("wikipedia", somethingNewInDruid=1)
    assert "warning" in wiki.ctl("check").stderr

    wiki.manage("wikipedia", tamp={"maxAtempts": 2})
    for arguments in ([], ["--live"]):
        message = wiki.ctl("check", *arguments, status=2).stderr
        assert "wikipedia.yaml:4" in message and "maxAttempts" in message
    wiki.configure(polPeriod="PT1S")
    for command in ("check", "status"):
        assert "pollPeriod" in wiki.ctl(command, status=2).stderr


def test_a_wrong_database_port(wiki, database):
    port = free_port()
    wiki.configure(database={"conninfo": f"{database.through(port).conninfo} password=hunter2"})
    assert str(port) in problem(wiki, "database")
    result = wiki.ctl("status", "--json", status=1)
    assert "hint:" in result.stderr and "hunter2" not in result.stderr and not result.stdout


def test_a_wrong_table_base(wiki):
    wiki.configure(database={"tableBase": "druidd"})
    assert "tableBase" in problem(wiki, "database")


def test_a_missing_grant(wiki, database):
    database.query(f"CREATE ROLE nobody_{database.name} LOGIN")
    wiki.configure(database={"conninfo": f"{database.conninfo} user=nobody_{database.name}"})
    assert "GRANT SELECT" in problem(wiki, "database")


def test_an_empty_database(wiki, database):
    database.query("DELETE FROM druid_segments")
    assert "nothing to compact" in problem(wiki, "database", status=0)
    database.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert "druid_segments" in problem(wiki, "database")


def test_a_misspelt_datasource(wiki):
    wiki.manage("wikipedia").unlink()
    wiki.manage("wikipeida")
    assert 'did you mean "wikipedia"?' in problem(wiki, "datasource", status=0)


def test_a_wrong_overlord_port_or_password(wiki, overlord):
    overlord.faults.append(Fault(".*", Reply(401)))
    (wiki.folder / "password").write_text("hunter2\n")
    wiki.configure(overlord={"user": "tamp", "passwordFile": "password"})
    assert "passwordFile" in problem(wiki, "overlord")
    wiki.configure(overlord={"urls": [f"http://127.0.0.1:{free_port()}"]})
    assert "urls" in problem(wiki, "overlord")


def test_an_unwritable_deep_storage(wiki):
    wiki.configure(deepStorage={"directory": str(wiki.config_path / "below-a-file")})
    assert "below-a-file" in problem(wiki, "deepStorage")

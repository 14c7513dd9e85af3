"""tampctl check, and what each program says about the mistakes that a new operator makes."""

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


def connect_as_new_role(tamp, *grants):
    role = f"role_{tamp.database.name}"
    tamp.database.query(";".join([f"CREATE ROLE {role} LOGIN", *(f"GRANT {grant} TO {role}" for grant in grants)]))
    tamp.configure(database={"conninfo": f"{tamp.database.conninfo} user={role} password=hunter2"})
    return role


def wrong_port(tamp, overlord):
    tamp.configure(database={"conninfo": f"{tamp.database.through(free_port()).conninfo} password=hunter2"})


def wrong_table_base(tamp, overlord):
    tamp.configure(database={"tableBase": "druidd"})


def missing_grant(tamp, overlord):
    connect_as_new_role(tamp, f"CREATE ON DATABASE {tamp.database.name}")


def empty_database(tamp, overlord):
    tamp.database.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public")


def wrong_overlord_port(tamp, overlord):
    tamp.configure(overlord={"urls": [f"http://127.0.0.1:{free_port()}"]})


def not_an_overlord(tamp, overlord):
    overlord.faults.append(Fault(".*", Reply(404)))


def wrong_overlord_password(tamp, overlord):
    overlord.faults.append(Fault(".*", Reply(401)))
    (tamp.folder / "password").write_text("hunter2\n")
    tamp.configure(overlord={"user": "tamp", "passwordFile": "password"})


def missing_password_file(tamp, overlord):
    tamp.configure(overlord={"user": "tamp", "passwordFile": "missing"})


@pytest.mark.parametrize("mistake, subject, advice", [
    (wrong_port, "database", "check the host and port in database.conninfo"),
    (wrong_table_base, "database", "set database.tableBase"),
    (missing_grant, "database", 'run: GRANT SELECT ON "druid_segments"'),
    (empty_database, "database", "check dbname in database.conninfo"),
    (wrong_overlord_port, "overlord", "overlord.urls"),
    (not_an_overlord, "overlord", "overlord.urls"),
    (wrong_overlord_password, "overlord", "check overlord.user and overlord.passwordFile"),
    (missing_password_file, "overlord", "password in that file"),
])
def test_check_status_and_tampd_all_say_what_to_do(wiki, overlord, mistake, subject, advice):
    mistake(wiki, overlord)
    assert advice in problem(wiki, subject)
    status = wiki.ctl("status", status=1 if subject == "database" else 0)
    daemon = wiki.once(status=None)
    assert daemon.process.returncode != 0
    for message in (status.stderr, daemon.log):
        assert advice in message and "hunter2" not in message


def test_what_druid_would_fail_is_named_with_what_works(wiki, overlord):
    shanghai = {"type": "period", "period": "P1D", "timeZone": "Asia/Shanghai"}
    hashed = {"granularitySpec": {"segmentGranularity": shanghai},
              "tuningConfig": {"partitionsSpec": {"type": "hashed", "numShards": 2}}}
    wiki.manage("wiki", **hashed)
    assert "can't work on the druid runner" in wiki.ctl("check").stderr
    assert "tamp.runner: embedded" in wiki.ctl("check", "--live", status=1).stderr
    wiki.manage("wiki", **hashed, tamp={"runner": "embedded"})
    assert not wiki.ctl("check").stderr

    wiki.manage("wiki", engine="msq", transformSpec={"filter": {"type": "selector", "dimension": "page", "value": "a"}})
    assert "records no filter" not in wiki.ctl("check", "--live").stderr
    overlord.version = "33.0.0"
    assert "records no filter" in wiki.ctl("check", "--live", status=1).stderr


def test_a_role_that_cannot_write_the_ledger(wiki, database):
    role = connect_as_new_role(wiki, "SELECT ON ALL TABLES IN SCHEMA public")
    remedy = f'CREATE SCHEMA "tamp" AUTHORIZATION "{role}"'
    assert remedy in problem(wiki, "ledger", status=0)
    daemon = wiki.start()
    daemon.wait_until(lambda: "CREATE SCHEMA" in wiki.ctl("status").stderr, "the daemon to pass its hint on")
    daemon.stop()

    database.query(remedy)
    assert not wiki.ctl("check", "--live").stderr
    wiki.once()
    assert not wiki.ctl("check", "--live").stderr
    database.query(f"REVOKE UPDATE ON tamp.tasks FROM {role}")
    assert "can't write the ledger" in problem(wiki, "ledger", status=0)
    database.query(f"REVOKE SELECT ON tamp.tasks FROM {role}")
    assert "can't read the ledger" in problem(wiki, "ledger")


@pytest.mark.parametrize("table", ["druid_rules", "druid_upgradesegments"])
def test_a_missing_grant_on_another_table(wiki, database, table):
    role = connect_as_new_role(wiki, "SELECT ON ALL TABLES IN SCHEMA public", f"CREATE ON DATABASE {database.name}")
    database.query(f"REVOKE SELECT ON {table} FROM {role}")
    assert f'GRANT SELECT ON "{table}" TO "{role}"' in wiki.ctl("check", "--live").stderr


def test_a_table_without_segments(wiki, database):
    database.query("DELETE FROM druid_segments")
    assert "nothing to compact" in problem(wiki, "database", status=0)


def test_an_unreadable_row(wiki, database):
    database.query("UPDATE druid_segments SET payload = '{'")
    assert "3 of its rows can't be read" in problem(wiki, "datasource", status=0)


def test_a_misspelt_datasource(wiki):
    wiki.manage("wikipedia").unlink()
    assert "no datasource is managed" in problem(wiki, "config", status=0)
    wiki.manage("wikipeida")
    assert 'did you mean "wikipedia"?' in problem(wiki, "datasource", status=0)
    assert "check the spelling of dataSource" in wiki.ctl("status").stdout
    assert "wikipeida: it has a config but no used segment" in wiki.once().log


def test_a_misspelt_deep_storage(wiki):
    wiki.configure(deepStorage={"directory": str(wiki.folder / "segmnets")})
    assert "segmnets does not exist" in problem(wiki, "deepStorage", status=0)


def test_an_unwritable_deep_storage(tamp, sandbox, tmp_path):
    tamp.manage("nulls", **sandbox.load_case("nulls", tmp_path)["config"])
    tamp.configure(deepStorage={"directory": str(tamp.config_path / "below-a-file")})
    for message in (problem(tamp, "deepStorage"), tamp.once(status=1).log, tamp.ctl("tasks").stdout):
        assert "below-a-file" in message and "deepStorage.directory must be" in message

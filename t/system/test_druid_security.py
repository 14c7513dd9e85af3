"""Druid's real basic-security extension, reached through an Overlord that does not lead."""

import pytest

from harness.lab import DruidError, Lab, sample_rows
from harness.support import wait_until

pytestmark = pytest.mark.own_lab

PASSWORD = "correct horse: 100% battery"
SECURITY = "/druid-ext/basic-security"
LEAST_GRANTS = [("DATASOURCE", "managed_.*", "READ"), ("DATASOURCE", "managed_.*", "WRITE"), ("STATE", "STATE", "READ"),
                ("STATE", "STATE", "WRITE"), ("CONFIG", "CONFIG", "READ")]


def add_user(lab):
    users, rights = f"{SECURITY}/authentication/db/basic/users", f"{SECURITY}/authorization/db/basic"
    for path in (f"{users}/tamp", f"{rights}/users/tamp", f"{rights}/roles/tamp", f"{rights}/users/tamp/roles/tamp"):
        lab.request(path, method="POST")
    lab.request(f"{users}/tamp/credentials", {"password": PASSWORD})
    lab.request(f"{rights}/roles/tamp/permissions", [{"resource": {"type": kind, "name": name}, "action": action}
                                                     for kind, name, action in LEAST_GRANTS])


@pytest.fixture(scope="module")
def secured(labs):
    labs.close()
    with Lab(37, ["coordinator", "indexer"], env={"LAB_PASSWORD": "of-the-admin"}) as lab:
        add_user(lab)
        lab.run("up", "standby")
        with pytest.raises(DruidError, match="404"):
            lab.request(f"{lab.url('standby')}/druid/indexer/v1/isLeader")
        yield lab


@pytest.fixture
def tamp(secured, tmp_path):
    (tmp_path / "password").write_text(PASSWORD + "\n")
    overlord = {"urls": [secured.url("standby")], "user": "tamp", "passwordFile": "password"}
    with secured.new_tamp(tmp_path, overlord=overlord) as installed:
        yield installed
    print(installed.logs())


def test_both_runners_work_with_the_least_grants_across_a_redirect(secured, tamp):
    datasources = {runner: secured.new_datasource("managed") for runner in ("druid", "embedded")}
    tuning = {"partitionsSpec": {"type": "hashed", "numShards": 1}, "maxNumConcurrentSubTasks": 2}
    for runner, datasource in datasources.items():
        datasource.ingest(sample_rows(["2020-01-01"], 40), rows_per_segment=10)
        tamp.manage(datasource.name, tuningConfig=tuning, tamp={"runner": runner})
    wait_until(lambda: tamp.ctl("check", "--live", status=None).returncode == 0, "the standby to know the user")
    assert PASSWORD not in tamp.once().log

    assert {task["runner"]: task["outcome"] for task in tamp.tasks()} == {"druid": "succeeded", "embedded": "succeeded"}
    for datasource in datasources.values():
        assert len(datasource.visible_segments()) == 1


def test_a_datasource_without_a_grant_fails_with_druids_reason(secured, tamp):
    datasource = secured.new_datasource("other")
    datasource.ingest(sample_rows(["2020-01-01"], 2))
    tamp.manage(datasource.name)
    tamp.once(status=1)
    assert "HTTP 403" in tamp.tasks()[0]["error"]


def test_a_wrong_password_is_named_but_not_shown(tamp):
    (tamp.folder / "password").write_text("not the password")
    result = tamp.ctl("check", "--live", status=1)
    assert "401" in result.stdout + result.stderr and "passwordFile" in result.stdout + result.stderr
    assert "not the password" not in result.stdout + result.stderr

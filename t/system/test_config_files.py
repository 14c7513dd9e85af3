"""Patterns of datasources, environment variables, and files that change under a running tampd."""

import json
import re

import pytest

from harness.fake_server import Fault, Reply
from harness.scenes import start_leader
from harness.segments import chunk, day
from harness.support import basic_authorization


def write(tamp, name, /, **keys):
    path = tamp.folder / "datasources.d" / name
    path.write_text(json.dumps({"skipOffsetFromLatest": "PT0S"} | keys))
    return path


@pytest.mark.threaded
def test_patterns_take_in_datasources_also_later_ones(tamp, database, overlord):
    for name in ("logs_a", "logs_tmp1", "logs_own", "logs_eu", "other"):
        database.insert_segments(chunk(name, day(1), 2))
    logs = write(tamp, "logs.yaml", dataSources=["logs_*", "!logs_tmp*"], taskPriority=30)
    write(tamp, "europe.yaml", dataSources="*_eu")
    own = tamp.manage("logs_own", tamp={"shadow": True})
    assert "2 files of patterns" in tamp.ctl("check").stdout
    assert '"logs_eu" also matches' in tamp.ctl("check", "--live", status=1).stderr

    start_leader(tamp)
    tamp.settled_tasks(1)
    database.insert_segments(chunk("logs_new", day(1), 2))
    assert [task["dataSource"] for task in tamp.settled_tasks(2)] == ["logs_a", "logs_new"]
    assert {task.payload["context"]["priority"] for task in overlord.tasks.values()} == {30}
    assert {each["dataSource"]: each["verdict"] for each in tamp.candidates("--all", "--local")} == {
        "logs_a": "compacted", "logs_new": "compacted", "logs_own": "due", "logs_eu": "error", "logs_tmp1": "unmanaged",
        "other": "unmanaged"}
    assert str(logs) in tamp.ctl("explain", "logs_new", day(1)).stdout
    assert tamp.json("explain", "logs_own", day(1))["file"] == str(own)


def test_a_wrong_file_of_patterns_stops_only_what_it_matches(tamp, database):
    database.insert_segments(chunk("logs_a", day(1), 2) + chunk("wiki", day(1), 2))
    tamp.manage("wiki")
    for keys, complaint in [({"dataSources": ["!a"]}, "no pattern takes"),
                            ({"dataSources": ["l*"], "dataSource": "l"}, "one of the two"),
                            ({"dataSources": ["l*"], "dimensionsSpec": {"dimensions": ["a"]}}, "drops data")]:
        write(tamp, "logs.yaml", **keys)
        assert re.search(rf"logs.yaml:1: .*{complaint}", tamp.ctl("check", status=2).stderr)
    assert sorted(tamp.verdicts()) == ["due", "error"]


def test_environment_variables(tamp, database, overlord):
    overlord.authorization = basic_authorization("tamp", "hunter2 $ {")
    database.insert_segments(chunk("wiki", day(1), 2))
    tamp.manage("wiki")
    tamp.configure(overlord={"urls": ["${env:OVERLORD}"], "user": "${env:DRUID_USER:-tamp}", "password": "${env:PASSWORD}"},
                   maxSlots="${env:SLOTS}")
    env = {"OVERLORD": overlord.url, "PASSWORD": "hunter2 $ {", "SLOTS": "3"}
    assert "hunter2" not in tamp.once(env=env).log and len(overlord.tasks) == 1
    assert json.loads(tamp.ctl("--json", "status", env=env).stdout)["slots"]["total"] == 3
    assert re.search(r"tamp.yaml:\d+: .*SLOTS is not set", tamp.ctl("check", status=2).stderr)
    tamp.configure(overlord={"user": "${DRUID_USER}"})
    assert "write ${env:DRUID_USER}" in tamp.ctl("check", env=env).stderr


def config_hash(tamp):
    return re.search(r'^tamp_config_info{hash="(\w+)"} 1', tamp.get("/metrics"), re.M)[1]


def test_status_tells_of_changed_files_and_livez_outlasts_a_server(tamp, database, overlord):
    daemon = start_leader(tamp)
    loaded = config_hash(tamp)
    tamp.manage("wiki")
    daemon.wait_until(lambda: "files differ" in tamp.ctl("status").stderr, "the change to be noticed")
    assert "tamp_config_changed 1" in tamp.get("/metrics")
    assert config_hash(tamp) == loaded and "config_reloaded" not in daemon.log

    overlord.faults.append(Fault(".*", Reply(502)))
    assert tamp.wait_for_health("degraded")["code"] == 503 and "alive" in tamp.get("/livez")


@pytest.mark.threaded
def test_watch_config_follows_the_swap_of_a_config_map(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 2))
    folder = tamp.folder / "datasources.d"

    def mount(version, shadow):
        (folder / version).mkdir()
        write(tamp, f"{version}/wiki.yaml", dataSource="wiki", tamp={"shadow": shadow})
        (folder / "..new").symlink_to(version)
        (folder / "..new").replace(folder / "..data")

    mount("..1", shadow=True)
    (folder / "wiki.yaml").symlink_to("..data/wiki.yaml")
    tamp.configure(watchConfig=True)
    daemon = start_leader(tamp)
    loaded = config_hash(tamp)
    mount("..2", shadow=False)
    assert tamp.settled_tasks(1)[0]["outcome"] == "succeeded" and config_hash(tamp) != loaded

    tamp.configure(maxSlot=1)
    daemon.wait_for_log("reload_refused")
    tamp.wait_for_polls(3)
    assert daemon.log.count("reload_refused") == 1
    tamp.configure(maxSlot=None)
    daemon.wait_until(lambda: "tamp_config_reload_failed 0" in tamp.get("/metrics"), "the mended file to be loaded")

"""The embedded runner writes only where Druid's own segments lie. test_s3.py has buckets and encryption."""

import json
import shutil
from pathlib import Path

import pytest

from harness.segments import chunk, day


@pytest.fixture
def srv(database, overlord, tamp, tmp_path):
    """The folder that holds a datasource of one day, laid out as Druid does it."""
    case = database.load_case("nulls", tmp_path)
    for number, payload in enumerate(case["segments"]):
        folder = tmp_path / "srv/nulls" / payload["interval"].replace("/", "_") / payload["version"] / f"{number}/index"
        shutil.copytree(payload["loadSpec"]["path"], folder)
        payload["loadSpec"]["path"] = f"{folder}/"
    database.query("DELETE FROM druid_segments")
    database.insert_segments(case["segments"])
    overlord.ending = "hang"
    tamp.manage("nulls", tamp={"runner": "embedded"})
    tamp.configure(deepStorage={"type": "local", "directory": str(tmp_path / "elsewhere")})
    return tmp_path / "srv"


def failed_checks(tamp):
    checks = json.loads(tamp.ctl("check", "--live", "--json", status=None).stdout)["checks"]
    return [each for each in checks if each["status"] == "failed"]


def expect_a_commit(tamp, overlord):
    assert failed_checks(tamp) == []
    tamp.start().wait_until(lambda: overlord.tasks, "a placeholder")
    assert {task.payload["type"] for task in overlord.tasks.values()} == {"noop"}
    assert list(Path(tamp.config["deepStorage"]["directory"]).glob("nulls/tamp_*"))


@pytest.mark.parametrize("mend", ["directory", "allowOtherLocation"])
def test_another_folder_holds_the_datasource_until_the_config_is_mended(database, overlord, tamp, srv, mend):
    (check,) = failed_checks(tamp)
    assert check["subject"] == "deepStorage" and f"directory: {srv}}}" in check["hint"]
    tamp.once(status=None)
    database.insert_segments(chunk("nulls", day(1), 3))
    tamp.once(status=None)
    assert tamp.outcomes() == ["held"] and not overlord.tasks and not list(tamp.folder.glob("elsewhere/nulls"))
    candidates = tamp.candidates("--local")
    assert [(each["verdict"], each["reason"]["code"]) for each in candidates] == 2 * [("unsafe", "other_storage")]
    assert all(f"directory: {srv}}}" in each["reason"]["message"] for each in candidates)

    database.query("DELETE FROM druid_segments WHERE payload LIKE '%/nowhere/%'")
    tamp.configure(deepStorage={mend: str(srv) if mend == "directory" else True})
    expect_a_commit(tamp, overlord)


def test_a_link_to_druids_folder_is_that_folder(overlord, tamp, srv):
    (tamp.folder / "elsewhere").symlink_to(srv)
    expect_a_commit(tamp, overlord)


def test_old_segments_follow_a_druid_that_has_moved(database, overlord, tamp, srv):
    (newest,) = chunk("nulls", day(1), 1)
    newest["loadSpec"]["path"] = newest["loadSpec"]["path"].replace("/nowhere", f"{tamp.folder}/elsewhere/nulls")
    database.insert_segments([newest])
    tamp.manage("nulls", skipIntervals=[day(1)], tamp={"runner": "embedded"})
    expect_a_commit(tamp, overlord)


def test_check_names_unzipped_files_that_this_druid_cannot_load(overlord, tamp, srv):
    overlord.version = "33.0.0"
    tamp.configure(deepStorage=None)
    tamp.configure(deepStorage={"type": "s3", "bucket": "b", "endpoint": overlord.url, "zip": False,
                                "credentialProcess": "false"})
    assert any("Druid 33.0.0 can't load unzipped" in each["message"] for each in failed_checks(tamp))

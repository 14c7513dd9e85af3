"""tampctl's command line, and its commands that read."""

import itertools
import json
import os
import pty
import re
import signal
import subprocess
import unicodedata

import pytest

from harness.scenes import HOSTILE_NAME, start_leader, start_mixed_backlog
from harness.segments import chunk, compaction_state, day, segment_id
from harness.support import SOURCE, free_port, program
from harness.tamp import Tamp, tampctl

ZSTD = {"indexSpec": {"dimensionCompression": "zstd"}}


@pytest.fixture
def wiki(tamp, database):
    """Day 1 is compacted, days 2 and 3 are not, and `other` has no config."""
    database.insert_segments(chunk("wiki", day(1), 1, state=compaction_state()) + chunk("wiki", day(2), 4)
                             + chunk("wiki", day(3), 40) + chunk("other", day(1), 2))
    tamp.manage("wiki")
    return tamp


def test_help_and_version_need_no_config():
    assert re.fullmatch(r"tampctl \d+\.\d+\.\d+\n", tampctl("--version").stdout)
    for arguments in (["--help"], ["-h"], ["help"], ["explain", "--help"], ["-c", "/missing", "--help"]):
        result = tampctl(*arguments)
        assert result.stdout.startswith("Usage: tampctl") and not result.stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["--help"], 0, "Usage: tampd"),
    (["-V"], 0, "tampd 0."),
    (["--onse"], 2, "tampd --help"),
    (["tamp.yaml"], 2, "name the config with -c"),
    (["-c", "/missing/tamp.yaml"], 2, "/missing/tamp.yaml"),
])
def test_the_arguments_of_tampd(arguments, status, message):
    result = subprocess.run([program("tampd"), *arguments], capture_output=True, text=True, timeout=60)
    assert result.returncode == status and message in (result.stderr if status else result.stdout)


def test_the_man_pages_have_every_command_option_and_key():
    manual = (SOURCE / "man" / "tampctl.1").read_text().replace("\\-", "-")
    commands, options = tampctl("--help").stdout.split("Commands:\n")[1].split("\nOptions")
    names = re.findall(r"^  (\w+) ", commands, re.M)
    assert names == "status candidates explain states tasks requests gains advise preview run cancel retry pause resume undo check import".split()
    assert [name for name in names if f".It Cm {name}" not in manual] == []
    assert [name for name in re.findall(r"--(\w+)", options) if f"Fl -{name}" not in manual] == []
    manual = (SOURCE / "man" / "tampd.8").read_text()
    names = "-once /healthz /metrics /v1/status /v1/candidates /v1/explain /v1/states /v1/tasks".split()
    assert [name for name in names if name not in manual] == []

    keys = """database conninfo tableBase ledgerSchema overlord urls user passwordFile caFile deepStorage type directory
        listen pollPeriod maxSlots clusterIndexSpec datasourceDir defaults dataSource skipOffsetFromLatest
        granularitySpec segmentGranularity tuningConfig partitionsSpec taskContext inputSegmentSizeBytes skipIntervals
        shadow runner minAge minorBelowPercent majorAfter weight maxAttempts retryDelay timeout windows days from to
        timeZone rules olderThan maxRowsPerSegment partitionDimensions targetRowsPerSegment useConcurrentLocks"""
    words = set(re.findall(r"\w+", re.sub(r"\\f.|\\&", " ", (SOURCE / "man" / "tamp.yaml.5").read_text())))
    assert set(keys.split()) - words == set()


@pytest.mark.parametrize("arguments, message", [
    ([], "a command is missing"),
    (["stauts"], 'did you mean "status"'),
    (["compactify"], 'try "tampctl --help"'),
    (["status", "--jsno"], 'did you mean "--json"'),
    (["status", "-x"], "unknown option -x"),
    (["status", "-c"], "--config must be followed by FILE"),
    (["status", "--json=yes"], "--json takes no value"),
    (["status", "--wait"], '--wait does not go with "status"'),
    (["status", "a", "b", "c", "d"], "too many operands"),
    (["status", "--limit", "-1"], "not a whole number"),
    (["explain", "wiki"], "usage: tampctl explain DS INTERVAL"),
    (["explain", "wiki", "yesterday"], "START/END"),
    (["explain", "wiki", "2020-01-02/2020-01-01"], "START/END"),
    (["run", "wiki", "2020-01-01/2020-01-01"], "is empty"),
    (["run", "wiki", day(1), "--major", "--minor"], "exclude each other"),
    (["pause", ""], "is empty"),
    (["status", "-c", "/missing/tamp.yaml"], "/missing/tamp.yaml"),
    (["status", "--databse=password=hunter2"], 'did you mean "--database"'),
])
def test_wrong_usage_exits_with_2(tmp_path, arguments, message):
    (tmp_path / "tamp.yaml").write_text("listen: off\n")
    result = tampctl(*arguments, status=2, env={"TAMP_CONFIG": str(tmp_path / "tamp.yaml")})
    assert message in result.stderr and "hunter2" not in result.stderr and not result.stdout


def test_candidates_have_the_documented_shape(wiki):
    wiki.manage("wiki", tuningConfig=ZSTD)
    reply = json.loads(tampctl("candidates", "wiki", "--json", "--local", "-c", str(wiki.config_path),
                               env={"POSIXLY_CORRECT": "1"}).stdout)
    assert (reply["version"], reply["source"], reply["errors"]) == (1, "local", [])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", reply["snapshotTime"])
    assert [each["rank"] for each in reply["candidates"]] == [1, 2, 3]
    (first_day,) = [each for each in reply["candidates"] if each["interval"] == day(1)]
    wanted = {
        "dataSource": "wiki", "verdict": "due", "shadow": False, "mode": "major", "notBefore": None, "failures": 0,
        "taskId": None, "segments": {"total": 1, "stale": 1}, "bytes": {"total": 1000, "stale": 1000},
        "differences": [{"field": "indexSpec.dimensionCompression", "actual": "lz4", "wanted": "zstd", "segments": 1}]}
    assert {key: first_day[key] for key in wanted} == wanted
    assert first_day["reason"].keys() == {"code", "setting", "message"}


def test_all_and_segments_add_to_the_list(wiki):
    assert sorted(each["interval"] for each in wiki.candidates()) == [day(2), day(3)]
    assert [each["verdict"] for each in wiki.candidates("--all")] == ["due", "due", "unmanaged", "compacted"]
    assert [each["dataSource"] for each in wiki.candidates("other", "--all")] == ["other"]
    ids = [segment_id(each) for each in chunk("wiki", day(2), 4)]
    (listed,) = [each["segmentList"] for each in wiki.candidates("--segments") if each["interval"] == day(2)]
    assert [(each["id"], each["stale"]) for each in listed] == [(each, True) for each in ids]
    assert ids[3] in wiki.ctl("candidates", "--segments").stdout


def test_status_counts_and_forecasts(wiki):
    other, managed = wiki.json("status")["dataSources"]
    assert (other["managed"], other["verdicts"]["unmanaged"]["segments"]) == (False, 2)
    assert (managed["segments"], managed["complete"]) == (45, False)
    assert managed["verdicts"]["due"] == {"intervals": 2, "segments": 44, "bytes": 44000}
    assert [managed["forecast"][key] for key in ("tasks", "rewriteBytes", "segmentsAfter")] == [2, 44000, 3]
    assert wiki.json("status", "wiki")["segments"] == 45
    assert re.search(r"^wiki +45 +45\.0 kB +1/3 +2 +44\.0 kB +3 .* 2 due$", wiki.ctl("status").stdout, re.M)


def test_a_dry_run_flags_a_change_that_drops_data(wiki):
    assert "drops data" not in wiki.ctl("status").stdout
    wiki.manage("wiki", granularitySpec={"queryGranularity": "HOUR"})
    assert re.search("drops data: .*queryGranularity", wiki.ctl("--local", "status").stdout)


def test_explain_and_states_name_each_difference(tamp, database):
    def ranged(rows):
        return {"type": "range", "partitionDimensions": ["page"], "targetRowsPerSegment": rows}

    old, new = (compaction_state(partitionsSpec=ranged(rows)) for rows in (1000, 1200))
    database.insert_segments(chunk("wiki", day(1), 2, state=old) + chunk("wiki", day(2), 1, state=new))
    tamp.manage("wiki", tuningConfig={"partitionsSpec": ranged(1200)})

    for command in (["explain", "wiki", "2020-01-01T05:00/PT1H"], ["states"], ["candidates"]):
        assert "partitionsSpec.targetRowsPerSegment: 1000 -> 1200" in tamp.ctl(*command).stdout
    explained = tamp.json("explain", "wiki", "2019/2021")["candidates"]
    assert [each["verdict"] for each in explained] == ["due", "compacted"]
    assert [(each["actual"], each["wanted"]) for each in explained[0]["differences"]] == [(1000, 1200)]
    assert "no used segment" in tamp.ctl("explain", "wiki", day(3)).stdout
    assert [(each["segments"], each["matches"]) for each in tamp.json("states")["states"]] == [(2, False), (1, True)]
    assert [each["segments"] for each in tamp.json("states", "--offset", "1")["states"]] == [1]


def test_unknown_names_fail_with_a_suggestion(wiki):
    for with_daemon in (False, True):
        if with_daemon:
            start_leader(wiki)
        for command in (["status", "wkii"], ["explain", "Wiki", day(1), "--json"], ["pause", "wikki"]):
            result = wiki.ctl(*command, status=1)
            assert 'did you mean "wiki"?' in result.stderr
            if "--json" in command:
                assert json.loads(result.stdout)["error"]["hint"] == 'did you mean "wiki"?'
            else:
                assert not result.stdout
        assert 'no task "../x?y"' in wiki.ctl("tasks", "../x?y", status=1).stderr


def test_broken_rows_and_files_are_shown_and_stop_nothing_else(wiki, database):
    database.query("UPDATE druid_segments SET payload = '{' WHERE id = %s", segment_id(chunk("wiki", day(2), 1)[0]))
    wiki.manage("other", tamp={"wieght": 2})
    reply = wiki.json("candidates")
    assert [(each["dataSource"], each["verdict"]) for each in reply["candidates"]] == [
        ("wiki", "due"), ("other", "error"), ("wiki", "error")]
    assert [(each["code"], each["dataSource"]) for each in reply["errors"]] == [
        ("config", "other"), ("unreadable_row", "wiki")]
    result = wiki.ctl("status")
    assert "broken config" in result.stdout and "other.yaml:" in result.stderr and "segment wiki_" in result.stderr


def test_a_flood_of_problems_is_cut(wiki, database):
    database.query("UPDATE druid_segments SET payload = '{' WHERE start LIKE '2020-01-03%'")
    for number in range(12):
        wiki.manage(f"broken{number}", tamp={"wieght": 2})
    assert wiki.json("status")["errors"][-1]["message"] == "30 more rows of wiki can't be read"
    lines = wiki.ctl("status").stderr.splitlines()
    assert len(lines) == 21 and "... and 3 more errors" in lines[-1]


def test_a_state_may_match_an_age_rule(tamp, database):
    database.insert_segments(chunk("wiki", day(1), 1, state=compaction_state()))
    tamp.manage("wiki", tuningConfig=ZSTD, tamp={"rules": [
        {"olderThan": "P30D", "tuningConfig": {"indexSpec": {"dimensionCompression": "lz4"}}}]})
    assert [(each["matches"], each["olderThan"]) for each in tamp.json("states")["states"]] == [(True, "P30D")]


def test_tables_are_cut_and_json_is_whole(tamp, database):
    database.insert_segments(row for number in range(1, 131) for row in chunk("wiki", day(number), 2))
    tamp.manage("wiki")
    lines = tamp.ctl("candidates").stdout.splitlines()
    assert len(lines) == 102 and lines[-1].startswith("... and 30 more")
    assert len(tamp.ctl("candidates", "--offset", "100").stdout.splitlines()) == 31
    assert len(tamp.candidates()) == 130


def test_a_cut_status_keeps_the_managed_datasources(wiki, database):
    database.insert_segments(row for number in range(120) for row in chunk(f"a{number:03}", day(1), 1))
    start_leader(wiki)
    for source in ([], ["--local"]):
        lines = wiki.ctl("status", *source).stdout.splitlines()
        start = lines.index(next(line for line in lines if line.startswith("a000 ")))
        assert lines[1].startswith("wiki ") and lines[start + 99].startswith("... and 22 more")
        assert wiki.ctl("status", "--offset", "121", *source).stdout.splitlines()[1].startswith("other ")
    assert wiki.json("status")["dataSources"][-1]["dataSource"] == "wiki"


def test_a_hostile_name_stays_text_in_aligned_tables(tamp, database):
    for name in (HOSTILE_NAME, "plain"):
        database.insert_segments(chunk(name, day(1), 2))
        tamp.manage(name)
    start_leader(tamp)
    reply = tamp.json("explain", HOSTILE_NAME, day(1))
    assert (reply["source"], reply["candidates"][0]["dataSource"]) == ("daemon", HOSTILE_NAME)

    lines = tamp.ctl("candidates", env={"LC_ALL": "C"}).stdout.splitlines()
    assert len(lines) == 3 and "\x1b" not in "".join(lines) and "\\n\\x1B[31m日本" in "".join(lines)
    columns = {sum(1 + (unicodedata.east_asian_width(each) == "W") for each in re.split("INTERVAL|2020", line)[0])
               for line in lines}
    assert len(columns) == 1


@pytest.mark.parametrize("variables, coloured", [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_is_for_terminals(wiki, variables, coloured):
    reader, writer = pty.openpty()
    subprocess.run([program("tampctl"), "-c", wiki.config_path, "candidates"], stdout=writer, check=True,
                   env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables)
    os.close(writer)
    assert (b"\x1b[" in os.read(reader, 65536)) == coloured
    os.close(reader)


def test_a_failed_write_is_a_failure(wiki):
    with open("/dev/full", "wb") as full:
        result = subprocess.run([program("tampctl"), "-c", wiki.config_path, "candidates", "--json"], stdout=full,
                                stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "can't write the output" in result.stderr


def test_watch_follows_changes_until_interrupted(wiki, database):
    with subprocess.Popen([program("tampctl"), "-c", wiki.config_path, "status", "--watch", "--json"],
                          stdout=subprocess.PIPE) as watcher:
        try:
            assert json.loads(watcher.stdout.readline())["segments"] == 47
            database.insert_segments(chunk("wiki", day(4), 3))
            assert any(json.loads(watcher.stdout.readline())["segments"] == 50 for _ in range(5))
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0


def test_watch_outlasts_the_database(wiki, database, postgres):
    with subprocess.Popen([program("tampctl"), "-c", wiki.config_path, "status", "--watch"], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        try:
            assert watcher.stdout.readline().startswith("DATASOURCE")
            postgres.stop()
            try:
                assert "tampctl: " in watcher.stderr.readline()
            finally:
                postgres.start()
            database.insert_segments(chunk("late", day(1), 3))
            assert any(line.startswith("late ") for line in itertools.islice(watcher.stdout, 200))
        finally:
            watcher.terminate()
    assert watcher.returncode == 0


def test_the_daemon_and_local_agree(tamp, database, overlord):
    for name in ("a", "b"):
        database.insert_segments(row for number in range(1, 9) for row in chunk(name, day(number), 2 + number % 5))
        tamp.manage(name, tamp={"shadow": True})
    overlord.add_lock("a", day(3))
    start_mixed_backlog(tamp, overlord)

    for command, key in ((["candidates", "--all", "--segments"], "candidates"), (["states"], "states")):
        served, local = tamp.json(*command), tamp.json("--local", *command)
        assert (served["source"], local["source"]) == ("daemon", "local")
        assert served[key] == local[key]
    verdicts = [(each["verdict"], each["rank"]) for each in tamp.candidates()]
    assert verdicts[:17] == [("running", None), *(("due", rank) for rank in range(1, 16)), ("locked", None)]
    explained = tamp.ctl("explain", "a", day(3)).stdout
    assert re.search(r"Lock +EXCLUSIVE on 2020-01-03/2020-01-04, held by ingestion", explained)
    explained = tamp.ctl("explain", "wiki", day(12)).stdout
    assert re.search(r"Verdict +quarantined", explained)
    assert re.search(r"failed\n +the task was made to fail", explained)


def test_only_the_daemon_of_this_config_is_believed(wiki, database, tmp_path):
    daemon = start_leader(wiki)
    (tmp_path / "link.yaml").symlink_to(wiki.config_path)
    assert json.loads(tampctl("-c", str(tmp_path / "link.yaml"), "status", "--json").stdout)["source"] == "daemon"
    assert wiki.json("-d", database.conninfo, "status")["source"] == "local"

    draft = Tamp(tmp_path / "draft", database, listen=wiki.config["listen"])
    draft.manage("other")
    result = draft.ctl("candidates", "--json")
    assert "another config file" in result.stderr
    assert [each["dataSource"] for each in json.loads(result.stdout)["candidates"]] == ["other"]

    daemon.signal(signal.SIGSTOP)
    result = wiki.ctl("status", "--json")
    assert "does not answer" in result.stderr and json.loads(result.stdout)["source"] == "local"


def test_a_daemon_on_other_pg_variables_is_not_believed(tamp, database, postgres):
    def variables(of):
        return {"PGHOST": "127.0.0.1", "PGPORT": str(of.port), "PGUSER": of.user, "PGDATABASE": of.name}

    def source(of):
        return json.loads(tamp.ctl("status", "--json", env=variables(of)).stdout)["source"]

    tamp.configure(database=None)
    tamp.start(env=variables(database)).wait_until(lambda: source(database) == "daemon", "an answer")
    another = postgres.new_database()
    assert source(another) == "local"
    postgres.drop(another)


def test_a_read_only_role_is_enough(wiki, database):
    reader = f"reader_{database.name}"
    database.query(f"""CREATE ROLE {reader} LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {reader};
                       ALTER ROLE {reader} SET default_transaction_read_only = on""")
    as_reader = ["-d", f"{database.conninfo} user={reader}"]
    assert len(wiki.candidates(*as_reader)) == 2
    assert wiki.json("tasks", *as_reader)["tasks"] == []
    assert database.query("SELECT 1 FROM pg_namespace WHERE nspname = 'tamp'") == []

    wiki.once()
    result = wiki.ctl("candidates", *as_reader)
    assert "can't read the ledger" in result.stderr and result.stdout.count(" due ") == 2
    assert "GRANT" in wiki.ctl("tasks", *as_reader, status=1).stderr.upper()
    database.query(f"GRANT USAGE ON SCHEMA tamp TO {reader}; GRANT SELECT ON ALL TABLES IN SCHEMA tamp TO {reader}")
    assert not wiki.ctl("candidates", *as_reader).stderr
    wiki.ctl("pause", *as_reader, status=1)


def test_an_overlord_that_is_away_changes_no_verdict(wiki):
    before = wiki.candidates()
    wiki.configure(overlord={"urls": [f"http://127.0.0.1:{free_port()}"]})
    result = wiki.ctl("candidates", "--json")
    assert "the Overlord can't be asked" in result.stderr
    assert [(each["interval"], each["verdict"]) for each in json.loads(result.stdout)["candidates"]] == [
        (each["interval"], each["verdict"]) for each in before]


def test_druids_stored_configs_are_judged_and_imported(tamp, database):
    database.insert_segments(chunk("wiki", day(1), 1, state=compaction_state()) + chunk("other", day(1), 2))
    stored = {"useSupervisors": False,
              "compactionConfigs": [{"dataSource": "wiki", "skipOffsetFromLatest": "PT0S", "tuningConfig": ZSTD}]}
    database.query("INSERT INTO druid_config VALUES ('coordinator.compaction.config', %s)", json.dumps(stored).encode())

    (judged,) = json.loads(tampctl("-d", database.conninfo, "candidates", "--json").stdout)["candidates"]
    assert (judged["dataSource"], judged["verdict"], judged["differences"][0]["wanted"]) == ("wiki", "paused", "zstd")

    folder = str(tamp.folder / "datasources.d")
    assert re.search(r"wiki +written .*wiki\.yaml", tampctl("-d", database.conninfo, "import", folder).stdout)
    assert [each["outcome"] for each in tamp.json("import", folder)["imports"]] == ["unchanged"]
    (imported,) = tamp.candidates()
    assert imported["shadow"] and imported["differences"] == judged["differences"]
    tamp.ctl("import", str(tamp.config_path), status=1)

    (tamp.folder / "datasources.d" / "wiki.yaml").write_text("dataSource: wiki\n")
    (kept,) = tamp.json("import", folder)["imports"]
    assert kept["outcome"] == "kept" and kept["notes"][0] in tamp.ctl("import", folder).stdout
    database.query("DELETE FROM druid_config")
    assert "stored no compaction config" in tamp.ctl("import", folder).stdout

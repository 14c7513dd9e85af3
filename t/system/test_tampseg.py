"""tampseg on the segments that Druid wrote for t/cases. No server runs."""

import gzip
import json
import os
import pty
import shutil
import struct
import subprocess
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from harness.support import SOURCE, program

CASES = SOURCE / "t" / "cases"
ARCHIVES = {path.name.removesuffix(".tar.zst"): path for path in sorted(CASES.glob("segments*/*.tar.zst"))}
WITHOUT_OUTPUT = {"range-multi-value", "encoding-conflict"}  # Druid's task failed


def tampseg(*arguments, status=0, **options):
    result = subprocess.run([program("tampseg"), *arguments], text=True, timeout=600,
                            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)
    assert result.returncode == status and "Sanitizer" not in (result.stderr or ""), result
    return result


def as_json(*arguments, **options):
    return json.loads(tampseg("--json", *arguments, **options).stdout)


def dump(segment):
    return [json.loads(line) for line in tampseg("dump", segment).stdout.split("\n")[:-1]]


class Case:
    def __init__(self, name, folder):
        subprocess.run(["tar", "--zstd", "-xf", ARCHIVES[name], "-C", folder], check=True)
        self.folder = folder / name
        described = json.loads((self.folder / "case.json").read_text())
        self.inputs, self.outputs = (
            [self.folder / each["loadSpec"]["path"] for each in described[key] or [] if each["loadSpec"]["path"]]
            for key in ("segments", "druid_output"))
        self.config = self.folder / "config.json"
        self.config.write_text(json.dumps(described["config"] | {"dataSource": name}))

    def expected(self):
        with gzip.open(self.folder / "expected.jsonl.gz") as lines:
            return [json.loads(line) for line in lines]


@pytest.fixture
def case(tmp_path):
    return lambda name: Case(name, tmp_path)


def as_text(row, floats):
    """Before release 19, Java prints some floats with a digit more than they need."""
    return json.dumps({name: struct.pack("f", value).hex() if name in floats and isinstance(value, float) else value
                       for name, value in row.items()})


def counted(rows):
    return Counter(json.dumps(row, sort_keys=True) for row in rows)


@pytest.mark.parametrize("name", sorted(set(ARCHIVES) - WITHOUT_OUTPUT))
def test_dump_equals_dump_segment_and_verify_accepts_druids_files(case, name):
    given = case(name)
    found, expected = [row for output in given.outputs for row in dump(output)], given.expected()
    assert len(found) == len(expected)
    floats = {column["name"] for segment in as_json("inspect", *given.outputs)["segments"]
              for column in segment["columns"] if column["type"] == "FLOAT"}
    for ours, druids in zip(found, expected):
        assert as_text(ours, floats) == as_text(druids, floats)
    results = as_json("verify", *given.inputs, *given.outputs)["segments"]
    assert [each["status"] for each in results] == ["ok"] * (len(given.inputs) + len(given.outputs))


@pytest.mark.parametrize("name", ["coarser-rollup", "day-to-hour", "filter-and-drop", "hashed-keys", "hyper-unique",
                                  "range-keys", "zoned-granularity"])
def test_merge_gives_druids_rows(case, name, tmp_path):
    given = case(name)
    result = as_json("merge", "-c", given.config, "-o", tmp_path / "merged", *given.inputs)
    written = sorted((tmp_path / "merged").iterdir())
    assert {path.name for path in written} == {str(number) for number in range(len(written))}
    assert counted(row for path in written for row in dump(path)) == counted(given.expected())
    assert len(result["segments"]) >= len(written)


def test_merge_without_a_config_changes_no_value(case, tmp_path):
    given = case("utf16-order")
    output = tampseg("merge", *given.inputs, "-o", tmp_path / "merged", "--memory", "64MiB", "--threads", "1").stdout
    rows = [row for path in given.inputs for row in dump(path)]
    assert counted(dump(tmp_path / "merged" / "0")) == counted(rows)
    assert str(tmp_path / "merged" / "0") in output and f"Merged {len(rows):,} rows" in output


def test_merge_tells_what_the_config_dropped(case, tmp_path):
    given = case("filter-and-drop")
    output = tampseg("merge", "-c", given.config, "-o", tmp_path / "merged", *given.inputs).stdout
    before, after = [row for path in given.inputs for row in dump(path)], given.expected()
    assert f"The filter dropped {len(before) - len(after):,} rows" in output
    assert (dropped := set(before[0]) - set(after[0])) and all(f"The column {name} " in output for name in dropped)


def test_merge_refuses_what_would_overwrite_or_double_rows(case, tmp_path):
    given = case("nulls")
    assert "is not empty" in tampseg("merge", "-o", given.folder, *given.inputs, status=2).stderr
    (tmp_path / "link").symlink_to(given.inputs[0])
    assert "named twice" in tampseg("merge", "-o", tmp_path / "new", *given.inputs, tmp_path / "link", status=2).stderr


def test_a_fault_in_the_config_names_its_line(case, tmp_path):
    (tmp_path / "wiki.yaml").write_bytes(b"\xef\xbb\xbfdataSource: wiki\r\ngranularitySpec:\r\n  segmentGranularity: DAYS\r\n")
    error = as_json("merge", "-c", tmp_path / "wiki.yaml", "-o", tmp_path / "new", *case("nulls").inputs, status=2)["error"]
    assert "wiki.yaml:3: " in error["message"] and not (tmp_path / "new").exists()


def test_a_failed_merge_leaves_nothing(case, tmp_path):
    given = case("range-multi-value")
    (tmp_path / "tmp").mkdir()
    result = tampseg("merge", "-c", given.config, "-o", tmp_path / "new", *given.inputs, status=1,
                     env=os.environ | {"TMPDIR": str(tmp_path / "tmp")})
    assert 'multi-value dimension "tags"' in result.stderr
    assert not [path for folder in ("new", "tmp") for path in (tmp_path / folder).rglob("*") if path.is_file()]


def test_inspect_agrees_with_the_rows_and_the_index_spec(case):
    given = case("front-coded")
    (segment,) = as_json("inspect", *given.outputs)["segments"]
    rows = given.expected()
    assert (segment["format"], segment["rows"]) == ("v9", len(rows))
    assert [column["name"] for column in segment["columns"]] == list(rows[0])
    assert 0.5 * segment["bytes"] < sum(column["bytes"] for column in segment["columns"]) < segment["bytes"]
    assert (strings := [column for column in segment["columns"] if column["type"] == "STRING"])
    text = tampseg("inspect", *given.outputs).stdout
    for column in strings:
        cells = [row[column["name"]] for row in rows]
        assert column["cardinality"] == len({value for cell in cells for value in (cell if isinstance(cell, list) else [cell])})
        assert "frontCoded" in column["encoding"] and column["encoding"] in text


def test_a_zip_reads_as_its_folder_does(case, tmp_path):
    (folder,) = case("nulls").outputs
    archive = shutil.make_archive(tmp_path / "index", "zip", folder)
    assert dump(archive) == dump(folder)
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as other:
        other.writestr("notes.txt", "no segment")
    assert "other.zip" in tampseg("inspect", tmp_path / "other.zip", status=1).stderr


def test_verify_names_the_damaged_segment_and_column_and_goes_on(case):
    first, second, *_ = case("nulls").inputs
    entries = [line.split(",") for line in (first / "meta.smoosh").read_text().splitlines()[1:]]
    column = as_json("inspect", first)["segments"][0]["columns"][1]["name"]
    (end,) = [int(end) for name, _, _, end in entries if name == column]
    with open(first / "00000.smoosh", "r+b") as smoosh:
        smoosh.seek(end - 2)  # in the last bitmap, which only a filter would read
        smoosh.write(b"\xff\x7f")
    results = as_json("verify", first, second, first / "missing", status=1)["segments"]
    assert [each["status"] for each in results] == ["damaged", "ok", "unverified"]
    assert f'column "{column}"' in results[0]["message"]
    assert tampseg("verify", first, status=1).stdout.startswith(f"damaged    {first}: ")


def test_a_name_cannot_steer_the_terminal(case, tmp_path):
    odd = Path(shutil.copytree(case("nulls").outputs[0], tmp_path / "a\033[2Jb"))
    for command in ("inspect", "verify"):
        assert "\033" not in tampseg(command, odd).stdout


def test_progress_shows_only_on_a_terminal(case, tmp_path):
    inputs = case("nulls").inputs
    assert tampseg("verify", *inputs).stderr == ""
    screen, terminal = pty.openpty()
    try:
        tampseg("merge", "-o", tmp_path / "merged", *inputs, stderr=terminal)
        shown = os.read(screen, 65536).decode()
    finally:
        os.close(screen)
        os.close(terminal)
    assert "% " in shown and shown.endswith("\r\033[K")


@pytest.mark.parametrize("arguments, message", [
    ([], "a command is missing"),
    (["verfy", "x"], 'did you mean "verify"?'),
    (["dump", "a", "b"], "too many operands"),
    (["merge", "a"], "needs a folder"),
    (["dump", "-o", "x", "a"], "--output does not go with"),
    (["merge", "-o", "x", "--memory", "much", "a"], "--memory: "),
])
def test_wrong_usage_is_explained(arguments, message):
    assert message in tampseg(*arguments, status=2).stderr


@pytest.mark.parametrize("words, completions", [
    (["d"], ["dump"]), (["merge", "--m"], ["--memory"]), (["dump", "--m"], []), (["merge", "-o", "d"], []),
])
def test_completion_offers_what_fits(words, completions):
    script = '. "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _tampseg; echo "${COMPREPLY[*]}"'
    assert subprocess.check_output(["bash", "-c", script, "bash", SOURCE / "packaging" / "completion" / "tampseg",
                                    "tampseg", *words], text=True).split() == completions

"""docs/runbook.md: its commands can be pasted, and the alert rules lead to it."""

import re
import shlex

import yaml

from harness.support import SOURCE

RUNBOOK = (SOURCE / "docs" / "runbook.md").read_text()


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in re.findall(r"^#+ (.*)", page, re.M)}


def test_each_alert_rule_links_to_a_section():
    (group,) = yaml.safe_load((SOURCE / "examples" / "alerts.yml").read_text())["groups"]
    for rule in group["rules"]:
        assert rule["annotations"]["runbook_url"].removeprefix("docs/runbook.md#") in anchors(RUNBOOK), rule["alert"]


def test_its_links_lead_to_sections():
    links = re.findall(r"\]\(([\w.-]*)#([\w-]+)\)", RUNBOOK)
    assert links
    for page, anchor in links:
        assert anchor in anchors((SOURCE / "docs" / (page or "runbook.md")).read_text()), (page, anchor)


def test_tampctl_understands_each_command(tamp, sandbox, tmp_path):
    """Exit status 2 is for wrong usage. Some end with 1 here, such as a cancel of what has ended."""
    case = sandbox.load_case("nulls", tmp_path, "wiki")
    tamp.manage("wiki")
    tamp.start()
    values = {"$DS": "wiki", "$INTERVAL": case["segments"][0]["interval"], "$TASK": tamp.settled_tasks(1)[0]["id"]}
    commands = dict.fromkeys(re.findall(r"^ {4,}tampctl ([^|\n]*)", RUNBOOK, re.M))
    assert len(commands) > 15
    for command in commands:
        result = tamp.ctl(*(values.get(word, word) for word in shlex.split(command)), status=None)
        assert result.returncode in (0, 1), (command, result.stderr)
    assert [task["outcome"] for task in tamp.tasks() if task["mode"] == "undo"] == ["succeeded"]

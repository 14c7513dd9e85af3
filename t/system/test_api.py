"""The HTTP API and the metrics."""

import http.client
import json
import re
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack, closing, suppress

from harness.proxy import Proxy
from harness.scenes import HOSTILE_NAME, MIXED_VERDICTS, start_leader, start_mixed_backlog, verdict_counts
from harness.segments import chunk, day
from harness.support import SOURCE, free_port, wait_until
from harness.tamp import Tamp


def ask(tamp, path, method="GET", body=None, **headers):
    """(status, body, headers); the status is 0 if the connection failed."""
    with suppress(OSError), closing(http.client.HTTPConnection(tamp.config["listen"], timeout=60)) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode(), reply.headers
    return 0, "", {}


def promtool(*arguments, text=None):
    result = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_cli_api_and_metrics_count_every_interval_once(tamp, overlord):
    """Scenario 28. The page's part is in test_page.py."""
    start_mixed_backlog(tamp, overlord)
    for status in (tamp.json("status"), tamp.json("--local", "status"), json.loads(tamp.get("/v1/status"))):
        (wiki,) = status["dataSources"]
        assert verdict_counts(wiki) == verdict_counts(status) == MIXED_VERDICTS
        assert (status["intervals"], wiki["intervals"], wiki["complete"]) == (14, 14, False)
    assert Counter(each["verdict"] for each in tamp.candidates("--all")) == MIXED_VERDICTS
    assert "14: 1 running, 10 compacted, 1 excluded, 1 quarantined, 1 too_recent" in tamp.ctl("status").stdout

    metrics = tamp.get("/metrics")
    counted = re.findall(r'^tamp_intervals\{datasource="wiki",verdict="(\w+)"\} ([1-9]\d*)$', metrics, re.M)
    assert {name: int(count) for name, count in counted} == MIXED_VERDICTS
    for line in ('tamp_tasks_total{mode="major",runner="druid",outcome="failed"} 1', "tamp_leader 1",
                 'tamp_open_tasks{mode="major",runner="druid"} 1', 'tamp_connection_up{connection="overlord"} 1',
                 "tamp_interned_states 1", "tamp_slots_used 1"):
        assert line in metrics.splitlines()


def test_routes_give_what_json_prints(tamp, overlord):
    start_mixed_backlog(tamp, overlord)
    task_id = next(task["id"] for task in tamp.tasks() if task["outcome"] == "failed")
    for path, command, key in (
        ("/v1/candidates", ["candidates"], "candidates"),
        ("/v1/candidates?segments&dataSource=wiki", ["candidates", "wiki", "--segments"], "candidates"),
        ("/v1/candidates?all=1&offset=2&limit=3", ["candidates", "--all", "--offset=2", "--limit=3"], "candidates"),
        (f"/v1/explain?datasource=wiki&interval={day(12)}", ["explain", "wiki", day(12)], "candidates"),
        ("/v1/states", ["states"], "states"),
        ("/v1/tasks?offset=1", ["tasks", "--offset=1"], "total"),
        (f"/v1/tasks/{task_id}", ["tasks", task_id], "report"),
    ):
        served, printed = json.loads(tamp.get(path)), tamp.json("--local", *command)
        assert served[key] and served[key] == printed[key] and served.keys() == printed.keys(), path
    assert {each["name"]: each["enabled"] for each in json.loads(tamp.get("/v1/status"))["runners"]} == {
        "druid": True, "embedded": False}


def test_promtool_accepts_the_metrics_and_the_rules(tamp, overlord):
    start_mixed_backlog(tamp, overlord, HOSTILE_NAME)
    metrics = tamp.get("/metrics")
    promtool("check", "metrics", text=metrics)
    assert all(line.startswith(("# ", "tamp_")) for line in metrics.split("\n")[:-1])

    rules = SOURCE / "examples" / "alerts.yml"
    promtool("check", "rules", rules)
    assert set(re.findall(r"tamp_\w+", rules.read_text())) <= set(re.findall(r"^tamp_\w+", metrics, re.M))


def test_bad_requests_are_refused_with_a_reason(tamp):
    start_leader(tamp)
    for path, status in (("/v1/nothing", 404), ("/../tamp.yaml", 404), ("/v1/tasks/", 404), ("/v1/tasks/%FF", 404),
                         ("/v1/status?dataSource=x", 404), ("/v1/explain", 400), ("/v1/tasks?limit=-1", 400),
                         ("/v1/explain?dataSource=x&interval=y", 400), ("/v1/candidates?all=perhaps", 400)):
        code, body, _ = ask(tamp, path)
        assert code == status and json.loads(body)["error"]["message"], path
    for method in ("POST", "PUT", "DELETE"):
        code, _, headers = ask(tamp, "/v1/tasks", method)
        assert (code, headers["Allow"]) == (405, "GET, HEAD")
    assert ask(tamp, "/v1/status", "HEAD")[:2] == (200, "")
    assert ask(tamp, "/v1/status?" + "a" * 40_000)[0] in (0, 414)
    assert ask(tamp, "/v1/status", Padding="a" * 40_000)[0] in (0, 431)
    assert ask(tamp, "/v1/status")[0] == 200


def test_connections_are_limited(tamp):
    tamp.configure(api={"maxConnections": 4})
    start_leader(tamp)
    host, port = tamp.config["listen"].split(":")
    with ExitStack() as idle:
        for _ in range(6):
            idle.enter_context(socket.create_connection((host, int(port))))
        with suppress(OSError), socket.create_connection((host, int(port)), timeout=1) as extra:
            extra.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            assert extra.recv(100) == b""
    wait_until(lambda: ask(tamp, "/healthz")[0] == 200, "the API to answer again")


def test_a_token_guards_all_data_and_no_secret_is_shown(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 3))
    (tamp.folder / "token").write_bytes("\ufeffs3cret-token\r\n".encode())
    (tamp.folder / "password").write_text("s3cret-overlord")
    tamp.configure(api={"tokenFile": "token"}, overlord={"user": "tamp", "passwordFile": "password"},
                   database={"conninfo": f"{database.conninfo} password=s3cret-database"})
    tamp.manage("wiki", taskContext={"key": "s3cret-context"})
    overlord.ending = "hang"
    start_leader(tamp)
    (task,) = wait_until(lambda: tamp.json("tasks")["tasks"], "a task")

    for path in ("/metrics", "/v1/status", "/v1/candidates", "/v1/states", "/v1/strips", "/v1/tasks",
                 f"/v1/tasks/{task['id']}", f"/v1/explain?dataSource=wiki&interval={day(1)}"):
        assert ask(tamp, path)[0] == 401
        assert ask(tamp, path, Authorization="Bearer s3cret-toke")[0] == 401
        code, body, headers = ask(tamp, path, Authorization="bearer s3cret-token")
        assert code == 200 and "s3cret" not in f"{body}{headers}"
    assert tamp.json("status")["source"] == "daemon"

    (tamp.folder / "token").write_text("another")
    assert "wants a token" in tamp.ctl("status").stderr
    (tamp.folder / "token").write_text("\n")
    assert "tokenFile" in tamp.once(status=2).log


def test_health_tells_leader_standby_and_degraded_apart(tamp, database, tmp_path):
    with Proxy(database.port) as proxy, Tamp(tmp_path / "second", database.through(proxy.port)) as second:
        tamp.start()
        assert tamp.wait_for_health("leader")["code"] == 200
        second.start()
        assert second.wait_for_health("standby")["code"] == 200

        proxy.mode = "refuse"
        health = second.wait_for_health("degraded")
        assert (health["code"], health["leader"], health["connections"]["overlord"]["state"]) == (503, False, "unused")
        assert "has been down since" in second.ctl("status").stderr
        proxy.mode = "pass"
        second.wait_for_health("standby")


def test_a_daemon_that_has_loaded_nothing_says_why(tamp, database):
    port = free_port()
    tamp.configure(database={"conninfo": database.through(port).conninfo})
    tamp.start()
    wait_until(lambda: str(port) in ask(tamp, "/v1/status")[1], "the cause")
    assert ask(tamp, "/v1/status")[0] == 503
    assert 'tamp_connection_up{connection="catalog"} 0' in tamp.get("/metrics")


def test_a_port_in_use_is_explained(tamp):
    start_leader(tamp)
    tamp.start().wait_for_log('Address already in use (give each tampd on a host its own "listen" address')

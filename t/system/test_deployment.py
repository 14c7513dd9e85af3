"""What ships for running a fleet: the schemas, the manifests, the dashboard, the alerts and the JSON log."""

import json
import re
import subprocess
import urllib.parse
from contextlib import suppress

import jsonschema
import pytest
import yaml

from harness.scenes import start_mixed_backlog
from harness.segments import chunk, day
from harness.support import DIRECT, SOURCE, free_port, wait_until
from harness.tamp import tampctl

EXAMPLES = SOURCE / "examples"


def schema_faults(name, document):
    schema = json.loads((SOURCE / "packaging" / "schemas" / f"{name}.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return [fault.message for fault in jsonschema.Draft7Validator(schema).iter_errors(document)]


def test_the_schemas_accept_the_examples():
    files = {path: "tamp" for path in EXAMPLES.rglob("tamp.yaml")} | {path: "datasource" for path in EXAMPLES.glob("*/datasources.d/*")}
    assert len(files) >= 8
    for path, name in files.items():
        assert schema_faults(name, yaml.load(path.read_text(), yaml.BaseLoader if path.suffix == ".yaml" else yaml.SafeLoader) or None) == [], path


@pytest.mark.parametrize(("text", "is_right"), [
    ("maxSlots: 3", True), ("maxSlots: '3'", True), ("maxSlots: -1", False), ("maxSlots: many", False), ("maxSlot: 3", False),
    ("maxSlots: '${env:TAMP_SLOTS:-3}'", True), ("log: {level: DEBUG}", True), ("log: {level: loud}", False),
    ("pollPeriod: pt5s", True), ("pollPeriod: 5", False), ("overlord: {urls: 'http://a'}", True), ("overlord: {urls: {a: b}}", False),
    ("watchConfig: 'Yes'", True), ("watchConfig: perhaps", False), ("defaults: {tamp: {runner: Worker}}", True),
    ("defaults: {tamp: {runner: peon}}", False), ("defaults: {granularitySpec: {segmentGranularity: day}}", True)])
def test_the_schema_agrees_with_tampctl(tmp_path, text, is_right):
    (tmp_path / "tamp.yaml").write_text(text)
    (tmp_path / "datasources.d").mkdir()
    tampctl("-c", str(tmp_path / "tamp.yaml"), "check", status=0 if is_right else 2)
    assert (schema_faults("tamp", yaml.safe_load(text)) == []) == is_right


def test_tampd_runs_on_the_manifests_files_and_answers_their_probes(tamp, overlord, tmp_path):
    objects = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all((EXAMPLES / "kubernetes.yaml").read_text())}
    pod = objects["Deployment", "tamp"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    volumes = {each["name"]: each for each in pod["volumes"]}
    for mount in container["volumeMounts"]:
        folder = tmp_path / "pod" / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True)
        for name, text in objects.get(("ConfigMap", volumes[mount["name"]].get("configMap", {}).get("name")), {}).get("data", {}).items():
            (folder / name).write_text(text.replace("0.0.0.0:9470", tamp.config["listen"]))
    ours = {"OVERLORD": overlord.url, "DRUID_DATABASE": tamp.database.conninfo, "DRUID_PASSWORD": "secret"}
    env = {each["name"]: ours.get(each["name"]) or f"{tmp_path}/pod{each['value']}" for each in container["env"]}
    tamp.config_path = env["TAMP_CONFIG"]
    tamp.database.insert_segments(chunk("wiki", day(1), 3))

    tamp.start(env=env)
    tamp.wait_for_health("leader")
    for probe in ("livenessProbe", "readinessProbe"):
        assert tamp.get(container[probe]["httpGet"]["path"])
    wait_until(lambda: [(each["dataSource"], each["shadow"]) for each in json.loads(tamp.get("/v1/status"))["dataSources"]]
               == [("wiki", True)], "the pattern to take the datasource in")


def test_every_query_of_the_dashboard_has_an_answer_from_prometheus(tamp, overlord, tmp_path):
    def ask(query):
        with suppress(OSError), DIRECT.open(f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}") as reply:
            return json.load(reply)["data"]["result"]

    tamp.database.insert_segments(chunk("done", day(1), 3))
    tamp.manage("done")
    tamp.once()
    start_mixed_backlog(tamp, overlord)
    dashboard = json.loads((EXAMPLES / "grafana.json").read_text())
    queries = [target["expr"].replace("$datasource", ".*") for panel in dashboard["panels"] for target in panel["targets"]]
    queries += re.findall(r"label_values\((\w+),", json.dumps(dashboard["templating"]))
    assert len(queries) > 10

    address = f"127.0.0.1:{free_port()}"
    (tmp_path / "prometheus.yml").write_text(json.dumps({"global": {"scrape_interval": "500ms"}, "scrape_configs": [
        {"job_name": "tamp", "static_configs": [{"targets": [tamp.config["listen"]]}]}]}))
    with subprocess.Popen(["prometheus", f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/tsdb",
                           f"--web.listen-address={address}", "--log.level=error"]) as prometheus:
        try:
            for query in queries:
                assert wait_until(lambda: ask(query), f"an answer to {query}")
        finally:
            prometheus.kill()


def test_the_alerts_fire_when_they_should():
    result = subprocess.run(["promtool", "test", "rules", "alert-cases.yml"], cwd=SOURCE / "t" / "system", capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_json_logs_and_the_list_of_tasks_have_fields_for_scripts(tamp, overlord):
    tamp.database.insert_segments(chunk("wiki", day(1), 3))
    tamp.configure(log={"format": "json"})
    tamp.manage("wiki")
    assert [each["interval"] for each in tamp.json("--local", "explain", "wiki", "2020-01-01")["candidates"]] == [day(1)]
    events = {each["event"]: each for each in map(json.loads, tamp.once().log.splitlines())}
    (task,) = tamp.tasks()
    for name in ("task_started", "task_finished"):
        assert [events[name][key] for key in ("dataSource", "interval", "taskId")] == ["wiki", day(1), task["id"]]
    assert set(events["leading"]) == {"time", "level", "event", "message"}
    (output,) = tamp.database.newest_segments("wiki")
    assert (task["outputSegments"], task["outputBytes"]) == (1, output["size"])

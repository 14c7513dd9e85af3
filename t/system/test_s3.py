"""S3 deep storage against moto on loopback, which checks every signature and enforces the manual's policy."""

import base64
import hashlib
import http.client
import http.server
import io
import json
import os
import random
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.parse
import uuid
import zipfile
from pathlib import Path

import pytest

from harness.fake_server import FakeServer, Fault, Reply
from harness.spills import make_fragments
from harness.support import BUILD, SOURCE, free_port, wait_until

MIB = 1 << 20
BUCKET = "druid-segments"
ROOMY = 1 << 30


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """`admin` may do anything. `keys` are those of a user who has only the policy in the manual."""

    def __init__(self, port):
        import boto3

        self.port = port
        self.url = f"http://127.0.0.1:{port}"

        def client(service, access_key, secret_key):
            return boto3.client(service, endpoint_url=self.url, region_name="us-east-1", aws_access_key_id=access_key,
                                aws_secret_access_key=secret_key)

        def add_user(iam, name, policy):
            iam.create_user(UserName=name)
            iam.put_user_policy(UserName=name, PolicyName=name, PolicyDocument=policy)
            key = iam.create_access_key(UserName=name)["AccessKey"]
            return key["AccessKeyId"], key["SecretAccessKey"]

        everything = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
        root = add_user(client("iam", "none", "none"), "admin", json.dumps(everything))
        manual = re.search(r"```json\n(.*?)```", (SOURCE / "docs/deep-storage.md").read_text(), re.DOTALL)[1]
        self.keys = add_user(client("iam", *root), "tamp", manual)
        trust = json.dumps({"Version": "2012-10-17", "Statement": [
            {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": "*"}}]})
        self.role = client("iam", *root).create_role(RoleName="tamp", AssumeRolePolicyDocument=trust)["Role"]["Arn"]
        client("iam", *root).put_role_policy(RoleName="tamp", PolicyName="tamp", PolicyDocument=manual)
        self.role_keys = client("sts", *root).assume_role(RoleArn=self.role, RoleSessionName="test")["Credentials"]
        assuming = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Resource": "*"}]}
        self.keys_to_assume = add_user(client("iam", *root), "base", json.dumps(assuming))
        self.env = {"AWS_ACCESS_KEY_ID": self.keys[0], "AWS_SECRET_ACCESS_KEY": self.keys[1]}
        self.admin = client("s3", *root)
        self.admin.create_bucket(Bucket=BUCKET)

    def objects(self, prefix):
        pages = self.admin.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        return sorted(item["Key"] for page in pages for item in page.get("Contents", []))

    def uploads(self, prefix):
        listing = self.admin.list_multipart_uploads(Bucket=BUCKET, Prefix=prefix)
        return [item["Key"] for item in listing.get("Uploads", [])]

    def put(self, key, body, **encryption):
        self.admin.put_object(Bucket=BUCKET, Key=key, Body=body, **encryption)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    script = SOURCE / "t/s3-server"
    packages = subprocess.run([script, "fetch"], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    port = free_port()
    with open(tmp_path_factory.mktemp("s3") / "log", "w") as log, pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(packages)
        patch.setitem(sys.modules, "OpenSSL", None)  # the system's need not suit the packages that pip chose
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = subprocess.Popen([script, str(port)], stdout=log, stderr=log)
        try:
            wait_until(lambda: is_listening(port), "the S3 server to listen")
            yield Server(port)
        finally:
            server.kill()
            server.wait()


class Relay(http.server.ThreadingHTTPServer):
    """Stands before the server, notes each request, and spoils those that match one of `faults`.

    A fault is [pattern, times, action]. The action is a (status, body) to answer with; or "hang"; or "lose" or "cut",
    which pass the request on and then send none or half of the reply.
    """

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), RelayHandler)
        self.target_port, self.faults, self.requests = target_port, [], []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def action_for(self, line):
        for fault in self.faults:
            if fault[1] > 0 and re.search(fault[0], line):
                fault[1] -= 1
                return fault[2]
        return None

    def headers_of(self, pattern):
        return [headers for line, headers in self.requests if re.search(pattern, line)]


class RelayHandler(http.server.BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        line = f"{self.command} {self.path}"
        self.server.requests.append((line, self.headers))
        action = self.server.action_for(line)
        if action == "hang":
            self.rfile.read(1)
        elif isinstance(action, tuple):
            self.answer(action[0], [("Content-Length", len(action[1]))], action[1].encode())
        else:
            target = http.client.HTTPConnection("127.0.0.1", self.server.target_port)
            target.request(self.command, self.path, body, dict(self.headers))
            reply = target.getresponse()
            content = reply.read()
            target.close()
            if action == "cut":
                content = content[:len(content) // 2]
            if action != "lose":
                self.answer(reply.status, reply.getheaders(), content)

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = relay


class Storage:
    """tamp's deep storage, below a base key of its own."""

    def __init__(self, s3, relay, folder):
        self.folder = folder
        self.base = f"base/{uuid.uuid4().hex}/"
        self.options = {"type": "s3", "bucket": BUCKET, "baseKey": self.base.rstrip("/"), "endpoint": relay.url,
                        "partSizeBytes": 5 * MIB}
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true",
                    "AWS_ENDPOINT_URL_STS": s3.url,
                    "AWS_ACCESS_KEY_ID": s3.keys[0], "AWS_SECRET_ACCESS_KEY": s3.keys[1]}

    def run(self, command, *words, fails=None):
        result = subprocess.run([BUILD / "t/format/tool", command, json.dumps(self.options), *map(str, words)],
                                env=self.env, capture_output=True, text=True, timeout=300)
        assert result.returncode == (1 if fails else 0) and "Sanitizer" not in result.stderr, result.stderr
        assert re.match(fails or "$", result.stderr, re.DOTALL)
        return result.stderr if fails else result.stdout.strip()

    def new_folder(self):
        return self.folder / uuid.uuid4().hex

    def push(self, files, datasource="wiki", task="task", number=0, fails=None):
        source = self.new_folder()
        source.mkdir()
        for name, content in files.items():
            (source / name).write_bytes(content)
        printed = self.run("push", datasource, task, number, source, fails=fails)
        return None if fails else json.loads(printed)

    def fetch(self, load_spec, max_bytes=ROOMY, fails=None):
        printed = self.run("fetch", json.dumps(load_spec), self.new_folder(), max_bytes, fails=fails)
        return None if fails else {path.name: path.read_bytes() for path in Path(printed).iterdir()}


@pytest.fixture
def relay(s3):
    with Relay(s3.port) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def storage(s3, relay, tmp_path):
    return Storage(s3, relay, tmp_path)


def files_of(size):
    return {"00000.smoosh": random.Random(size).randbytes(size), "empty": b"", "version.bin": b"\0\0\0\x09"}


def load_spec_of(key):
    return {"type": "s3_zip", "bucket": BUCKET, "key": key, "S3Schema": "s3n"}


def error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>Said the server</Message></Error>"


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("size, parts", [(1000, 0), (11 * MIB, 3)])
def test_a_segment_comes_back_unchanged_in_both_forms(s3, relay, storage, zipped, size, parts):
    storage.options["zip"] = zipped
    load_spec = storage.push(files_of(size), number=7)
    assert load_spec == load_spec_of(f"{storage.base}wiki/tamp_task/7/{'index.zip' if zipped else ''}")
    assert len(relay.headers_of("^PUT .*partNumber=")) == parts
    assert storage.fetch(load_spec) == files_of(size)
    assert len(s3.objects(storage.base)) == (1 if zipped else 3)


@pytest.mark.parametrize("zipped", [True, False])
def test_v10_is_rangeable_unless_it_is_zipped(storage, zipped):
    storage.options["zip"] = zipped
    load_spec = storage.push({"druid.segment": b"\x0a"})
    assert load_spec.get("rangeable") == (None if zipped else True)
    assert storage.fetch(load_spec) == {"druid.segment": b"\x0a"}


def test_odd_names_are_signed_listed_and_removed(s3, storage):
    storage.options["zip"] = False
    datasource, task = "a b+c&d=é<😀>?#'\"", "compact_2024-03-01T00:00:00.000Z/../x%"
    load_spec = storage.push(files_of(10), datasource, task)
    assert load_spec["key"] == f"{storage.base}{datasource}/tamp_compact_2024-03-01T00:00:00.000Z%2F..%2Fx%25/0/"
    assert storage.fetch(load_spec) == files_of(10)
    storage.run("remove", datasource, task)
    assert s3.objects(storage.base) == []


def test_removing_a_task_takes_its_unfinished_uploads_and_nothing_of_others(s3, relay, storage):
    storage.push(files_of(10), task="t1")
    storage.push(files_of(10), task="t10")
    storage.run("report", "wiki", "t1", "{}")
    relay.faults.append(["partNumber=2", 2, error(403, "AccessDenied")])
    for task in ("t1", "t10"):
        storage.push(files_of(6 * MIB), task=task, number=1, fails="denied: PUT s3://.*HTTP 403 AccessDenied: Said the")
    assert len(s3.uploads(storage.base)) == 2

    for _ in range(2):
        storage.run("remove", "wiki", "t1")
    assert s3.uploads(storage.base) == [f"{storage.base}wiki/tamp_t10/1/index.zip"]
    assert s3.objects(storage.base) == [f"{storage.base}.tamp/reports/wiki/t1.json",
                                        f"{storage.base}wiki/tamp_t10/0/index.zip"]


def test_listings_are_followed_to_their_end_and_kept_to_the_prefix(s3, relay, storage):
    def page(key, more):
        return 200, (f"<ListBucketResult><IsTruncated>{more}</IsTruncated><NextContinuationToken>a+b/c="
                     f"</NextContinuationToken><Contents><Key>{key}</Key><Size>1</Size></Contents></ListBucketResult>")

    keys = [f"{storage.base}wiki/tamp_task/{number}/index.zip" for number in range(2)] + [f"{storage.base}wiki/other"]
    for key in keys:
        s3.put(key, b"1")
    relay.faults += [[r"\?list-type", 1, page(keys[0], "true")],
                     [r"\?continuation-token=a%2Bb%2Fc%3D&", 1, page(keys[1], "false")],
                     [r"\?list-type", 1, page(keys[2], "false")]]
    storage.run("remove", "wiki", "task")
    storage.run("remove", "wiki", "task", fails="corrupt: .*which was not asked for")
    assert s3.objects(storage.base) == [keys[2]]


def test_passing_failures_and_lost_replies_are_overcome(s3, relay, storage):
    storage.options["timeoutMs"] = 20000
    relay.faults += [[r"^POST .*\?uploads", 1, "lose"], ["partNumber=1", 1, error(503, "SlowDown")],
                     ["partNumber=2", 1, "lose"], ["^POST .*uploadId", 1, error(200, "InternalError")],
                     ["^POST .*uploadId", 1, "lose"], ["^POST .*uploadId", 1, error(404, "NoSuchUpload")],
                     ["^GET .*index.zip$", 1, "cut"], ["^GET .*index.zip$", 1, error(400, "RequestTimeout")]]
    assert storage.fetch(storage.push(files_of(6 * MIB))) == files_of(6 * MIB)
    assert [fault[1] for fault in relay.faults] == [0] * len(relay.faults)
    assert s3.uploads(storage.base) == []


def test_an_upload_that_the_server_has_lost_is_no_success(relay, storage):
    relay.faults.append(["^POST .*uploadId", 1, error(404, "NoSuchUpload")])
    storage.push(files_of(6 * MIB), fails="not_found: HEAD")


def test_replies_that_make_no_sense_are_no_success(relay, storage):
    relay.faults.append(["partNumber=1", 1, (200, "")])
    storage.push(files_of(6 * MIB), fails="corrupt: .*no valid ETag")
    relay.faults.append(["^HEAD", 1, (200, "")])
    storage.push(files_of(6 * MIB), fails="failed: .*has not the size that was sent")
    for listing, reason in (("<html/>", "no listing"),
                            ("<ListBucketResult><Contents><Key>p/a</Key></Contents>", "no size")):
        relay.faults.append(["list-type", 1, (200, listing)])
        storage.fetch(load_spec_of("p/"), fails=f"corrupt: .*{reason}")


def test_a_server_that_hangs_or_stays_busy_is_given_up_on(relay, storage):
    storage.options["timeoutMs"] = 1000
    relay.faults += [["^PUT", 1, "hang"], ["^PUT", 99, error(503, "SlowDown")]]
    storage.run("check", fails="unavailable: PUT s3://")
    assert 2 <= len(relay.requests) <= 5


def test_refusals_say_what_is_wrong_and_are_not_repeated(s3, relay, storage):
    storage.run("check")
    assert s3.objects(storage.base) == []
    relay.requests.clear()
    storage.fetch(load_spec_of("absent/index.zip"), fails=f"not_found: GET s3://{BUCKET}/absent/index.zip: .*NoSuchKey")
    storage.fetch(load_spec_of("absent/"), fails=f"not_found: s3://{BUCKET}/absent/")
    relay.faults.append(["", 1, error(301, "PermanentRedirect")])
    storage.run("check", fails="config: .*PermanentRedirect.*region")
    storage.env["AWS_SECRET_ACCESS_KEY"] = "not-the-secret"
    assert "not-the-secret" not in storage.run("check", fails="denied: .*SignatureDoesNotMatch")
    assert len(relay.requests) == 4


def test_what_is_fetched_keeps_to_the_limit_and_the_folder(s3, storage):
    for zipped in (True, False):
        storage.options["zip"] = zipped
        load_spec = storage.push(files_of(200000), number=int(zipped))
        storage.fetch(load_spec, 200003, fails="limit: ")
        storage.fetch(load_spec, 1000, fails="limit: ")
        assert storage.fetch(load_spec, 200004) == files_of(200000)
    s3.put(load_spec["key"] + "sub/file", b"1")
    storage.fetch(load_spec, fails='corrupt: .*holds the path "sub/file"')
    s3.put(f"{storage.base}index.zip", b"no zip at all, though long enough to be one")
    storage.fetch(load_spec_of(f"{storage.base}index.zip"), fails=f"corrupt: s3://{BUCKET}/{storage.base}index.zip")


def test_credentials_come_from_the_shared_files(s3, storage, tmp_path):
    del storage.env["AWS_ACCESS_KEY_ID"], storage.env["AWS_SECRET_ACCESS_KEY"]
    storage.run("check", fails=f'denied: .*no S3 credentials: the profile "default" has none in {tmp_path}/.aws')
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(
        f"\ufeff[wrong]\r\naws_access_key_id={s3.keys[0]}\r\naws_secret_access_key=x\r\n\r\n# A comment\r\n"
        f"[ default ]\r\nAWS_ACCESS_KEY_ID = {s3.keys[0]}\r\naws_secret_access_key = {s3.keys[1]} \r\n")
    storage.run("check")
    storage.env["AWS_PROFILE"] = "wrong"
    storage.run("check", fails="denied: .*SignatureDoesNotMatch")

    keys = {"Version": 1, "AccessKeyId": s3.keys[0], "SecretAccessKey": s3.keys[1]}
    (tmp_path / "keys.json").write_text(json.dumps(keys))
    (tmp_path / ".aws/config").write_text(f"[profile sso]\ncredential_process = cat {tmp_path}/keys.json\n")
    storage.options["profile"] = "sso"
    storage.env |= {"AWS_ACCESS_KEY_ID": "wrong", "AWS_SECRET_ACCESS_KEY": "wrong"}
    storage.run("check")


def test_a_credential_process_runs_again_only_when_its_keys_expire(s3, relay, storage, tmp_path):
    def runs_for_one_check(**more):
        keys = json.dumps({"Version": 1, "AccessKeyId": s3.keys[0], "SecretAccessKey": s3.keys[1], **more})
        storage.options["credentialProcess"] = f"printf x >> {tmp_path}/runs; echo '{keys}'"
        (tmp_path / "runs").write_text("")
        relay.requests.clear()
        storage.run("check")
        return len((tmp_path / "runs").read_text())

    assert runs_for_one_check(Expiration=time.strftime("%FT%TZ", time.gmtime(time.time() + 3600))) == 1
    assert runs_for_one_check(Expiration="2020-01-01T00:00:00+00:00") == len(relay.requests) > 1
    relay.faults.append(["^PUT", 1, error(400, "ExpiredToken")])
    assert runs_for_one_check() == 2


@pytest.mark.parametrize("command, reason", [
    ("echo hush-hush >&2; exit 3", "it exited with status 3"),
    ("echo hush-hush", "it must print JSON"),
    ("yes hush-hush", "it printed more than"),
    ("sleep 100 # hush-hush", "it did not finish in time"),
    ("exec >&-; sleep 100", "it did not finish in time"),
])
def test_a_failing_credential_process_is_explained_without_its_words(storage, command, reason):
    storage.options |= {"credentialProcess": command, "timeoutMs": 300 if "sleep" in command else 60000}
    assert "hush" not in storage.run("check", fails=f"denied: .*the credential process: {reason}")


class Issuer(FakeServer):
    """Gives the keys of the server's role, as STS does for a web identity, and as the agents of containers and
    instances do. `env` points every one of them here."""

    TOKEN = "hush+hush/token"

    def __init__(self, s3, folder):
        super().__init__()
        self.s3, self.token_file = s3, folder / "token"
        self.token_file.write_text(f"{self.TOKEN}\n")
        self.env = {"AWS_ENDPOINT_URL_STS": self.url, "AWS_CONTAINER_SERVICE_ENDPOINT": self.url,
                    "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"{self.url}/", "AWS_EC2_METADATA_DISABLED": "false"}
        self.web_identity = {"AWS_ROLE_ARN": s3.role, "AWS_WEB_IDENTITY_TOKEN_FILE": str(self.token_file)}

    def answer(self, request):
        keys = self.s3.role_keys | {"Expiration": time.strftime("%FT%TZ", time.gmtime(time.time() + 3600))}
        as_json = Reply(body=keys | {"Token": keys["SessionToken"], "SessionToken": None})
        if request.line == "POST /":
            form = dict(urllib.parse.parse_qsl(request.body.decode()))
            if (form["Action"], form["RoleArn"], form.get("WebIdentityToken")) != (
                    "AssumeRoleWithWebIdentity", self.s3.role, self.TOKEN):
                return Reply(400, f"<ErrorResponse>{error(400, 'InvalidIdentityToken')[1]}</ErrorResponse>")
            fields = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
            return Reply(body=f"<Response xmlns='https://sts.amazonaws.com/doc/2011-06-15/'><{form['Action']}Result>"
                              f"<Credentials>{fields}</Credentials></{form['Action']}Result></Response>")
        if request.line == "GET /v2/credentials/task":
            return as_json if request.authorization == self.TOKEN else Reply(403)
        if request.line == "PUT /latest/api/token" and "x-aws-ec2-metadata-token-ttl-seconds" in request.headers:
            return Reply(body=self.TOKEN)
        if request.headers.get("x-aws-ec2-metadata-token") != self.TOKEN:
            return Reply(401)
        roles = "GET /latest/meta-data/iam/security-credentials/"
        return {roles: Reply(body="druid\n"), f"{roles}druid": as_json}.get(request.line, Reply(404))


@pytest.fixture
def issuer(s3, storage, tmp_path):
    """`storage` then has no keys of its own."""
    with Issuer(s3, tmp_path) as server:
        del storage.env["AWS_ACCESS_KEY_ID"], storage.env["AWS_SECRET_ACCESS_KEY"]
        storage.env |= server.env
        yield server


def test_a_web_identity_outlasts_a_busy_sts_and_its_refusal_is_explained(issuer, storage):
    storage.env |= issuer.web_identity
    issuer.faults += [Fault("POST", Reply(*error(400, "Throttling")), times=1), Fault("POST", times=1)]
    storage.run("check")
    assert len(issuer.requests) == 3
    issuer.token_file.write_text("hush, but wrong")
    assert "hush" not in storage.run("check", fails="denied: .*web identity.*InvalidIdentityToken.*trust policy")
    issuer.token_file.unlink()
    storage.run("check", fails=f"denied: .*{issuer.token_file}")
    assert len(issuer.requests) == 4


@pytest.mark.parametrize("platform", ["ECS", "EKS"])
def test_a_container_gets_credentials_from_its_agent(issuer, storage, platform):
    storage.options["credentials"] = "container"
    storage.run("check", fails="denied: .*neither AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
    del storage.options["credentials"]
    storage.env |= {
        "ECS": {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/v2/credentials/task",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN": issuer.TOKEN},
        "EKS": {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{issuer.url}/v2/credentials/task",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(issuer.token_file)}}[platform]
    storage.run("check")
    assert len(issuer.requests) == 1
    issuer.faults.append(Fault("GET", Reply(body={"SecretAccessKey": "hush"})))
    assert "hush" not in storage.run("check", fails="denied: .*container's credentials: its reply holds no credentials")


def test_the_instance_is_asked_for_its_role_only_if_the_config_says_so(s3, issuer, storage, tmp_path):
    storage.run("check", fails="denied: .*no S3 credentials.*deepStorage.credentials")
    storage.env["AWS_CONFIG_FILE"] = str(tmp_path / "config")
    (tmp_path / "config").write_text(f"[default]\nrole_arn = {s3.role}\ncredential_source = Ec2InstanceMetadata\n")
    storage.run("check", fails="denied: .*credentials: instance")
    assert issuer.requests == []
    storage.options["credentials"] = "instance"
    storage.run("check")
    storage.env["AWS_EC2_METADATA_DISABLED"] = "TRUE"
    storage.run("check", fails="denied: .*AWS_EC2_METADATA_DISABLED")
    assert [request.method for request in issuer.requests] == ["PUT", "GET", "GET"]


def test_a_profile_gives_its_role_and_its_region(s3, relay, issuer, storage, tmp_path):
    def check(profile, fails=None):
        storage.options["profile"] = profile
        relay.requests.clear()
        storage.run("check", fails=fails)

    (tmp_path / ".aws").mkdir()
    keys = f"aws_access_key_id = {s3.keys_to_assume[0]}\naws_secret_access_key = {s3.keys_to_assume[1]}\n"
    (tmp_path / ".aws/credentials").write_text(f"[base]\n{keys}[both]\n{keys}")
    role = f"role_arn = {s3.role}\n"
    (tmp_path / ".aws/config").write_text(
        f"[profile druid]\n{role}source_profile = base\nexternal_id = a+b\nregion = eu-west-1\nsts =\n  region = nested\n"
        f"[profile both]\n{role}source_profile = both\n[profile loop]\n{role}source_profile = loop\n"
        f"[profile pod]\n{role}web_identity_token_file = {issuer.token_file}\n[profile person]\nsso_session = work\n")
    check("pod")
    storage.options["stsEndpoint"] = s3.url
    check("base", fails="denied: .*AccessDenied")
    check("both")
    check("druid")
    assert all("/eu-west-1/s3/" in headers["authorization"] for _, headers in relay.requests)
    check("loop", fails="denied: .*does not end")
    check("person", fails="denied: .*sso_session, which needs a person")


def test_a_credential_process_that_fails_once_is_run_again(s3, storage, tmp_path):
    keys = json.dumps({"Version": 1, "AccessKeyId": s3.keys[0], "SecretAccessKey": s3.keys[1]})
    storage.options["credentialProcess"] = f"mkdir {tmp_path}/ran && exit 1; echo '{keys}'"
    storage.run("check")


def test_throttling_by_kms_is_waited_out(relay, storage):
    relay.faults += [["^PUT", 1, error(400, "ThrottlingException")], ["^PUT", 1, error(400, "KMS.ThrottlingException")]]
    storage.run("check")


def test_an_input_beyond_the_region_or_the_permissions_is_unsupported_and_wrong_keys_are_not(relay, storage):
    other = load_spec_of("index.zip") | {"bucket": "other"}
    for load_spec, refusal, kind in ((other, error(301, "PermanentRedirect"), "unsupported"),
                                     (other | {"key": "files/"}, error(403, "AccessDenied"), "unsupported"),
                                     (other, error(403, "InvalidAccessKeyId"), "denied"),
                                     (load_spec_of("index.zip"), error(301, "PermanentRedirect"), "config")):
        relay.faults.append(["^GET", 1, refusal])
        storage.fetch(load_spec, fails=f"{kind}: GET s3://")


def test_an_unfinished_upload_is_removed_where_only_its_exact_key_lists_it(s3, relay, storage):
    relay.faults += [["%2F&uploads", 99, (200, "<ListMultipartUploadsResult/>")]]
    storage.push(files_of(6 * MIB))
    assert s3.objects(storage.base) == [f"{storage.base}wiki/tamp_task/0/index.zip"]
    relay.faults += [["partNumber=2", 1, error(403, "AccessDenied")]]
    storage.push(files_of(6 * MIB), number=1, fails="denied")
    assert len(s3.uploads(storage.base)) == 1
    storage.run("remove", "wiki", "task")
    assert s3.uploads(storage.base) == s3.objects(storage.base) == []


def test_the_buckets_owner_gets_full_control_on_demand(relay, storage):
    storage.push(files_of(10))
    assert not any("x-amz-acl" in headers for _, headers in relay.requests)
    storage.options["disableAcl"] = False
    storage.push(files_of(6 * MIB))
    assert [headers["x-amz-acl"] for headers in relay.headers_of(r"^POST .*\?uploads")] == ["bucket-owner-full-control"]
    assert not any("x-amz-acl" in headers for headers in relay.headers_of("uploadId"))


@pytest.mark.parametrize("options, expected", [
    ({"sse": "s3"}, {"ServerSideEncryption": "AES256"}),
    ({"sse": "kms", "sseKmsKeyId": "alias/druid"}, {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "alias/druid"}),
])
def test_objects_are_encrypted_as_configured(s3, relay, storage, options, expected):
    storage.options |= options | {"zip": False}
    storage.push(files_of(6 * MIB))
    for key in s3.objects(storage.base):
        assert expected.items() <= s3.admin.head_object(Bucket=BUCKET, Key=key).items()
    assert not any("x-amz-server-side-encryption" in headers for headers in relay.headers_of("uploadId"))


def test_a_customer_key_goes_with_every_request_for_contents(relay, storage, tmp_path):
    key = bytes(range(32))
    (tmp_path / "key").write_bytes(base64.b64encode(key) + b"\r\n")
    storage.options |= {"sse": "custom", "sseCustomerKeyFile": str(tmp_path / "key")}
    storage.fetch(storage.push(files_of(6 * MIB)))
    for line, headers in relay.requests:
        sent = [base64.b64decode(headers.get(f"x-amz-server-side-encryption-customer-{name}", ""))
                for name in ("key", "key-md5")]
        assert sent == ([b"", b""] if "prefix=" in line else [key, hashlib.md5(key).digest()]), line
    (tmp_path / "key").write_text("too short")
    storage.run("check", fails="config: .*must hold a key of 32 bytes")


def test_tls_trusts_only_the_given_authority(s3, storage, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=s3", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate,
                    "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Relay(s3.port) as secure:
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        threading.Thread(target=secure.serve_forever, args=(0.02,), daemon=True).start()
        storage.options["endpoint"] = secure.url.replace("http:", "https:")
        storage.run("check", fails="config: .*caFile")
        storage.options["caFile"] = str(certificate)
        storage.run("check")
        secure.shutdown()


def zip_of(folder):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for path in folder.iterdir():
            packed.write(path, path.name)
    return data.getvalue()


def load_into_s3(s3, sandbox, tamp, **encryption):
    """Gives the base key below which the case "nulls" now lies, the first segment zipped, and the case."""
    base = uuid.uuid4().hex
    case = sandbox.load_case("nulls", tamp.folder)
    for number, payload in enumerate(case["segments"]):
        folder, key = Path(payload["loadSpec"]["path"]), f"{base}/nulls/input/{number}/"
        if number == 0:
            s3.put(key := key + "index.zip", zip_of(folder), **encryption)
        else:
            for path in folder.iterdir():
                s3.put(key + path.name, path.read_bytes(), **encryption)
        payload["loadSpec"] = load_spec_of(key)
    sandbox.query("DELETE FROM druid_segments")
    sandbox.insert_segments(case["segments"])
    tamp.configure(deepStorage=None)
    tamp.configure(deepStorage={"type": "s3", "bucket": BUCKET, "baseKey": base, "endpoint": s3.url})
    tamp.manage("nulls", tamp={"runner": "embedded"})
    return base, case


@pytest.mark.parametrize("zipped", [True, False])
def test_tampd_compacts_from_and_into_s3(s3, sandbox, tamp, tmp_path, zipped):
    base, case = load_into_s3(s3, sandbox, tamp)
    inputs = s3.objects(base)
    tamp.configure(deepStorage={"zip": zipped})
    tamp.once(env=s3.env)

    assert [task["outcome"] for task in tamp.tasks()] == ["succeeded"]
    (output,) = [payload for payload in sandbox.used_segments("nulls") if "/tamp_" in payload["loadSpec"]["key"]]
    key = output["loadSpec"]["key"]
    assert output["loadSpec"] == load_spec_of(key) and key.endswith("/0/index.zip" if zipped else "/0/")
    assert output["totalRows"] == case["druid_output"][0]["totalRows"]
    stored = Storage(s3, s3, tmp_path).fetch(output["loadSpec"])
    assert sum(map(len, stored.values())) == output["size"]
    added = [name for name in s3.objects(base) if name not in inputs and not name.startswith(key)]
    assert all(name.startswith(f"{base}/.tamp/reports/nulls/") for name in added)
    assert set(inputs) <= set(s3.objects(base))


def test_inputs_that_are_larger_than_the_scratch_space_are_compacted_if_the_config_drops_enough(s3, sandbox, tamp):
    base, payloads = uuid.uuid4().hex, make_fragments(tamp.folder / "fragments", "edits", 20, 500)
    for number, payload in enumerate(payloads):
        s3.put(key := f"{base}/edits/input/{number}/index.zip", zip_of(Path(payload["loadSpec"]["path"])))
        payload["loadSpec"] = load_spec_of(key)
    sandbox.insert_segments(payloads)
    tamp.configure(deepStorage=None)
    tamp.configure(deepStorage={"type": "s3", "bucket": BUCKET, "baseKey": base, "endpoint": s3.url},
                   embedded={"scratchSize": sum(payload["size"] for payload in payloads) * 2 // 3})
    tamp.manage("edits", tamp={"runner": "embedded"}, dimensionsSpec={"dimensions": ["channel"]}, metricsSpec=[],
                granularitySpec={"queryGranularity": "HOUR", "rollup": False})
    tamp.once(env=s3.env)

    assert [(task["runner"], task["outcome"]) for task in tamp.tasks()] == [("embedded", "succeeded")]
    (output,) = [payload for payload in sandbox.used_segments("edits") if "/tamp_" in payload["loadSpec"]["key"]]
    assert output["totalRows"] == 10_000


@pytest.mark.parametrize("slip, code, suggested, mend", [
    ({"sse": "kms", "baseKey": "other"}, "other_storage", f"bucket: {BUCKET}, baseKey: ", {"allowOtherLocation": True}),
    ({}, "weaker_encryption", "{sse: kms, sseKmsKeyId: alias/druid}", {"sse": "kms"}),
    ({"sse": "s3"}, "weaker_encryption", "{sse: kms, sseKmsKeyId: alias/druid}", {"allowWeakerEncryption": True}),
])
def test_a_result_that_would_lie_elsewhere_or_less_safely_is_held(s3, sandbox, tamp, slip, code, suggested, mend):
    load_into_s3(s3, sandbox, tamp, ServerSideEncryption="aws:kms", SSEKMSKeyId="alias/druid")
    tamp.configure(deepStorage=slip)
    segments = f"{tamp.config['deepStorage']['baseKey']}/nulls/"
    before = s3.objects(segments)
    assert suggested in tamp.ctl("check", "--live", status=1, env=s3.env).stderr
    tamp.once(status=None, env=s3.env)
    (candidate,) = tamp.candidates("--local")
    assert candidate["reason"]["code"] == code and suggested in candidate["reason"]["message"]
    assert s3.objects(segments) == before

    tamp.configure(deepStorage=mend)
    tamp.once(env=s3.env)
    assert tamp.outcomes() == ["held", "succeeded"]


def test_one_look_for_credentials_serves_many_tasks(s3, issuer, sandbox, tamp):
    load_into_s3(s3, sandbox, tamp)
    tamp.configure(deepStorage={"credentials": "webIdentity"})
    daemon = tamp.start(env=issuer.env | issuer.web_identity)
    interval = tamp.settled_tasks(1)[0]["interval"]
    for _ in range(2):
        tamp.ctl("run", "nulls", interval, "--major", "--wait")
    assert tamp.outcomes() == 3 * ["succeeded"] and len(issuer.requests) <= 2  # the reports have a look of their own
    assert s3.role_keys["SecretAccessKey"] not in daemon.log and "hush" not in daemon.log

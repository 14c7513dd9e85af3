"""An HTTP or HTTPS server on loopback that records its requests and misbehaves on demand."""

import json
import re
import socket
import ssl
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # with the query
    authorization: str | None
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)  # names in lower case

    @property
    def line(self) -> str:
        return f"{self.method} {self.path}"


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: object = ""  # a string is sent as it is, and anything else as JSON
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Fault:
    """Acts on the requests in whose "METHOD path" the regular expression is found."""

    pattern: str
    reply: Reply | None = None  # None closes the connection with no reply
    hang: bool = False  # first waits until the fault is removed
    carry_out: bool = False  # the request still has its effect
    times: int | None = None  # None: until it is removed


def make_certificate(folder: Path) -> Path:
    """A self-signed certificate for 127.0.0.1, which serves as its own caFile. Its key lies beside it."""
    path = folder / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
                    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-days", "2", "-out", path,
                    "-keyout", path.with_suffix(".key")], check=True, capture_output=True)
    return path


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "FakeServer"

    def handle(self) -> None:
        with suppress(OSError):  # clients hang up, and refuse certificates
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.serve(Request(self.command, self.path, headers.get("authorization"), body, headers))
        if reply is None:
            self.close_connection = True
            return
        content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": str(len(content)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_GET


class FakeServer(ThreadingHTTPServer):
    """A subclass gives answer(), which runs under `mutex`. Add to `faults` and remove from it at any time."""

    request_queue_size = 128

    def __init__(self, certificate: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.requests: list[Request] = []
        self.faults: list[Fault] = []
        self.mutex = threading.RLock()
        self.closed = threading.Event()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if certificate else None
        if self._tls and certificate:
            self._tls.load_cert_chain(certificate, certificate.with_suffix(".key"))

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        if self._tls:
            connection = self._tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        return connection, address

    def answer(self, request: Request) -> Reply:
        raise NotImplementedError

    def count(self, pattern: str) -> int:
        """Of the requests so far, matched as a fault would."""
        return sum(1 for request in self.requests if re.search(pattern, request.line))

    def serve(self, request: Request) -> Reply | None:
        with self.mutex:
            if self.closed.is_set():
                return None
            self.requests.append(request)
            fault = next((each for each in self.faults if each.times != 0 and re.search(each.pattern, request.line)), None)
            if fault is None:
                return self.answer(request)
            if fault.times is not None:
                fault.times -= 1
            if fault.carry_out:
                self.answer(request)
        while fault.hang and fault in self.faults and not self.closed.is_set():
            self.closed.wait(0.05)
        return fault.reply

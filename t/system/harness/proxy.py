"""A TCP proxy on loopback that can hang or cut the connections between two servers of a test."""

import select
import socket
import socketserver
import threading
from contextlib import suppress
from typing import Literal, Self

Mode = Literal["pass", "hang", "refuse", "drop_replies"]


class Proxy:
    """Set `mode` at any time. `hang` holds all bytes back, `refuse` closes every connection, and `drop_replies`
    delivers requests but closes the connection in place of the reply."""

    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        self.mode: Mode = "pass"
        self._closed = threading.Event()
        proxy = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", proxy.target_port)) as server:
                    proxy._relay(self.request, server)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def _relay(self, client: socket.socket, server: socket.socket) -> None:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while self.mode != "refuse" and not self._closed.is_set():
            ready, _, _ = select.select([client, server], [], [], 0.1)
            if self.mode == "hang":
                self._closed.wait(0.1)
                continue
            for source in ready:
                data = source.recv(65536)
                if not data or (source is server and self.mode == "drop_replies"):
                    return
                (client if source is server else server).sendall(data)

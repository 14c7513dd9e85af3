"""Headless Chromium, driven through chromedriver's WebDriver protocol."""

import base64
import json
import os
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from .support import DIRECT, Json, free_port, wait_until

_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
          "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars"]


def _program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise FileNotFoundError(f"{name} is not on PATH (Debian: chromium and chromium-driver)")
    return path


class Browser:
    """One window of 1440 x 900 pixels. Elements are named by CSS selectors."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            profile = stack.enter_context(tempfile.TemporaryDirectory(prefix="tamp-", ignore_cleanup_errors=True))
            port = free_port()
            driver = stack.enter_context(subprocess.Popen([_program("chromedriver"), f"--port={port}", "--silent"]))
            stack.callback(driver.terminate)
            self._url = f"http://127.0.0.1:{port}"
            wait_until(self._is_ready, "chromedriver to start")

            flags = [*_FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
            session = self._call("POST", "/session", {"capabilities": {"alwaysMatch": {
                "goog:chromeOptions": {"binary": _program("chromium"), "args": flags},
                "goog:loggingPrefs": {"browser": "WARNING"}}}})
            self._url += f"/session/{session['sessionId']}"
            stack.callback(self._call, "DELETE", "")
            self.resize(1440, 900)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _call(self, method: str, path: str, body: Json | None = None) -> Any:
        request = urllib.request.Request(self._url + path, None if body is None else json.dumps(body).encode(),
                                         {"Content-Type": "application/json"}, method=method)
        try:
            with DIRECT.open(request, timeout=120) as reply:
                return json.load(reply)["value"]
        except urllib.error.HTTPError as error:
            raise RuntimeError(json.load(error)["value"]["message"]) from None

    def _is_ready(self) -> bool:
        with suppress(OSError):
            return bool(self._call("GET", "/status")["ready"])
        return False

    def _devtools(self, command: str, **parameters: object) -> None:
        self._call("POST", "/goog/cdp/execute", {"cmd": command, "params": parameters})

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self._devtools("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale,
                       mobile=False)

    def prefer_scheme(self, scheme: str) -> None:
        self._devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def open(self, url: str) -> None:
        self._call("POST", "/url", {"url": url})

    def run(self, script: str, *arguments: object) -> Any:
        """`script` is the body of a function, which finds the rest in `arguments`."""
        return self._call("POST", "/execute/sync", {"script": script, "args": arguments})

    def texts(self, selector: str) -> list[str]:
        """Of those that are shown."""
        return list(self.run("return [...document.querySelectorAll(arguments[0])]"
                             ".filter((each) => each.checkVisibility()).map((each) => each.innerText)", selector))

    def wait_for_text(self, selector: str, text: str) -> str:
        return wait_until(lambda: next((each for each in self.texts(selector) if text in each), None),
                          f"{text!r} in {selector}")

    def back(self) -> None:
        self._call("POST", "/back", {})

    def _points(self, selector: str, *shares: float) -> list[Json]:
        """At these shares of the element's width, once it is in view."""
        box = self.run("const element = document.querySelector(arguments[0]);"
                       "element.closest('header') ?? element.scrollIntoView({block: 'nearest'});"
                       "return element.getBoundingClientRect()", selector)
        return [{"x": int(box["x"] + share * box["width"]), "y": int(box["y"] + box["height"] / 2)} for share in shares]

    def drag(self, selector: str, start: float, end: float) -> None:
        """With the mouse, between two shares of the element's width."""
        first, last = ({"type": "pointerMove", "duration": 0} | point for point in self._points(selector, start, end))
        steps = [first, {"type": "pointerDown", "button": 0}, last, {"type": "pointerUp", "button": 0}]
        self._call("POST", "/actions", {"actions": [{"type": "pointer", "id": "mouse", "actions": steps}]})

    def click(self, selector: str, at: float = 0.5, times: int = 1) -> None:
        """The clicks state their count. Left to the clock, a slow machine would take a double click for two single ones."""
        (point,) = self._points(selector, at)
        self._devtools("Input.dispatchMouseEvent", type="mouseMoved", **point)
        for count in range(1, times + 1):
            for kind in "mousePressed", "mouseReleased":
                self._devtools("Input.dispatchMouseEvent", type=kind, button="left", clickCount=count, **point)

    def press(self, key: str) -> None:
        """Wherever the focus is."""
        steps = [{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}]
        self._call("POST", "/actions", {"actions": [{"type": "key", "id": "keyboard", "actions": steps}]})

    def type(self, selector: str, keys: str) -> None:
        (element,) = self._call("POST", "/element", {"using": "css selector", "value": selector}).values()
        self._call("POST", f"/element/{element}/value", {"text": keys})

    def take_complaints(self) -> list[str]:
        """What the console has warned of since the last call: exceptions, failed requests, breaches of the policy."""
        return [entry["message"] for entry in self._call("POST", "/se/log", {"type": "browser"})]

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self._call("GET", "/screenshot")))

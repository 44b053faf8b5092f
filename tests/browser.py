"""Headless Chromium, driven through its debugging pipe."""

import base64
import itertools
import json
import os
import select
import signal

TIMEOUT = 60
# It can reach only the loopback, which also answers to one name that is not its own.
FLAGS = (
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP other.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
)


class Browser:
    """One tab. `complaints` gathers the exceptions that its scripts did not catch."""

    def __init__(self, program, profile):
        their_input, self._output = os.pipe()
        self._input, their_output = os.pipe()
        actions = [
            (os.POSIX_SPAWN_DUP2, their_input, 3),
            (os.POSIX_SPAWN_DUP2, their_output, 4),
            (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
        ]
        command = [program, *FLAGS, f"--user-data-dir={profile}"]
        self._pid = os.posix_spawn(program, command, os.environ, file_actions=actions, setpgroup=0)
        os.close(their_input)
        os.close(their_output)
        self._received, self._ids, self._session = b"", itertools.count(1), {}
        self.complaints = []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        self.call("Runtime.enable")

    def close(self):
        os.killpg(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        os.close(self._input)
        os.close(self._output)

    def _receive(self):
        while b"\0" not in self._received:
            assert select.select([self._input], [], [], TIMEOUT)[0], "Chromium does not answer"
            chunk = os.read(self._input, 1 << 20)
            assert chunk, "Chromium has ended"
            self._received += chunk
        message, self._received = self._received.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **parameters):
        request = {"id": next(self._ids), "method": method, "params": parameters, **self._session}
        os.write(self._output, json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != request["id"]:
            if message.get("method") == "Runtime.exceptionThrown":
                self.complaints.append(message["params"])
        assert "result" in message, message
        return message["result"]

    def open(self, url, width=1280, height=800, scale=1):
        screen = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.call("Emulation.setDeviceMetricsOverride", mobile=width < 600, **screen)
        self.call("Page.navigate", url="about:blank")
        self.call("Page.navigate", url=url)

    def evaluate(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        """Of the matching elements that are shown."""
        return self.evaluate(f"""[...document.querySelectorAll({json.dumps(selector)})]
            .filter((node) => node.checkVisibility()).map((node) => node.textContent)""")

    def click(self, selector, across=0.5):
        box = self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"
        )
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        for step in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=step, button="left", clickCount=1, **place)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

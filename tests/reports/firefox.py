"""Drives an installed Firefox through Marionette, its own remote protocol. Playwright needs a build of its own."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
# Any free port, and no way to reach the network.
_PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.ask("NewSession", timeouts={"implicit": 30_000})

    def ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error["message"]
        return result.get("value") if isinstance(result, dict) else result

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))

    def visit(self, path, address=""):
        for url in ("about:blank", path.absolute().as_uri() + address):
            self.ask("Navigate", url=url)

    def find(self, selector):
        """Waits for it."""
        (element,) = self.ask("FindElement", using="css selector", value=selector).values()
        return element

    def text(self, selector):
        return self.ask("GetElementText", id=self.find(selector))

    def click(self, selector):
        self.ask("ElementClick", id=self.find(selector))

    def type(self, selector, keys):
        self.ask("ElementSendKeys", id=self.find(selector), text=keys)

    def each(self, selector, function):
        """What a function in JavaScript gives for each of these elements."""
        script = f"return Promise.all([...document.querySelectorAll(arguments[0])].map({function}))"
        return self.ask("ExecuteScript", script=script, args=[selector], sandbox=None)


@contextmanager
def launched(profile, preferences):
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in (_PREFERENCES | preferences).items())
    (profile / "user.js").write_text("".join(lines), encoding="utf-8")
    process = subprocess.Popen([PROGRAM, "--headless", "--marionette", "--no-remote", "--profile", profile])
    try:
        port = profile / "MarionetteActivePort"
        while not (port.exists() and port.read_bytes()):
            assert process.poll() is None, "Firefox did not start"
            time.sleep(0.1)
        with socket.create_connection(("127.0.0.1", int(port.read_bytes())), 120) as link, link.makefile("rwb") as both:
            yield Firefox(both)
    finally:
        process.terminate()
        process.wait()

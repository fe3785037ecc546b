"""Opens a page in headless Chromium and takes steps there, over the DevTools pipe.

    browser.py PAGE STEP...

A step is `drag X1 X2` or `point X` across the timeline (as shares of its width), `shot FILE`, or a
JavaScript expression, whose value is printed. A script error, a dialog, a console message or a
request for any other resource fails the run.
"""

import base64
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FORBIDDEN = {"Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded",
             "Page.javascriptDialogOpening"}


class Browser:
    def __init__(self, profile: str, page: Path) -> None:
        self.url = page.resolve().as_uri()
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "-",
             "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
             "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
             "--window-size=1300,1000", f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**os.environ, "HOME": profile})
        self.pending = b""
        self.session: dict[str, str] = {}
        self.loaded = False

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.pending:
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            if not more:
                sys.exit("Chromium has gone")
            self.pending += more
        text, self.pending = self.pending.split(b"\0", 1)
        message = json.loads(text)
        method = message.get("method")
        if "error" in message or method in FORBIDDEN or (
                method == "Network.requestWillBeSent"
                and message["params"]["request"]["url"] != self.url):
            sys.exit(f"unexpected: {message}")
        self.loaded |= method == "Page.loadEventFired"
        return message

    def send(self, method: str, **params: Any) -> None:
        assert self.process.stdin
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()

    def call(self, method: str, **params: Any) -> Any:
        self.send(method, **params)
        while "id" not in (message := self.receive()):
            pass
        return message["result"]

    def open(self) -> None:
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.loaded = False
        self.call("Page.navigate", url=self.url)
        while not self.loaded:
            self.receive()

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in reply:
            sys.exit(f"{expression}: {reply['result']}")
        return reply["result"].get("value")

    def mouse(self, kind: str, share: str, **more: Any) -> None:
        box = self.evaluate("document.getElementById('timeline').getBoundingClientRect().toJSON()")
        self.call("Input.dispatchMouseEvent", type=kind, x=box["x"] + float(share) * box["width"],
                  y=box["y"] + 5, **more)

    def take(self, step: str) -> None:
        match step.split(" "):
            case ["point", share]:
                self.mouse("mouseMoved", share)
            case ["drag", start, end]:
                for kind, share in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
                    self.mouse(kind, share, button="left", clickCount=1)
            case ["shot", path]:
                shot = self.call("Page.captureScreenshot", captureBeyondViewport=True)
                Path(path).write_bytes(base64.b64decode(shot["data"]))
            case _:
                if (value := self.evaluate(step)) is not None:
                    print(value)


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        browser = Browser(profile, Path(sys.argv[1]))
        try:
            browser.open()
            for step in sys.argv[2:]:
                browser.take(step)
        finally:
            browser.session = {}
            browser.send("Browser.close")
            browser.process.wait()


if __name__ == "__main__":
    main()

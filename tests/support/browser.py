"""Drives headless Chromium through its DevTools pipe, with real key and mouse events."""

import base64
import fcntl
import json
import os
import select
import signal
import subprocess
from contextlib import contextmanager

from support.paths import need

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --hide-scrollbars"
    " --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe"
)
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
PATIENCE_S = 120


class Browser:
    """One tab. `problems` are the errors since the page was opened, and `requests` what it tried to load."""

    def __init__(self, profile):
        command = [need(os.environ.get("MEMTRACE_BROWSER", "chromium")), *FLAGS.split(), f"--user-data-dir={profile}"]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        commands, self.commands = os.pipe()
        self.answers, answers = os.pipe()

        def place_pipes():
            copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 5) for fd in (commands, answers)]
            os.dup2(copies[0], 3)
            os.dup2(copies[1], 4)

        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        self.process = subprocess.Popen(
            [*command, "about:blank"], preexec_fn=place_pipes, close_fds=False, start_new_session=True, **quiet
        )
        os.close(commands)
        os.close(answers)
        self.unread, self.last_id, self.session, self.events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        # A page's intervals run when a test calls its `timers`, so that no reload comes between two of its steps.
        held = "timers = []; setInterval = (timer) => timers.push(timer)"
        self.call("Page.addScriptToEvaluateOnNewDocument", source=held)

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.commands)
        os.close(self.answers)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.answers], [], [], PATIENCE_S)[0], "the browser does not answer"
            more = os.read(self.answers, 1 << 20)
            assert more, "the browser has gone"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    @property
    def problems(self):
        self.value("0")
        return self.seen("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")

    @property
    def requests(self):
        urls = (event["request"]["url"] for event in self.seen("Network.requestWillBeSent"))
        return [url for url in urls if not url.startswith(("data:", "about:"))]

    def open(self, path, scheme="light", width=1120, scripts=True, media="screen"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", media=media, features=features)
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.events.clear()
        with self.loading():
            self.call("Page.navigate", url="about:blank")  # or the same address would keep what the reader chose
        with self.loading():
            self.call("Page.navigate", url=path.resolve().as_uri())
        return self

    @contextmanager
    def loading(self):
        """Waits, at the end of the block, until a page has been loaded since its start."""
        loads = len(self.seen("Page.loadEventFired"))
        yield
        while len(self.seen("Page.loadEventFired")) == loads:
            self.receive()

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The expression's value for each `node` that the selector finds."""
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => {expression})")

    def text(self, selector="body"):
        return "\n".join(self.each(selector, "node.innerText"))

    def place(self, selector, across):
        """Scrolls to the first match, and gives the point at that share of its width."""
        first = f"document.querySelector({json.dumps(selector)})"
        box = self.value(f"{first}.scrollIntoView({{block: 'center'}}), {first}.getBoundingClientRect().toJSON()")
        return {"x": box["x"] + box["width"] * across, "y": box["y"] + box["height"] / 2}

    def touch(self, selector, across=0.5, up=0):
        """Puts a finger on it, moves that so many pixels up, and lifts it."""
        place = self.place(selector, across)
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[place])
        for moved in range(0, up, 20):
            self.call("Input.dispatchTouchEvent", type="touchMove", touchPoints=[place | {"y": place["y"] - moved}])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def pasted(self):
        """What the clipboard holds."""
        self.value("document.body.appendChild(document.createElement('textarea')).focus()")
        self.call("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
        return self.value("document.activeElement.value")

    def click(self, selector, across=0.5):
        place = self.place(selector, across)
        for kind, buttons in (("mousePressed", 1), ("mouseReleased", 0)):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", buttons=buttons, clickCount=1, **place)

    def press(self, *keys):
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
            self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def type(self, text):
        self.call("Input.insertText", text=text)

    def screenshot(self, path, height=None):
        width, whole = self.value("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": 1}
        picture = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(picture["data"]))

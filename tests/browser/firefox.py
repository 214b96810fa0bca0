"""The system's Firefox, over WebDriver BiDi. Playwright drives only a build of its own."""

import base64
import json
import shutil
import subprocess
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import websocket

from tests.browser.hands import Hands
from tests.deploy.programs import running
from tests.support.system import wait_for

# With no names resolved, the browser talks to the test's own server and to nothing else.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}
KEYS = {
    **{"Enter": "\ue006", "Shift": "\ue008", "Control": "\ue009", "Escape": "\ue00c"},
    **{"Space": " ", "ArrowRight": "\ue014", "Delete": "\ue017"},
}
BUTTONS = {"left": 0, "right": 2}


@contextmanager
def running_firefox(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "This test needs `firefox-esr` or `firefox` on the PATH."
    lines = [f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items()]
    Path(profile, "user.js").write_text("\n".join(lines))
    options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", 0]
    with running(program, *options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        address = Path(profile, "WebDriverBiDiServer.json")
        port = json.loads(wait_for(lambda: address.exists() and address.read_text()))["ws_port"]
        url = f"ws://127.0.0.1:{port}/session"
        with closing(websocket.create_connection(url, 120, suppress_origin=True)) as socket:
            yield Firefox(socket)


class Firefox:
    """One tab, with as much of a Playwright page as `Hands` needs."""

    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, count(), []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.create", type="tab")["context"]
        self._in_tab("browsingContext.setViewport", viewport={"width": 1280, "height": 800})
        self.mouse = SimpleNamespace(
            move=lambda x, y, steps=1: self._point({"type": "pointerMove", "x": x, "y": y}),
            down=lambda: self._point({"type": "pointerDown", "button": 0}),
            up=lambda: self._point({"type": "pointerUp", "button": 0}),
            click=self._click,
        )
        self.keyboard = SimpleNamespace(
            down=lambda key: self._keys("keyDown", [key]),
            up=lambda key: self._keys("keyUp", [key]),
            press=self._press,
        )

    def goto(self, url):
        self._in_tab("browsingContext.navigate", url=url, wait="complete")

    def reload(self):
        self._in_tab("browsingContext.reload", wait="complete")

    def evaluate(self, expression):
        script = f"JSON.stringify(({expression}) ?? null)"
        target = {"context": self._tab}
        reply = self._call("script.evaluate", expression=script, target=target, awaitPromise=False)
        return json.loads(reply["result"]["value"])

    def screenshot(self, path):
        path.write_bytes(
            base64.b64decode(self._in_tab("browsingContext.captureScreenshot")["data"])
        )

    def area_of(self, selector):
        return self.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect()")

    def choose_files(self, selector, paths):
        [node] = self._in_tab(
            "browsingContext.locateNodes", locator={"type": "css", "value": selector}
        )["nodes"]
        element = {"sharedId": node["sharedId"]}
        self._in_tab("input.setFiles", element=element, files=list(map(str, paths)))

    def _click(self, x, y, button="left"):
        presses = [{"type": f"pointer{way}", "button": BUTTONS[button]} for way in ("Down", "Up")]
        self._point({"type": "pointerMove", "x": x, "y": y}, *presses)

    def _press(self, chord):
        self._keys("keyDown", chord.split("+"))
        self._keys("keyUp", chord.split("+")[::-1])

    def _point(self, *actions):
        source = {"type": "pointer", "id": "mouse", "actions": actions}
        self._in_tab("input.performActions", actions=[source])

    def _keys(self, way, keys):
        actions = [{"type": way, "value": KEYS.get(key, key)} for key in keys]
        source = {"type": "key", "id": "keys", "actions": actions}
        self._in_tab("input.performActions", actions=[source])

    def _in_tab(self, method, **params):
        return self._call(method, context=self._tab, **params)

    def _call(self, method, **params):
        id = next(self._ids)
        self._socket.send(json.dumps({"id": id, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv())).get("id") != id:
            if message["params"].get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


class FirefoxHands(Hands):
    def __init__(self, page, shape):
        self.page, self.shape = page, shape
        self.stage = SimpleNamespace(bounding_box=lambda: page.area_of("#stage"))
        self.editor = SimpleNamespace(
            get_attribute=lambda name: page.evaluate(f"editor.getAttribute({name!r})"),
            is_visible=lambda: page.evaluate("!editor.hidden"),
        )

    def wait_for_task(self):
        self.look()
        return self.editor.get_attribute("data-kind")

    def look(self):
        seen = "#editor[data-seen]:not([hidden], [inert])"
        wait_for(lambda: self.page.evaluate(f"Boolean(document.querySelector({seen!r}))"))

    def click_crop(self, id, button="left"):
        area = self.page.area_of(f'.crop[data-object="{id}"]')
        self.page.mouse.click(area["x"] + 50, area["y"] + 50, button=button)

import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from app.cli.local_server import local_server
from tests.app.console.visitor import PASSWORD
from tests.app.operator import Operator
from tests.photos import frame

SIZES = {"desktop": (1280, 800), "tablet": (768, 1024)}
INSECURE_HOST = "postern.test"  # the browser resolves it to this machine


class Tab:
    """A page that remembers every error, and every request that leaves the server."""

    def __init__(self, browser, url):
        self.url, self.faults = url, []
        self.page = page = browser.new_context(base_url=url, timezone_id="Europe/Berlin").new_page()
        page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", self._check_host)
        page.on("dialog", self._answer)

    def _check_host(self, request):
        if not request.url.removeprefix("blob:").startswith(f"{self.url}/"):
            self.faults.append(request.url)

    def _answer(self, dialog):
        if dialog.type != "confirm":
            self.faults.append(f"a script ran: {dialog.message}")
        dialog.accept()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def press_and_load(self, name):
        with self.page.expect_navigation():
            self.press(name)

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name, exact=True).first.click()

    def fill(self, **fields):
        for name, value in fields.items():
            self.page.locator(f"[name={name}]").first.fill(value)

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible(timeout=30_000)

    def choose_password(self, link, username=None):
        self.page.goto(link)
        self.inspect("welcome")
        self.fill(password=PASSWORD, **({"username": username} if username else {}))
        self.press_and_load("Continue")

    def inspect(self, name):
        """Set SCREENSHOTS to a folder to look at each page too."""
        for size, (width, height) in SIZES.items():
            self.page.set_viewport_size({"width": width, "height": height})
            if folder := os.environ.get("SCREENSHOTS"):
                file = Path(folder, re.sub(r"\W+", "-", f"{name} {size}") + ".png")
                self.page.screenshot(path=file, full_page=True, caret="initial")
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width, name
        found = Axe().run(self.page, options={"preload": False}).response["violations"]
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        assert [(one["id"], one["nodes"][0]["html"]) for one in serious] == [], name
        assert self.page.locator("img[src=x]").count() == 0, name
        assert self.faults == [], name


@pytest.fixture
def building(tmp_path):
    """A real server, and Chromium with a camera that shows the employee moving a little."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium")
    # Chromium plays 30 frames a second, so this lasts long enough not to repeat a frame soon.
    (film := tmp_path / "camera.mjpeg").write_bytes(b"".join(frame(number=n) for n in range(200)))
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={film}",
        f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1",
        "--no-proxy-server",
    ]
    with ExitStack() as stack:
        server = stack.enter_context(local_server(tmp_path / "data"))
        http = stack.enter_context(httpx.Client(base_url=server.url, trust_env=False, timeout=60))
        playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        stack.callback(browser.close)
        admin = Tab(browser, server.url)
        yield SimpleNamespace(
            server=server,
            api=Operator(http, server.admin_key),
            admin=admin,
            tab=lambda url=server.url: Tab(browser, url),
            insecure_url=server.url.replace("127.0.0.1", INSECURE_HOST),
        )

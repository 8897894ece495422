import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from app.cli.local_server import local_server
from tests.app.console.visitor import PASSWORD
from tests.app.operator import Operator
from tests.photos import frame

SIZES = {"desktop": (1280, 800), "tablet": (768, 1024), "phone": (360, 740)}
INSECURE_HOST = "postern.test"  # the browser resolves it to this machine
_CUT_OFF = """all => all.filter((one) => one.scrollWidth > one.clientWidth + 1)
    .map((one) => one.outerHTML.slice(0, 200))"""


class Tab:
    """A page that remembers every error, and every request that leaves the server."""

    def __init__(self, browser, url):
        self.url, self.faults, self.questions = url, [], []
        self.page = page = browser.new_context(base_url=url, timezone_id="Europe/Berlin").new_page()
        page.on("console", self._check_line)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", self._check_host)
        page.on("dialog", self._answer)

    def _check_line(self, line):
        if line.type == "error":
            self.faults.append(f"{line.text} at {line.location['url']}")

    def _check_host(self, request):
        if not request.url.removeprefix("blob:").startswith(f"{self.url}/"):
            self.faults.append(request.url)

    def _answer(self, dialog):
        self.questions.append(dialog.type)
        if dialog.type not in ("confirm", "beforeunload"):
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

    def choose_photos(self, **photos):
        files = [
            {"name": f"{name}.jpg", "mimeType": "image/jpeg", "buffer": data}
            for name, data in photos.items()
        ]
        self.page.locator("#chosen").set_input_files(files)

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
            if size == "phone":
                assert self.page.locator("nav, .scroll, .card").evaluate_all(_CUT_OFF) == [], name
        found = Axe().run(self.page, options={"preload": False}).response["violations"]
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        assert [(one["id"], one["nodes"][0]["html"]) for one in serious] == [], name
        assert self.page.locator("img[src=x]").count() == 0, name
        assert self.faults == [], name


class Building:
    def __init__(self, server, api, browser):
        self.server, self.api, self._browser = server, api, browser
        self.admin, self.insecure_url = self.tab(), server.url.replace("127.0.0.1", INSECURE_HOST)

    def tab(self, url=None):
        return Tab(self._browser, url or self.server.url)

    def first_run(self):
        self.admin.page.goto(self.server.first_account_link)
        self.admin.fill(username="admin", password=PASSWORD)
        self.admin.press_and_load("Continue")
        return self.admin

    def unpaired_kiosk(self, door="front"):
        """A tab in which the code is typed, and "Pair" is yet to be pressed."""
        self.admin.page.goto(f"/console/doors/{door}")
        self.admin.press("Pair a kiosk")
        (kiosk := self.tab()).page.goto("/kiosk")
        kiosk.fill(code=self.admin.page.locator("#pairing-code").inner_text())
        return kiosk


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    # Chromium plays 30 frames a second, so this lasts long enough not to repeat a frame soon.
    file = tmp_path_factory.mktemp("film") / "camera.mjpeg"
    file.write_bytes(b"".join(frame(number=n) for n in range(200)))
    return file


@pytest.fixture
def open_building(tmp_path, film):
    """Start a real server, and Chromium with a camera that shows the employee moving a little."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium")
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={film}",
        f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1",
        "--no-proxy-server",
    ]
    with ExitStack() as stack:

        def open_building(**settings):
            server = stack.enter_context(local_server(tmp_path / "data", **settings))
            http = stack.enter_context(
                httpx.Client(base_url=server.url, trust_env=False, timeout=60)
            )
            playwright = stack.enter_context(sync_playwright())
            browser = playwright.chromium.launch(executable_path=chromium, args=flags)
            stack.callback(browser.close)
            return Building(server, Operator(http, server.admin_key), browser)

        yield open_building


@pytest.fixture
def building(open_building):
    return open_building()

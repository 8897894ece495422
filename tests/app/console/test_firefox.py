"""The main flows in Firefox, over HTTPS, with the certificate that docs/console.md makes."""

import base64
import re
import shutil
import ssl
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver.common.by import By

from app.cli.local_server import free_port
from tests.app.console.test_kiosk import DEVICES
from tests.app.console.visitor import PASSWORD
from tests.app.operator import ADMIN_KEY, Operator, eventually
from tests.photos import ROOT, frame, photo

pytestmark = pytest.mark.peers
HOST = "postern.example.com"  # the name in the docs; Firefox is told that it is this machine
# Runs with the browser's privileges, as its "Import certificate" dialog does.
_TRUST = """Cc["@mozilla.org/security/x509certdb;1"].getService(Ci.nsIX509CertDB)
    .addCertFromBase64(arguments[0], "C,,");"""


class Firefox:
    def __init__(self, driver, url):
        self.driver, self.url = driver, url

    def wait(self, condition):
        def attempt():
            with suppress(
                exceptions.NoSuchElementException, exceptions.StaleElementReferenceException
            ):
                return condition()

        return eventually(attempt, 60)

    def find(self, selector):
        return self.wait(lambda: self.driver.find_element(By.CSS_SELECTOR, selector))

    def open(self, path, **fields):
        self.driver.get(self.url + path)
        self.fill(**fields)

    def fill(self, **fields):
        for name, text in fields.items():
            (field := self.find(f"[name={name}]")).clear()
            field.send_keys(text)

    def button(self, name):
        return self.wait(lambda: self.driver.find_element(By.XPATH, f"//button[.='{name}']"))

    def press(self, name):
        self.button(name).click()

    def double_click(self, name):
        self.driver.execute_script(
            "arguments[0].scrollIntoView({block: 'center'})", self.button(name)
        )
        webdriver.ActionChains(self.driver).double_click(self.button(name)).perform()

    def sees(self, text):
        self.wait(lambda: text in self.find("body").text)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The server's port, its first link, and its API."""
    docs = (ROOT / "docs" / "console.md").read_text()
    recipe, serve = re.search(r"(openssl .*)\npostern (serve .*?)\n", docs, re.DOTALL).groups()
    subprocess.run(["sh", "-ec", recipe], cwd=tmp_path, check=True, capture_output=True)
    monkeypatch.setenv("POSTERN_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("POSTERN_ADMIN_KEY", ADMIN_KEY)
    port, trust = free_port(), ssl.create_default_context(cafile=tmp_path / "ca.pem")
    trust.check_hostname = False  # Firefox checks the name; this client goes by address
    options = [*serve.replace("0.0.0.0", "127.0.0.1").split(), "--port", str(port)]
    with (
        subprocess.Popen(
            [sys.executable, "-m", "app.cli", *options],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            text=True,
        ) as server,
        httpx.Client(
            base_url=f"https://127.0.0.1:{port}", verify=trust, trust_env=False, timeout=60
        ) as http,
    ):

        def is_ready():
            with suppress(httpx.ConnectError):
                return http.get("/readyz").is_success

        try:
            link = httpx.URL(server.stdout.readline().split()[-1]).path
            eventually(is_ready, 120)
            yield port, link, Operator(http, ADMIN_KEY)
        finally:
            server.terminate()


@pytest.fixture
def driver():
    if not (shutil.which("firefox") and (geckodriver := shutil.which("geckodriver"))):
        pytest.skip("needs firefox and geckodriver")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.accept_insecure_certs = False
    for name, value in {
        "media.navigator.streams.fake": True,
        "media.navigator.permission.disabled": True,
        "network.dns.localDomains": HOST,
        "network.proxy.type": 0,
    }.items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(geckodriver, service_args=["--allow-system-access"])
    with webdriver.Firefox(options, service) as driver:
        yield driver


def test_from_first_run_to_a_kiosks_grant(driver, site, tmp_path):
    (port, link, api) = site
    browser = Firefox(driver, f"https://{HOST}:{port}")
    with driver.context(driver.CONTEXT_CHROME):
        authority = ssl.PEM_cert_to_DER_cert((tmp_path / "ca.pem").read_text())
        driver.execute_script(_TRUST, base64.b64encode(authority).decode())
    browser.open(link, username="admin", password=PASSWORD)
    browser.press("Continue")
    browser.sees("Three steps")
    assert driver.get_cookie("postern_sign_in")["secure"]

    browser.open("/console/enrol", name="José", id="e17")
    browser.press("Start camera")
    browser.sees("Look at the camera")  # Firefox's fake camera shows a colour
    (file := tmp_path / "jose.jpg").write_bytes(photo("employee-1"))
    driver.execute_script("document.getElementById('chosen').hidden = false")
    browser.find("#chosen").send_keys(str(file))
    browser.sees("✓ Good")
    browser.find("[name=consent]").click()
    browser.double_click("Enrol")
    browser.sees("1 of 10 photos")
    browser.fill(name="José Núñez", badge="0042")
    browser.press("Save badge")
    browser.sees("Report badge lost")
    browser.press("Save name")
    browser.sees("José Núñez")

    (roster := tmp_path / "staff.csv").write_text("Emp No,Name,Badge,PIN\nn1,No Face,77,024680\n")
    browser.open("/console/import")
    browser.find("[name=roster]").send_keys(str(roster))
    browser.double_click("Check without changing anything")
    browser.sees("1 would be enrolled")
    browser.press("Import")
    browser.sees("The import is done")
    browser.open("/console/people", search="nunez")
    browser.wait(lambda: "No Face" not in browser.find("#found").text)
    browser.sees("José Núñez")

    browser.open("/console/new-door", name="Front")
    browser.double_click("Add door")
    browser.sees("shown only once")
    api.ok("PATCH", "doors/front", liveness="off")  # its camera will show a still
    browser.open("/console/events")
    browser.sees("Live")
    api.ok("POST", "doors/front/unlock")
    browser.sees("Unlock sent")
    browser.open("/console/doors/front")
    browser.double_click("Pair a kiosk")
    browser.sees(f"https://{HOST}:{port}/kiosk/pair")
    browser.open("/kiosk/pair", code=browser.find("#pairing-code").text)
    browser.press("Pair")
    browser.sees("Look at the camera")
    browser.wait(lambda: browser.find("video").get_property("videoWidth"))
    driver.execute_script(DEVICES.read_text())
    driver.execute_script("typeKeys(arguments[0], 10)", "77\n")
    browser.sees("Enter your PIN")
    webdriver.ActionChains(driver).send_keys("*024680", webdriver.Keys.ENTER).perform()
    browser.sees("No Face")
    driver.execute_script("showToCamera(arguments[0])", base64.b64encode(frame()).decode())
    driver.execute_script("document.querySelector('video').srcObject.getTracks()[0].stop()")
    browser.sees("José Núñez")
    granted = [one["reason"] for one in api.items("events", decision="grant")]
    assert granted == ["matched", "badge_and_pin", "remote_unlock"]
    assert [one["dry_run"] for one in api.items("imports")] == [False, True]
    assert len(api.items("events", kind="change", reason="kiosk_code_issued")) == 1

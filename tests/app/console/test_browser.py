import io
import subprocess
import zipfile
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.app.console.visitor import PASSWORD
from tests.app.operator import bearer
from tests.blinks import blink
from tests.photos import FACELESS, frame, photo

NAMES = ["<img src=x onerror=alert(1)>", "=1+1", "민수"]
LISTS = ["", "people", "groups", "doors", "schedules", "events", "account"]
LISTS += [f"settings/{name}" for name in ("accounts", "keys", "receivers", "retention")]
ADMINS_ONLY = ["enrol", "import", "new-door", "new-schedule"]


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """The employee blinks, as a new door requires. Each frame lasts a fifth of a second."""
    file = tmp_path_factory.mktemp("film") / "camera.mjpeg"
    file.write_bytes(b"".join(one * 6 for number in range(8) for one in blink(number=number)))
    return file


def _file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


@pytest.mark.slow
def test_from_first_run_to_a_grant_and_after_erasure_a_refusal(building, tmp_path):
    building.admin.page.goto("/")
    building.admin.sees("There is no account yet")
    building.admin.inspect("sign-in")
    (admin := building.admin).choose_password(building.server.first_account_link, "admin")

    admin.follow("Enrol a person")
    admin.press("Start camera")
    admin.sees("Good: take the photo")
    admin.press("Take photo")
    admin.sees("Turn your head a little")
    dropped = [_file("a.jpg", photo("employee-1")), _file("wall.jpg", FACELESS["wall"]())]
    admin.page.locator("#chosen").set_input_files(dropped)
    admin.sees("no face was found")
    expect(admin.page.locator(".accepted")).to_have_count(2)
    admin.fill(name="Employee 17", id="e17")
    admin.press("Enrol")
    admin.sees("the person must agree")
    admin.inspect("enrol, with photos")
    admin.page.get_by_label("They agree").check()
    admin.press_and_load("Enrol")
    expect(admin.page.locator(".photos img")).to_have_count(2)

    admin.follow("Overview")
    admin.follow("Add a door")
    admin.fill(name="Front")
    admin.press("Add door")
    admin.sees("shown only once")
    admin.inspect("new door's key")
    (tmp_path / "frame.jpg").write_bytes(frame("visitor"))
    curl = admin.page.locator("code").last.inner_text() + " --noproxy '*'"
    assert b'"deny"' in subprocess.check_output(curl, shell=True, cwd=tmp_path)
    door_key = admin.page.locator("code").first.inner_text()

    kiosk = building.unpaired_kiosk()
    kiosk.inspect("pair")
    admin.inspect("door, pairing")
    admin.follow("Events")
    admin.sees("Live")
    kiosk.press_and_load("Pair")
    kiosk.sees("Welcome")
    orders = building.api.http.post("/v1/doors/front/heartbeat", headers=bearer(door_key))
    assert orders.json()["unlock"]["employee"]["id"] == "e17"
    granted = admin.page.locator("#feed tr", has_text="Granted").last
    expect(granted).to_contain_text("Employee 17")
    kiosk.inspect("kiosk, welcome")

    granted.get_by_role("link").first.click()
    expect(admin.page.locator(".plot circle")).to_have_count(8)
    admin.follow("Employee 17")
    admin.press_and_load("Erase person")
    admin.sees("Nobody is enrolled yet")
    kiosk.page.reload()  # a new visit
    kiosk.sees("Denied")
    kiosk.inspect("kiosk, denied")
    assert kiosk.page.goto("/console/people").url.endswith("/console/sign-in")


@pytest.mark.peers
def test_every_page_when_empty(building):
    admin = building.first_run()
    for path in LISTS + ADMINS_ONLY:
        assert admin.page.goto(f"/console/{path}").ok
        admin.inspect(f"empty {path}")


@pytest.mark.peers
def test_every_page_when_full_of_names_that_look_like_code(building):
    api, (tag, formula, korean), id = building.api, NAMES, quote(NAMES[0], safe="")
    for name in NAMES:
        api.ok("POST", "groups", id=name, name=name)
        periods = [{"days": ["mon", "sun"], "start": "22:30", "end": "06:00"}]
        api.ok("POST", "schedules", id=name, name=name, periods=periods, holidays=["2031-01-01"])
        rules = [{"group": name, "schedule": name}, {"group": tag}]
        api.add_door(name, name=name, rules=rules)
    api.enrol(tag, name=tag, badge=tag, groups=NAMES, valid_until="2031-01-01")
    api.enrol(korean, [photo("visitor")], name=korean, badge="1")
    api.enrol(formula, [frame("visitor")], name=formula, confirm_lookalike="true")
    api.ok("POST", "receivers", url=f"{building.server.url}/absent", door_id=tag)
    api.ok("PATCH", "settings", consent_version=tag, frame_days=1)
    frames = [frame(), frame("visitor"), FACELESS["wall"]()]
    events = [api.knock(one, door=tag).json()["event_id"] for one in frames]
    events += [api.items("events", kind="change", reason="door_created")[-1]["id"]]
    api.ok("POST", "lockdown")

    admin = building.first_run()
    admin.page.goto("/console/settings/accounts")
    admin.fill(username=tag)
    admin.page.get_by_label("Role").select_option("auditor")
    admin.press("Make their link")
    auditor = building.tab()
    auditor.choose_password(admin.page.locator("code").inner_text())
    admin.inspect("invitation")
    shared = [*LISTS, f"people/{id}", f"doors/{id}", "events?kind=all"]
    shared += [f"events/{event}" for event in events]
    own = [f"people/{id}/more-photos", f"people/{id}/new-face", f"schedules/{id}"]
    for path in shared + own + ADMINS_ONLY:
        assert admin.page.goto(f"/console/{path}").ok
        admin.inspect(f"full {path.replace(id, 'one')[:24]}")
    for path in ("people", "doors", "schedules"):
        admin.page.goto(f"/console/{path}")
        assert all(name in admin.page.locator("main").inner_text() for name in NAMES)
    for path in shared:
        assert auditor.page.goto(f"/console/{path}").ok
        changing = auditor.page.locator("main :is(button:is([hx-post], [hx-delete]), .primary)")
        assert changing.count() == (path == "account"), path
    auditor.page.goto(f"/console/people/{id}")
    auditor.inspect("auditor's person")

    admin.page.goto("/console/people")
    admin.fill(search=korean)
    expect(admin.page.locator("#found tbody tr")).to_have_count(1)
    assert admin.faults == []


@pytest.mark.slow
def test_a_schedule_is_painted_and_a_roster_checked_before_it_is_imported(building):
    admin, api = building.first_run(), building.api
    admin.page.goto("/console/new-schedule")
    admin.fill(name="Office hours", mon="8:30-12")
    cells = admin.page.locator(".hours").first.locator("span")
    cells.nth(13).drag_to(cells.nth(16))
    admin.press_and_load("Save schedule")
    periods = api.ok("GET", "schedules/office-hours")["periods"]
    monday = [(one["start"], one["end"]) for one in periods if "mon" in one["days"]]
    assert monday == [("08:30", "12:00"), ("13:00", "17:00")]

    with zipfile.ZipFile(photos := io.BytesIO(), "w") as archive:
        archive.writestr("e17.jpg", photo("employee-1"))
    admin.page.goto("/console/import")
    roster = f"ID;Name;Badge\ne17;민수;0042\n{NAMES[0]};=1+1;7\n".encode()
    admin.page.locator("[name=roster]").set_input_files(_file("roster.csv", roster))
    admin.page.locator("[name=photos]").set_input_files(_file("photos.zip", photos.getvalue()))
    admin.page.get_by_label("Everyone has agreed").check()
    admin.press("Check without changing anything")
    admin.sees("1 would be enrolled")
    admin.inspect("import, dry run")
    assert api.items("employees") == []
    admin.press("Import")
    admin.sees("The import is done")
    assert [(one["name"], one["badge"]) for one in api.items("employees")] == [("민수", "0042")]

    admin.page.goto("/console/people/e17")
    admin.fill(pin="1234")
    admin.press_and_load("Set PIN")
    for button in ("Suspend", "Remove PIN", "Report badge lost", "Withdraw consent"):
        admin.press_and_load(button)
    admin.inspect("person, suspended")
    person = api.ok("GET", "employees/e17")
    facts = [person[name] for name in ("suspended", "has_pin", "lost_badges", "photos")]
    assert facts == [True, False, ["0042"], []]


def test_an_insecure_page_says_why_it_has_no_camera(building):
    building.first_run()
    tab = building.tab(building.insecure_url)
    tab.page.goto("/")
    tab.fill(username="admin", password=PASSWORD)
    tab.press_and_load("Sign in")
    tab.page.goto("/console/enrol")
    tab.sees("only to HTTPS pages")
    tab.inspect("insecure")


def test_another_site_cannot_post_with_an_admins_cookie(building):
    admin = building.first_run()
    page, target = admin.page, f"{building.server.url}/console/lockdown"
    # Another port is the same site, so the browser does send the cookie.
    forged = f"<form method=post action={target}><button>Go</button></form>"
    page.route(
        "http://127.0.0.1:8099/", lambda route: route.fulfill(content_type="text/html", body=forged)
    )
    page.goto("http://127.0.0.1:8099/")
    with page.expect_response(target) as reply:
        admin.press("Go")
    assert "postern_sign_in" in reply.value.request.all_headers()["cookie"]
    assert reply.value.status == 403
    assert not building.api.ok("GET", "lockdown")["site"]

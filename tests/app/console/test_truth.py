"""What the console says is so, in a browser whose zone is not the site's."""

import csv
import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from app.cli.local_server import free_port
from tests.photos import frame

PIN = "024680"
OFFICE = [{"days": ["mon"], "start": "08:00", "end": "18:00"}]


def _choose(admin, label, option):
    admin.page.get_by_label(label).last.select_option(label=option)


def _done_means_done(admin, api):
    admin.page.goto("/console/doors/front")
    admin.page.locator("[name=schedule]").last.select_option("office")
    admin.press("Save rules")
    admin.sees("choose the group that these hours are for")
    _choose(admin, "Add a group", "Everyone")
    admin.press("Save rules")
    admin.sees("Everyone (Office hours) keeps nobody out")
    assert len(api.ok("GET", "doors/front")["rules"]) == 1
    admin.page.reload()
    cookies = admin.page.context.cookies()
    admin.page.context.clear_cookies()
    admin.press("Lock down")
    admin.sees("Nothing was done")
    assert "401" in admin.faults.pop() and not api.ok("GET", "doors/front")["lockdown"]
    admin.page.context.add_cookies(cookies)


def _answers_do_not_go_stale(admin, api):
    admin.page.goto("/console/doors/front")
    admin.fill(employee_id="no face")
    admin.press("Check")
    admin.sees("Yes.")
    admin.press("Lock down")
    admin.sees("End this door’s lockdown")
    expect(admin.page.get_by_text("Yes.")).to_have_count(0)
    api.ok("DELETE", "doors/front/lockdown")
    api.ok("POST", "receivers", url=f"http://127.0.0.1:{free_port()}/")
    admin.page.goto("/console/settings/receivers")
    expect(admin.page.get_by_text("Failing")).to_have_count(0)
    admin.press("Send a test")
    admin.sees("Failing")


def _nothing_means_nothing(admin, api):
    api.present("old", badge="77", pin=PIN)
    api.ok("DELETE", "doors/old")
    api.add_door("old", name="New")
    admin.page.goto("/console/events?employee_id=n2")
    admin.sees("nobody has the name or id 'n2'")
    admin.fill(employee_id="face")
    doors = admin.page.locator("[name=door_id]")
    doors.select_option(doors.locator("option", has_text="Old (deleted").get_attribute("value"))
    admin.press_and_load("Filter")
    expect(admin.page.locator("#feed tr")).to_have_count(1)
    admin.sees("Live")
    followed = api.items("events", kind="change", reason="events_followed")[0]
    assert (followed["actor_name"], followed["employee"]["id"]) == ("admin", "n1")
    admin.page.locator("#feed a").first.click()
    admin.page.locator(".back").click()
    expect(admin.page.locator("[name=employee_id]")).to_have_value("face")
    expect(admin.page.locator("#feed tr")).to_contain_text(["Old (deleted)"])


def _facts_are_right_and_in_words(admin, api):
    for suspended in (True, False):
        api.ok("PATCH", "employees/n1", suspended=suspended)
    api.ok("PATCH", "doors/front", false_accept_rate=1e-5, mode="badge_and_face")
    api.add_door("twin", name="Front")
    api.knock(frame("visitor"), badge="0042")
    api.ok("POST", "doors/front/unlock")
    api.ok("PATCH", "employees/e17", badge=None)
    api.ok("POST", "lockdown")
    admin.page.goto("/console/events?kind=change")
    admin.sees("Suspension lifted.")
    admin.page.goto("/console/events?kind=change&door_id=front")
    for text in ("whole site’s lockdown began", "1 in 100,000 (was 1 in 1,000)"):
        admin.sees(text)
    expect(admin.page.locator("#feed")).to_contain_text("Front (front)")
    admin.inspect("changes")
    admin.page.goto("/console/doors/front/people")
    expect(admin.page.locator("tr", has_text="Employee")).to_contain_text("No way in")
    admin.page.goto("/console/doors/front")
    admin.sees("Site in lockdown")
    admin.press_and_load("End the site’s lockdown")
    *_, borrowed, unlock = csv.DictReader(io.StringIO(api.http.get("/v1/events/export").text))
    owner = [borrowed[name] for name in ("identified", "employee_id", "badge_owner")]
    assert owner == ["False", "", "Employee (e17)"] and unlock["decision"] == "unlock_sent"


def _times_are_the_sites(admin, api, zone):
    before = datetime.now(UTC).astimezone(zone)
    api.present(badge="77", pin=PIN)
    admin.page.goto("/console/")
    days = {f"{one.day} {one:%b}" for one in (before, datetime.now(zone))}
    assert admin.page.locator(".entries text").last.text_content() in days
    admin.page.goto("/console/schedules/office")
    admin.fill(holidays="2031-12-24T10:00")
    admin.press("Save schedule")
    admin.sees("Holidays: '2031-12-24T10:00' is not a day")
    admin.fill(holidays="2031-12-24 - 2031-12-26\n30.12.2031–31.12.2031")
    admin.press_and_load("Save schedule")
    days = [day[-2:] for day in api.ok("GET", "schedules/office")["holidays"]]
    assert days == ["24", "25", "26", "30", "31"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "zone", ["Pacific/Pago_Pago", pytest.param("Pacific/Kiritimati", marks=pytest.mark.peers)]
)
def test_the_console_says_what_is_so(building, zone):
    api = building.api
    assert api.enrol().is_success and api.enrol_without_face().is_success
    api.add_door(name="Front", time_zone=zone)
    api.add_door("old", name="Old")
    api.ok("POST", "schedules", id="office", name="Office hours", periods=OFFICE)
    admin = building.first_run()
    _done_means_done(admin, api)
    _answers_do_not_go_stale(admin, api)
    _nothing_means_nothing(admin, api)
    _facts_are_right_and_in_words(admin, api)
    _times_are_the_sites(admin, api, ZoneInfo(zone))
    assert admin.faults == []


@pytest.mark.peers
def test_buildings_reports_and_the_camera_check(building):
    api, admin = building.api, building.first_run()
    assert api.enrol().is_success and api.enrol_without_face().is_success
    api.ok("POST", "keys", name="Works council", role="auditor")
    admin.page.goto("/console/buildings")
    for name in ("North", "South"):
        admin.page.locator("[name=name]").last.fill(name)
        admin.press_and_load("Add building")
    api.add_door(name="Front", building="north", liveness="off")
    api.add_door("back", name="Back", building="south")
    for number in range(6):
        api.knock(frame(number=number))
    api.knock(frame("visitor"), badge="0042")
    api.present(badge="77", pin=PIN)
    api.as_door("front", "heartbeat", json={"camera": "dead", "contact": "forced"})
    api.as_door("front", "heartbeat", json={"camera": "dead", "contact": "closed"})
    admin.page.get_by_role("checkbox", name="North").check()
    admin.press_and_load("Save limit")
    assert api.items("keys")[1]["buildings"] == ["north"]
    admin.press_and_load("Lock down this building")
    admin.inspect("buildings")
    admin.press_and_load("End the building’s lockdown")
    for path in ("", "doors", "doors/front/report", "refusals", "events?building=north"):
        assert admin.page.goto(f"/console/{path}").ok
        admin.inspect(f"two buildings {path}")
    admin.page.goto("/console/doors/front")
    admin.press_and_load("Acknowledge")
    admin.press_and_load("Hold open now")
    admin.inspect("door, held open")
    admin.page.goto("/console/buildings/north/evacuation")
    admin.press_and_load("Evacuate: open the doors")
    admin.sees("2 entered today")
    admin.inspect("evacuation")

    admin.page.goto("/console/doors/front/camera-check")
    admin.sees("No frames from the controller yet")
    assert api.as_door("front", "heartbeat").json()["check_camera"]
    api.as_door("front", "camera-check?frame_rate=1", content=frame())
    admin.sees("too few frames")
    admin.inspect("camera check")
    admin.press("Use this device’s camera")
    admin.sees("The picture is good")

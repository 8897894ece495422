"""Reception's pages in a browser, for a site that is west or east of UTC and of the browser."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.app.scim.directory import Directory
from tests.photos import photo


def _desk(building):
    admin = building.first_run()
    admin.page.goto("/console/settings/accounts")
    admin.fill(username="desk")
    admin.press("Make their link")
    (desk := building.tab()).choose_password(admin.page.locator(".copyable code").inner_text())
    return admin, desk


@pytest.mark.peers
@pytest.mark.parametrize("zone", ["Pacific/Pago_Pago", "Pacific/Kiritimati"])
def test_reception_finishes_a_visit_and_every_page_tells_the_truth(open_building, zone):
    building = open_building(scim=True)
    api, now = building.api, datetime.now(ZoneInfo(zone))
    for id in ("a-office", "lobby"):
        api.ok("POST", "groups", id=id, name=id.title(), for_visitors=True)
    api.add_door(time_zone=zone, rules=[{"group": "lobby"}])
    api.add_person("h1", "Hélène Host", badge="1", pin="1234")
    admin, desk = _desk(building)

    desk.page.goto("/console/new-visitor")
    desk.page.locator("[name=host]").press_sequentially("hele")
    expect(desk.page.locator("#hosts option")).to_have_attribute("value", "h1")
    start, end = (f"{now + timedelta(days):%Y-%m-%d}T09:00" for days in (7, 8))
    desk.fill(name="Guest", host="helene host", valid_from=end, valid_until=start)
    desk.page.locator("[name=group]").select_option("lobby")
    desk.press("Register")
    desk.sees("Visit ends: this is before its start")
    desk.inspect("new visitor")
    desk.fill(valid_from=start, valid_until=end)
    desk.press_and_load("Register")
    desk.sees("A visitor of Hélène Host")
    expect(desk.page.locator("[name=valid_until]")).to_have_value(end)
    for name, value, button in (("badge", "500", "Save badge"), ("pin", "2468", "Set PIN")):
        desk.fill(**{name: value})
        desk.press_and_load(button)
    assert api.present(badge="500", pin="2468").json()["reason"] == "not_yet_valid"
    desk.follow("Enrol their face")
    desk.choose_photos(guest=photo("visitor"))
    desk.sees("✓ Good")
    desk.page.locator("[name=consent]").check()
    desk.press_and_load("Save photos")
    desk.sees("attested by desk")
    desk.inspect("visitor at reception")
    desk.press_and_load("End visit")
    today = {f"{moment:%Y-%m-%d}" for moment in (now, datetime.now(ZoneInfo(zone)))}
    assert desk.page.locator("[name=valid_until]").input_value()[:10] in today
    desk.follow("Register again")
    expect(desk.page.locator("[name=group]")).to_have_value("lobby")

    desk.page.goto("/console/people")
    desk.page.locator("[name=only]").select_option("visitor")
    expect(desk.page.locator("#found tbody tr")).to_have_count(1)
    desk.follow("Guest")
    desk.page.go_back()
    expect(desk.page.locator("#found tbody tr")).to_have_count(1)
    desk.inspect("visitors")
    desk.page.goto("/console/approvals?employee_id=h1")
    desk.sees("Nothing of theirs waits")
    desk.inspect("approvals of one person")

    desk.page.goto("/console/enrol")
    desk.fill(name="New", id="n1")
    desk.page.locator("[name=id]").press("Enter")
    desk.press("Enrol")
    desk.sees("They would have no way in")
    assert api.http.get("/v1/employees/n1").status_code == 404

    admin.page.goto("/console/people/h1")
    admin.press_and_load("Suspend")
    admin.press_and_load("Lift suspension")
    admin.sees("Suspension lifted")
    # One of the two zones always has another date than UTC.
    admin.fill(valid_until=f"{now + timedelta(minutes=5):%Y-%m-%d}", face_exempt_until=end[:10])
    admin.press_and_load("Save access")
    assert api.ok("GET", "employees/h1")["face_exempt_until"] == end[:10]
    admin.fill(valid_until=f"{now - timedelta(days=1):%Y-%m-%d}")
    admin.press("Save access")
    admin.sees("has passed")
    admin.inspect("person with an exemption")

    Directory(api).add_user("h1", displayName="Another Person", externalId="x1")
    admin.page.goto("/console/people/x1")
    admin.inspect("directory namesake")
    admin.press_and_load("They are different people")
    expect(admin.page.get_by_text("Until an admin decides")).to_have_count(0)
    admin.page.goto("/console/settings/keys")
    admin.fill(name="Entra")
    admin.page.locator("[name=role]").select_option("scim")
    admin.press("Add key")
    admin.sees("Address for the directory")
    admin.inspect("directory key")

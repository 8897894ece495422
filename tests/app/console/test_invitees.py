"""From a roster with no photos to an open door, on a phone, and reception's pages."""

import time
from datetime import date, timedelta

import pytest

from tests.app.operator import eventually, outcome
from tests.photos import frame, photo

HOSTILE = "<img src=x onerror=alert(1)>"
ROSTER = f"id,name,badge,email\ne17,{HOSTILE},1,a@example.com\nn1,No Face,77,b@example.com\n"
PHONE = {"width": 360, "height": 740}


def slowly(route):
    time.sleep(1)
    route.continue_()


@pytest.mark.peers
def test_one_person_agrees_and_another_declines(open_building, mailbox):
    mailbox.start()
    building = open_building(**mailbox.settings)
    api, admin = building.api, building.first_run()
    api.add_door()
    admin.page.set_viewport_size(PHONE)
    admin.page.goto("/console/settings/notice")
    admin.fill(consent_notice=f"Our own notice.\n{HOSTILE}")
    admin.press_and_load("Save notice")
    admin.page.goto("/console/import")
    roster = {"name": "staff.csv", "mimeType": "text/csv", "buffer": ROSTER.encode()}
    admin.page.locator("[name=roster]").set_input_files(roster)
    admin.press("Import")
    eventually(lambda: len(api.items("employees")) == 2)
    admin.page.goto("/console/invitations")
    admin.press_and_load("Invite all who are missing")
    admin.inspect("invitations")

    phone = building.tab()
    phone.page.set_viewport_size(PHONE)
    phone.page.goto(mailbox.link("a@example.com"))
    phone.sees("Our own notice.")
    assert phone.page.locator("#start-camera").is_hidden()
    phone.page.get_by_label("I agree").check()
    phone.press("Start camera")
    phone.page.locator("#advice:not(:empty)").wait_for()
    phone.press("Take photo")
    phone.choose_photos(second=photo("employee-2"))
    phone.page.locator("#taken .accepted").nth(1).wait_for()
    phone.inspect("invitee")
    phone.page.route("**/enrol/thanks*", slowly)  # the link is spent while the camera still runs
    phone.press_and_load("Send my photos")
    phone.sees("Your photos have arrived")
    assert outcome(api.knock(frame(number=210)))[0] == "deny"
    admin.follow("Approvals")
    admin.inspect("approvals")
    admin.press_and_load("Approve")
    assert outcome(api.knock(frame(number=211))) == ("grant", "matched")
    assert api.ok("GET", "employees/e17")["consent_notice"] == f"Our own notice.\n{HOSTILE}"

    phone.page.goto(mailbox.link("b@example.com"))
    phone.page.get_by_label("I decline").check()
    phone.fill(pin="024680", pin_again="024680")
    phone.press_and_load("Continue without my face")
    phone.sees("No photo of you was stored")
    assert outcome(api.present(badge="77", pin="024680")) == ("grant", "badge_and_pin")
    assert phone.faults == admin.faults == []


@pytest.mark.peers
def test_reception_registers_a_visitor_once_and_an_auditor_sees_their_doors(building):
    api, admin = building.api, building.first_run()
    api.add_person("h1")
    api.ok("POST", "groups", id="guests", name=HOSTILE, for_visitors=True)
    api.add_door(name=HOSTILE, rules=[{"group": "guests"}])
    admin.page.goto("/console/new-visitor")
    admin.choose_photos(guest=photo("visitor"))
    admin.sees("✓ Good")
    admin.fill(name=HOSTILE, host="h1", valid_until=f"{date.today() + timedelta(2)}T17:00")
    admin.page.get_by_label("They agree").check()
    admin.inspect("new visitor")
    with admin.page.expect_navigation():
        register = admin.page.get_by_role("button", name="Register", exact=True)
        register.evaluate("button => { button.click(); button.click(); }")
    assert len(api.items("employees")) == 2
    assert outcome(api.knock(frame("visitor"))) == ("grant", "matched")
    admin.inspect("visitor")
    admin.follow("Their doors")
    admin.sees(HOSTILE)
    for path in ("doors/front/people", "refusals", "settings/notice"):
        assert admin.page.goto(f"/console/{path}").ok
        admin.inspect(path)
    admin.page.goto("/console/people/h1")
    admin.press("Show a link")
    admin.page.locator(".qr").wait_for()
    admin.inspect("link")

"""A double click, a save beside unsaved typing, and a form that someone else has overtaken."""

import pytest
from playwright.sync_api import expect

from tests.app.operator import bearer
from tests.photos import frame, photo

# The page, what is typed there, the button, and the event that one press must leave.
CREATING = [
    ("groups", {"name": "Lab"}, "Add group", "group_created"),
    ("new-schedule", {"name": "Days"}, "Save schedule", "schedule_created"),
    ("new-door", {"name": "Front"}, "Add door", "door_created"),
    ("doors/front", {}, "New controller key", "key_created"),
    ("doors/front", {}, "Pair a kiosk", "kiosk_code_issued"),
    ("settings/keys", {"name": "HR"}, "Add key", "key_created"),
    ("settings/accounts", {"username": "desk"}, "Make their link", "account_created"),
    ("settings/receivers", {"url": "{url}/absent"}, "Add receiver", "receiver_created"),
    ("enrol", {"name": "Ann", "id": "e17"}, "Enrol", "employee_enrolled"),
    ("people/e17/more-photos", {}, "Save photos", "photos_added"),
    ("people/e17/new-face", {}, "Save photos", "face_replaced"),
    ("people/e17", {}, "Suspend", "employee_changed"),
]
_PHOTOS = {"enrol": "employee-1", "more-photos": "employee-2", "new-face": "employee-3"}


def _slow_double_click(page, button):
    """The answer to the first click has come before the second."""
    button.hover()
    with page.expect_response(lambda reply: reply.request.method == "POST"):
        page.mouse.down()
        page.mouse.up()
    page.wait_for_timeout(200)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


@pytest.mark.peers
def test_a_double_click_on_any_form_that_creates_something_acts_once(building):
    admin, api, page, posts = building.first_run(), building.api, building.admin.page, []
    page.on("request", lambda one: one.method == "POST" and posts.append(one.url))

    def count(reason):
        return len(api.items("events", kind="change", reason=reason))

    for path, fields, name, reason in CREATING:
        page.goto(f"/console/{path}")
        for field, text in fields.items():
            page.locator(f"[name={field}]").last.fill(text.format(url=building.server.url))
        if who := _PHOTOS.get(path.rpartition("/")[2]):
            admin.choose_photos(**{who: photo(who)})
            admin.sees("✓ Good")
            for consent in page.get_by_label("They agree").all():
                consent.check()
        before, button = count(reason), page.get_by_role("button", name=name, exact=True)
        posts.clear()
        if name in ("Add key", "New controller key", "Suspend"):
            _slow_double_click(page, button)
        else:  # as Enter pressed twice does, these carry no count of clicks
            button.evaluate("button => { button.click(); button.click(); }")
        expect(page.locator("[data-final], .toast")).to_be_visible(timeout=30_000)
        assert (len(posts), count(reason)) == (1, before + 1), name
        if name == "Add key":
            key = page.locator("code").first.inner_text()
            assert api.http.get("/v1/employees", headers=bearer(key)).is_success
    assert api.ok("GET", "employees/e17")["suspended"] and admin.faults == []


@pytest.mark.peers
def test_saving_one_card_keeps_the_others_and_asks_before_it_undoes_or_destroys(building):
    api, page = building.api, building.admin.page
    api.enrol()
    api.add_door()
    api.ok("POST", "groups", id="lab", name="Lab")
    admin = building.first_run()

    def save(button):
        page.locator(".toast").evaluate_all("all => all.forEach((one) => one.remove())")
        admin.press(button)
        admin.sees("Done")
        expect(page.locator(".toast")).to_be_attached(timeout=30_000)

    page.goto("/console/people/e17")
    admin.fill(name="Renamed", badge="9", pin="4321", valid_until="2020-01-31")
    save("Save name")
    expect(page.locator("h1")).to_contain_text("Renamed")
    api.ok("PATCH", "employees/e17", badge="7", groups=["lab"])
    admin.press("Save access")
    admin.sees("their face will be erased within the hour")
    admin.press("Save badge")
    admin.sees("Badge is now: 7")
    admin.inspect("person, two questions")
    person = api.ok("GET", "employees/e17")
    assert (person["badge"], person["valid_until"], person["has_pin"]) == ("7", None, False)
    page.get_by_label("That date is right").check()
    page.get_by_label("Replace their change with mine").check()
    for button in ("Save access", "Save badge", "Set PIN"):
        save(button)
    person = api.ok("GET", "employees/e17")
    facts = [person[name] for name in ("badge", "valid_until", "has_pin", "groups")]
    assert facts == ["9", "2020-01-31", True, ["lab"]]

    page.goto("/console/doors/front")
    admin.press("New controller key")
    key = page.locator("[data-final] code").first.inner_text()
    page.get_by_label("Asks for").select_option("badge_and_face")
    page.get_by_label("Add a group").select_option("lab")
    admin.press("Save rules")
    admin.sees("keeps nobody out")
    admin.inspect("door, everyone stays")
    page.locator("[name=group]").first.select_option(label="Remove this rule")
    save("Save rules")
    admin.sees(key)
    api.ok("PATCH", "doors/front", name="Gate")
    save("Save settings")
    door = api.ok("GET", "doors/front")
    assert (door["name"], door["mode"]) == ("Gate", "badge_and_face")
    assert door["rules"] == [{"group": "lab", "schedule": None}]

    page.goto("/console/settings/retention")
    admin.fill(event_days="30")
    admin.press("Save retention")
    admin.sees("It deletes 1 face, 0 events")
    admin.inspect("retention, shorter")
    admin.questions.clear()
    admin.follow("Keys")
    assert admin.questions == ["beforeunload"]
    assert api.ok("GET", "settings")["event_days"] == 365

    page.goto("/console/people/e17")
    admin.fill(pin="12")
    admin.press("Set PIN")
    admin.sees("PIN: a PIN is 4 to 12 digits.")
    expect(page.locator("[name=pin]")).to_have_attribute("aria-invalid", "true")


@pytest.mark.peers
def test_the_photo_check_knows_the_enrolled_photos_and_a_camera_that_stops(building):
    building.api.enrol()
    admin, page = building.first_run(), building.admin.page
    page.goto("/console/people/e17/more-photos")
    admin.choose_photos(again=photo("employee-1"), other=photo("visitor"), cv=b"not a photo")
    admin.press("Save photos")
    admin.sees("cv.jpg: ")
    admin.press("Remove photo 3")
    admin.press("Remove photo 2")
    admin.sees("✕ it is enrolled already")
    admin.press("Save photos")
    admin.sees("again.jpg: it is enrolled already")
    admin.choose_photos(new=frame())
    admin.press("Start camera")
    admin.sees("Good: take the photo")
    admin.inspect("more photos")
    page.locator("video").evaluate("video => video.srcObject.getTracks()[0].stop()")
    admin.sees("The camera has stopped")
    expect(page.get_by_text("Good: take the photo")).to_have_count(0)
    admin.press_and_load("Save photos")
    expect(page.locator(".photos img")).to_have_count(3)

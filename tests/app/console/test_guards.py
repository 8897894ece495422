import re

import pytest

from app.console import kiosk, mounting
from app.db.tables.audit import Event
from app.policy.roles import HOST
from app.services.doors import kiosks
from tests.app.console.visitor import Visitor
from tests.app.operator import ADMIN_KEY, parts
from tests.photos import FACELESS, frame

ROUTES = [
    (method, "/console" + re.sub(r"{\w+}", "{}", route.path))
    for module in mounting.PAGES
    for route in module.router.routes
    for method in route.methods
]
PUBLIC = {"/console/sign-in", "/console/sign-in/sso", "/console/welcome/{}"}
OWN = {"/console/sign-out", "/console/account"}
CHANGES = [(method, path) for method, path in ROUTES if method != "GET" and path not in PUBLIC]
ENROLLER_CHANGES = {"/console/enrol" + end for end in ("", "/advice", "/review")}
ENROLLER_CHANGES |= {"/console/people/{}", "/console/people/{}/more-photos"}
ENROLLER_CHANGES |= {
    f"/console/people/{{}}/{end}" for end in ("link", "email", "end-visit", "new-face")
}
ENROLLER_CHANGES |= {"/console/invitations", "/console/approvals/{}", "/console/new-visitor"}
ENROLLER_CHANGES = {("POST", path) for path in ENROLLER_CHANGES}
ENROLLER_CHANGES |= {
    ("DELETE", "/console/approvals/{}"),
    ("DELETE", "/console/people/{}/invitations/{}"),
}


def _filled(path):
    return path.replace("{}", "e17" if "people" in path else "front")


def _is_refused(reply, why):
    return reply.status_code == 403 and why in reply.text


def test_an_auditor_can_change_nothing_and_an_enroller_only_people(office):
    assert len(CHANGES) > 30
    for role, allowed in (("auditor", set()), ("enroller", ENROLLER_CHANGES)):
        visitor = Visitor.signed_in(office, role)
        headers, events = visitor.headers, office.count(Event)
        for method, path in CHANGES:
            if path not in OWN:
                reply = visitor.http.request(method, _filled(path), headers=headers)
                assert "There is no such page" not in reply.text, path
                if (method, path) in allowed:
                    assert reply.status_code in (200, 404), (role, path)
                else:
                    assert _is_refused(reply, "This needs the role"), (role, path)
        assert office.count(Event) == events + (role == "enroller")  # who makes one link
    assert visitor.post("/console/people/e17", suspended="true").status_code == 403
    for path in ("events", "events/export", "doors", "settings/keys", "people/e17/export"):
        assert _is_refused(visitor.http.get(f"/console/{path}"), "This needs the role")


def test_nothing_opens_without_signing_in_even_with_a_key(office):
    visitor = Visitor(office, follow_redirects=False)
    visitor.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
    for method, path in ROUTES:
        if path not in PUBLIC | {"/console/sign-in/callback"}:
            reply = visitor.http.request(method, _filled(path), headers={"X-CSRF-Token": ""})
            assert reply.headers["location"] == "/console/sign-in", path


def test_a_forged_post_fails_on_every_route(office):
    admin, other = Visitor.signed_in(office), Visitor.signed_in(office, username="other")
    forgeries = [{}, {"X-CSRF-Token": ""}, other.headers]
    forgeries += [admin.headers | {"Sec-Fetch-Site": site} for site in ("cross-site", "same-site")]
    events = office.count(Event)
    for method, path in CHANGES:
        for headers in forgeries:
            reply = admin.http.request(method, _filled(path), headers=headers)
            assert _is_refused(reply, "did not come from"), path
    paths = [*PUBLIC, *(f"/kiosk{r.path}" for r in kiosk.router.routes if "POST" in r.methods)]
    assert all(_is_refused(admin.http.post(_filled(path)), "did not come from") for path in paths)
    assert office.count(Event) == events


@pytest.mark.slow
def test_no_route_fails_on_a_bad_form_or_query(office):
    admin = Visitor.signed_in(office)
    names = [
        "id",
        "name",
        "role",
        "group",
        "mon",
        "holidays",
        "last_day",
        "url",
        "event_days",
        "date_order",
        "encoding",
    ]
    for junk in (b"", b"\xff\x00", b"9" * 5000):
        for method, path in ROUTES:
            if method == "POST" and path not in PUBLIC | OWN:
                for chosen in (names, *([name] for name in names[:2])):
                    files = [(name, (None, junk)) for name in chosen]
                    assert admin.post(_filled(path), files).status_code < 500, path
    for name in ("cursor", "only", "first_day", "last_day", "since", "at", "search", "after"):
        for method, path in ROUTES:
            if method == "GET" and "stream" not in path:
                assert admin.http.get(_filled(path), params={name: "\0%"}).status_code < 500, path


@pytest.fixture
def tablet(office):
    """Paired on a browser where an admin was signed in."""
    tablet = Visitor.signed_in(office)
    code = kiosks.pairing_code(office.store, HOST, "front", kiosks.NewKiosk(name="Lobby"))
    assert tablet.post("/kiosk/pair", code=f" {code.lower()}").headers["HX-Redirect"] == "/kiosk/"
    assert "was used" in Visitor(office).post("/kiosk/pair", code=code).text
    return tablet


def test_a_kiosk_holds_one_doors_key_until_it_is_revoked(office, tablet):
    assert not tablet.is_signed_in
    key = office.items("keys")[-1]
    assert (key["role"], key["door_id"]) == ("door", "front")
    assert (
        tablet.post("/kiosk/attempt", parts("frames", [FACELESS["wall"]()]), visit="1").json()[
            "title"
        ]
        == ""
    )
    assert office.items("events") == []
    office.ok("DELETE", f"keys/{key['id']}")
    assert tablet.post("/kiosk/attempt", parts("frames", [frame()]), visit="2").status_code == 401
    assert "Pair this kiosk" in tablet.http.get("/kiosk").text


def test_only_a_kiosks_grant_reaches_the_controller_and_only_once(office, tablet):
    def orders():
        return office.as_door("front", "heartbeat").json()["unlock"]

    stranger = tablet.post(
        "/kiosk/attempt", parts("frames", [frame("visitor", n) for n in range(5)]), visit="1"
    )
    assert stranger.json()["title"] == "Denied" and "Employee" not in stranger.text
    assert orders() is None
    assert (
        tablet.post("/kiosk/attempt", parts("frames", [frame()]), visit="2").json()["title"]
        == "Welcome"
    )
    assert orders()["employee"]["id"] == "e17"
    assert orders() is None

from datetime import timedelta

from app.db.tables.access import ConfirmedFrame, GrantedFrame
from app.db.tables.audit import KeptFrame
from app.db.tables.people import Embedding, Photo
from app.services.people.visitors import erase_ended
from tests.app.console.visitor import Visitor
from tests.app.operator import outcome, parts, problem
from tests.app.services.imports.sending import results, run
from tests.photos import frame, photo

FACES = (Photo, Embedding, ConfirmedFrame, GrantedFrame, KeptFrame)


def register(site, headers=None, hours=2, **fields):
    end = (site.store.now() + timedelta(hours=hours)).isoformat()
    usual = {"id": "v1", "name": "=Guest", "host": "H1", "group": "guests", "valid_until": end}
    data = usual | {"consent": "true", "badge": "500"} | fields
    files = parts("photos", [photo("visitor")])
    return site.http.post("/v1/visitors", data=data, files=files, headers=headers)


def test_a_visitor_opens_only_their_doors_until_the_end_and_leaves_no_face(empty, wait):
    site, reception = empty, empty.key_for("enroller")
    site.add_person("h1")
    site.ok("PATCH", "settings", frame_days=5)
    site.ok("POST", "groups", id="guests", name="Guests")
    site.add_door()
    site.add_door("lobby", rules=[{"group": "everyone"}, {"group": "guests"}])
    assert problem(register(site, reception)) == (422, "unknown_group")
    site.ok("PATCH", "groups/guests", for_visitors=True)
    assert not any("keep nobody out" in one for one in site.ok("GET", "doors/lobby")["warnings"])
    assert problem(register(site, group="everyone")) == (422, "unknown_group")
    assert problem(register(site, host="nobody")) == (422, "unknown_host")
    assert problem(register(site, hours=-1)) == (422, "invalid_field")
    assert problem(register(site, id="h1")) == (409, "employee_exists")
    assert register(site, reception).json()["host"] == "h1"
    assert problem(register(site)) == (409, "visit_under_way")
    assert results(run(site, "id,name\nh1,Employee\n", suspend_missing="true")) == {
        "h1": "unchanged"
    }
    assert outcome(site.knock(frame("visitor"))) == ("deny", "not_allowed")
    assert outcome(site.knock(frame("visitor", 1), door="lobby")) == ("grant", "matched")

    assert [one["employee_id"] for one in site.items("doors/front/people")] == ["h1"]
    assert [one["door_id"] for one in site.items("employees/v1/doors")] == ["lobby"]
    _, host, guest = site.http.get("/v1/doors/lobby/people/export").text.splitlines()
    assert host.startswith("lobby,Door,h1,Employee,False,no_way_in,everyone (all hours),,")
    assert guest.startswith("lobby,Door,v1,'=Guest,True,active,guests (all hours),,2")
    admin = Visitor.signed_in(site)
    for page in ("doors/lobby/people", "people/v1/doors", "people/v1", "new-visitor?id=v1"):
        assert "=Guest" in admin.http.get(f"/console/{page}").text

    wait(site, hours=2, seconds=1)
    assert site.ok("GET", "doors/lobby/check?employee_id=v1")["reason"] == "expired"
    erase_ended(site.engine)
    assert [site.count(table) for table in FACES] == [0] * len(FACES)
    assert outcome(site.knock(frame("visitor", 2), door="lobby")) == ("deny", "no_match")

    assert register(site, reception).status_code == 201
    assert outcome(site.knock(frame("visitor", 3), door="lobby"))[0] == "grant"
    site.ok("POST", "visitors/v1/end")
    assert site.count(Photo) == 0 and register(site, id="").json()["badge"] == "500"
    assert problem(site.http.post("/v1/visitors/h1/end")) == (409, "not_a_visitor")

    wait(site, days=400)  # a wrong clock
    erase_ended(site.engine)
    assert site.count(Photo) == 1


def test_a_leavers_face_is_kept_until_the_site_sets_a_period(office, keep_running):
    office.ok("PATCH", "employees/e17", suspended=True)
    keep_running(office, days=100)
    assert office.count(Photo) == 2
    for suspended in (False, True):  # which starts the period again
        office.ok("PATCH", "employees/e17", suspended=suspended)
    office.ok("PATCH", "settings", suspended_days=30)
    for days, photos in ((29, 2), (2, 0)):
        keep_running(office, days=days)
        assert office.count(Photo) == photos


def test_refusals_count_only_known_people_and_a_past_check_says_its_rules(office):
    office.enrol_without_face()
    assert outcome(office.knock(frame("visitor")))[1] == "no_match"
    for number in (1, 2):
        assert outcome(office.knock(frame("visitor", number), badge="0042"))[1] == "badge_mismatch"
    office.present(badge="77", pin="0000")
    found = [(r["employee_id"], r["not_recognised"], r["other"]) for r in office.items("refusals")]
    assert found == [("e17", 2, 0), ("n1", 0, 1)]
    assert "Invite to add" in Visitor.signed_in(office).http.get("/console/refusals").text
    check = "doors/front/check?employee_id=e17"
    assert "today's rules" in office.ok("GET", f"{check}&at=2020-01-01")["note"]
    assert office.ok("GET", f"{check}&at=2999-01-01")["note"] is None

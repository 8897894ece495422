"""An enroller finishes reception's own people, and never steps into someone else's rights."""

from datetime import timedelta

import pytest

from app.db.tables.invitations import SubmittedPhoto
from app.db.tables.people import Photo
from app.services.operations import lifecycle
from app.services.operations.retention import apply_retention, forget_expired
from tests.app.console.visitor import Visitor
from tests.app.operator import eventually, outcome, problem
from tests.app.services.imports.sending import send
from tests.app.services.people.test_invitations import answer, approve, invite
from tests.app.services.people.test_visitors import register
from tests.photos import dimmed, frame


def _link(site, enroller, id):
    return site.http.post(f"/v1/employees/{id}/invitations", headers=enroller).json()["url"]


def _decline(site, link):
    return Visitor(site).post(f"{link}/decline", pin="4321", pin_again="4321")


@pytest.mark.parametrize("approve_photos", [True, False])
def test_whoever_saw_the_link_needs_a_second_person(empty, approve_photos):
    site, enroller, colleague = empty, empty.key_for("enroller"), empty.key_for("enroller")
    site.ok("PATCH", "settings", approve_photos=approve_photos)
    site.ok("POST", "groups", id="vault", name="Vault")
    site.add_door(rules=[{"group": "vault"}])
    site.add_person("boss", groups="vault")
    answer(site, _link(site, enroller, "boss"), "visitor")
    assert problem(approve(site, enroller)) == (403, "second_person_needed")
    assert outcome(site.knock(frame("visitor")))[0] == "deny"

    site.ok("PATCH", "employees/boss", badge="9")
    assert "approval" in _decline(site, _link(site, enroller, "boss")).headers["HX-Redirect"]
    assert problem(approve(site, enroller)) == (403, "second_person_needed")
    assert site.ok("GET", "employees/boss")["declined_at"] is None
    assert outcome(site.present(badge="9", pin="4321"))[0] == "deny"
    assert approve(site, colleague).json()["declined_at"]
    assert outcome(site.present(badge="9", pin="4321"))[0] == "grant"


def test_choosing_the_address_counts_as_seeing_the_link(start, mailbox):
    mailbox.start()
    site = start(**mailbox.settings)
    desk = Visitor.signed_in(site, "enroller")
    for id in ("redirected", "honest"):
        site.add_person(id, badge=id, email=f"{id}@example.com")
    desk.save("/console/people/redirected", email="desk@example.com")
    desk.save("/console/invitations", remind="false")
    _decline(site, mailbox.link("desk@example.com"))
    _decline(site, mailbox.link("honest@example.com"))
    assert [one["has_pin"] for one in site.items("employees")] == [True, False]
    (waiting,) = site.items("submissions")
    assert desk.post(f"/console/approvals/{waiting['id']}", agreed="").status_code == 403
    site.ok("PATCH", "employees/honest", pin=None)
    desk.save("/console/people/honest/email", x="")
    site.ok("PATCH", "employees/honest", pin="1111")
    eventually(lambda: site.items("employees/honest/invitations")[0]["sent_at"])
    assert site.ok("POST", "invitations", remind=True)["queued"] == 0  # they have a way in


def test_reception_finishes_its_own_until_an_admin_gives_them_more(empty):
    site, enroller = empty, empty.key_for("enroller")
    site.ok("POST", "groups", id="vault", name="Vault")
    for id in ("hire", "promoted"):
        fields = {"id": (None, id), "name": (None, id)}
        site.http.post("/v1/employees", files=fields, headers=enroller)
    site.ok("PATCH", "employees/promoted", groups=["vault"])

    def patch(id, key=enroller, **change):
        return site.http.patch(f"/v1/employees/{id}", json=change, headers=key).status_code

    assert [patch("promoted", pin="1234"), patch("hire", site.key_for("enroller"), badge="1")] == [
        403,
        403,
    ]
    assert patch("hire", badge="1") == 200
    answer(site, _link(site, enroller, "hire"), "employee-1")
    assert approve(site, enroller).is_success
    assert patch("hire", pin="1234") == patch("hire", face_exempt_until="2999-01-01") == 403


def test_new_photos_from_a_link_make_room_by_replacing_the_oldest(empty):
    first = empty.enrol(photos=dimmed(8)).json()["photos"]
    assert len(first) == 8
    answer(empty, invite(empty), "employee-1", "employee-2", "employee-3")
    now = approve(empty, empty.key_for("enroller")).json()["photos"]
    assert len(now) == 10 and now[:7] == first[1:]


def test_a_lost_badge_stays_lost_after_its_owner_is_erased(empty):
    empty.enrol_without_face(badge="04a1")
    empty.ok("POST", "employees/n1/lost-badge")
    empty.ok("DELETE", "employees/n1")
    assert problem(empty.enrol_without_face("n2", badge="04A1")) == (409, "badge_lost")


def test_a_link_from_a_clock_that_was_ahead_ends_when_it_is_put_right(empty, wait):
    empty.add_person()
    wait(empty, days=300)
    link = invite(empty)
    for days in (-300, 301):
        wait(empty, days=days)
        assert Visitor(empty).http.get(link).status_code == 404
        with empty.store.writing() as write:
            write.state.clock_trusted_at = write.now
        forget_expired(empty.store)


def test_a_leap_erases_no_visitor_and_a_purge_no_more_than_was_shown(start, wait, monkeypatch):
    monkeypatch.setattr(lifecycle, "apply_retention", lambda _: None)
    site = start()
    site.add_person("h1")
    site.ok("POST", "groups", id="guests", name="Guests", for_visitors=True)
    register(site, hours=24 * 20)
    site.enrol(valid_until=(site.store.now() + timedelta(days=1)).date().isoformat())
    wait(site, days=25)
    assert problem(register(site, id="v2", host="nobody")) == (422, "unknown_host")
    assert problem(register(site)) == (409, "visit_under_way") and site.count(Photo) == 3
    apply_retention(site.engine)
    assert site.ok("GET", "retention")["held"]["faces"] == 1
    wait(site, days=10)  # now the employee's face is due too
    assert problem(site.http.post("/v1/retention/confirm")) == (409, "purge_changed")
    assert (site.count(Photo), site.ok("GET", "retention")["held"]["faces"]) == (3, 2)
    site.ok("POST", "retention/confirm")
    assert site.count(Photo) == 0


def test_unapproved_photos_go_on_a_server_that_is_mostly_off(empty, wait):
    empty.add_person()
    answer(empty, invite(empty), "employee-1")
    for photos in (1, 1, 1, 0):
        wait(empty, days=8)
        forget_expired(empty.store)
        apply_retention(empty.engine)
        assert empty.count(SubmittedPhoto) == photos


def test_an_import_names_who_attested_and_claims_no_notice(empty):
    key = empty.ok("POST", "keys", name="HR feed", role="admin")["key"]
    send(empty, headers={"Authorization": f"Bearer {key}"})
    person = empty.ok("GET", "employees/e17")
    assert (person["consent_recorded_by"], person["consent_version"]) == ("the key 'HR feed'", None)
    page = Visitor.signed_in(empty).http.get("/console/people/e17").text
    assert "HR feed" in page and "showed them no notice" in page and "They agreed" not in page


def test_a_new_notice_gets_a_new_version(empty):
    def version(**changes):
        return empty.ok("PATCH", "settings", **changes)["consent_version"]

    assert version(consent_notice="A") == version(consent_notice="A\r\n") == "2"
    assert version(consent_notice="B", consent_version="2027-03") == "2027-03"
    assert version(consent_notice="C", consent_version="2027-03") == "2027-03 r2"
    assert version(consent_notice="D") == "2027-03 r3"

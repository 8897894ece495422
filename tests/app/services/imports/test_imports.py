import json
import zipfile

import pytest

from app.services.core.errors import Invalid
from app.services.imports.rosters.roster import read_roster
from tests.app.operator import outcome, problem
from tests.app.services.imports.sending import CLEAN, add_staff, album, results, run, send, zipped
from tests.photos import FACELESS, frame, photo


def test_a_dry_run_changes_nothing_and_a_second_run_nothing_more(empty):
    empty.add_door()
    assert problem(send(empty, consent="false")) == (422, "consent_required")
    before = empty.items("events", kind="all")
    assert results(send(empty, dry_run="true")) == {"e17": "enrolled", "v1": "enrolled"}
    assert (empty.items("employees"), empty.items("events", kind="all")) == ([], before)

    lines = send(empty, headers={"Accept": "application/x-ndjson"}).text.splitlines()
    assert (len(lines), json.loads(lines[-1])["counts"]) == (3, {"enrolled": 2})
    people = empty.items("employees")
    assert [len(one["photos"]) for one in people] == [2, 1]
    assert results(send(empty)) == {"e17": "unchanged", "v1": "unchanged"}
    assert empty.items("employees") == people
    empty.ok("PATCH", "employees/e17", valid_until=None)
    assert outcome(empty.knock(frame(), badge="0042"))[0] == "grant"


def test_a_folder_per_person_needs_no_roster_and_one_bad_person_stops_no_other(empty):
    files = {"a/1.jpg": b"text", "b/1.jpg": photo("visitor"), "c/1.jpg": photo("visitor")}
    expected = {"a": "not_an_image", "b": "enrolled", "c": "lookalike"}
    assert results(send(empty, None, zipped(files))) == expected


def test_an_old_roster_undoes_no_withdrawal_or_lost_badge(empty):
    send(empty)
    empty.ok("DELETE", "employees/v1/consent")
    empty.ok("POST", "employees/e17/lost-badge")
    assert results(send(empty)) == {"e17": "badge_lost", "v1": "unchanged"}
    assert empty.ok("GET", "employees/v1")["photos"] == []
    assert results(send(empty, CLEAN.replace("0007", "7")))["v1"] == "invalid_field"


def test_the_missing_are_suspended_only_by_a_roster_that_was_read_whole(office):
    office.enrol_without_face()
    office.ok("POST", "groups", id="lab", name="The Lab")
    roster = "id,name,groups\nn1,New Name,the lab\n"
    doubtful = results(send(office, roster + "E17,Employee,\n", suspend_missing="true"))
    assert doubtful == {"n1": "updated", "E17": "similar_id", "e17": "roster_incomplete"}
    assert office.ok("GET", "employees/n1")["groups"] == ["lab"]
    assert results(send(office, roster, suspend_missing="true"))["e17"] == "suspended"
    assert outcome(office.knock(frame())) == ("deny", "suspended")


def test_a_zip_cannot_write_outside_or_expand_without_bound(empty, tmp_path):
    bad = [
        zipped({"../../escaped/1.jpg": photo("visitor")}),
        zipped({f"{tmp_path}/escaped/1.jpg": photo("visitor")}),
        zipped({f"a/{n}.jpg": bytes(15 * 2**20) for n in range(4)}),
        zipped({"a/1.jpg": bytes(100)}, zipfile.ZIP_BZIP2),
        zipped(album())[:-30],
    ]
    for archive in bad:
        assert problem(send(empty, None, archive)) == (422, "bad_archive")
    assert list(tmp_path.rglob("escaped")) == []

    lying = bytearray(zipped({"a/1.jpg": bytes(60 * 2**20)}))
    at = lying.rindex(b"PK\x01\x02") + 24
    lying[at : at + 4] = (1000).to_bytes(4, "little")
    assert results(send(empty, None, bytes(lying))) == {"a": "damaged_photo"}
    with pytest.raises(Invalid, match="expand"):
        read_roster(zipped({"xl/sheet.xml": bytes(101 * 2**20)}), "utf-8", None)


def test_a_date_order_sent_with_the_form_settles_an_ambiguous_date(empty):
    roster = "id,name,valid_until\ne17,Zoë Test,01/02/2031\n"
    for order, day in (("dmy", "2031-02-01"), ("mdy", "2031-01-02")):
        results(send(empty, roster, date_order=order))
        assert empty.ok("GET", "employees/e17")["valid_until"] == day


def _badges(site):
    return {one["id"]: one["badge"] for one in site.items("employees")}


def test_badges_change_hands_in_any_order_as_the_dry_run_said(empty):
    add_staff(empty, 7)
    rows = ["new,N,b2,1234", "p0,P 0,b1,", "p1,P 1,b0,", "p2,P 2,b3,", "p3,P 3,b9,", "p4,P 4,b5,"]
    found = results(run(empty, "\n".join(["id,name,badge,pin", *rows])))
    updated = dict.fromkeys(("p0", "p1", "p2", "p3"), "updated")
    assert found == updated | {"new": "enrolled", "p4": "badge_taken"}
    after = {"new": "b2", "p0": "b1", "p1": "b0", "p2": "b3", "p3": "b9"}
    assert _badges(empty) == (after := after | {"p4": "b4", "p5": "b5", "p6": "b6"})

    half = "id,name,badge,groups\np5,P 5,b6,\np6,P 6,b5,nowhere\n"
    assert results(run(empty, half)) == {"p5": "badge_taken", "p6": "unknown_group"}
    assert _badges(empty) == after


def test_a_dry_run_leaves_nothing_for_a_restore_to_replay(empty):
    add_staff(empty, 1)
    before = empty.store.journal.numbers()
    found = send(empty, "id,name,status\np0,New,Terminated\n", dry_run="true")
    assert results(found) == {"p0": "suspended"}
    assert max(empty.store.journal.numbers()) == max(before)


def test_a_dry_run_sees_one_face_on_two_new_rows(empty):
    photos = {"a.jpg": photo("visitor"), "b.jpg": photo("visitor"), "c.jpg": photo("employee-1")}
    found = results(run(empty, "id,name\na,A\nb,B\nc,C\n", photos, consent="true"))
    assert found == {"a": "enrolled", "b": "lookalike", "c": "enrolled"}


def test_a_photo_or_pin_that_is_not_applied_is_not_called_unchanged(empty):
    def again(pin, *photos, name="A"):
        files = {f"a/{n}.jpg": data for n, data in enumerate(photos)}
        reply = run(empty, f"id,name,pin\na,{name},{pin}\n", files, consent="true")
        return reply.json()["rows"][0]["result"], reply.json()["rows"][0]["code"]

    first, wall = photo("employee-1"), FACELESS["wall"]()
    assert again("1234", first, wall) == ("enrolled", None)
    assert again("1234", first, wall) == again("") == ("unchanged", None)
    assert again("9999") == ("skipped", "pin_not_applied")
    assert again("", photo("employee-2")) == again("", wall) == ("skipped", "photo_not_applied")
    assert again("9999", name="B") == ("updated", "pin_not_applied")


def test_leavers_are_suspended_and_never_enrolled(empty):
    add_staff(empty, 2)
    empty.ok("PATCH", "employees/p1", valid_until="2031-01-01")
    rows = ["p0,P 0,Terminated,", "p1,P 1,Active,9999-12-31", "x,X,Left,", "y,Y,,2020-01-31"]
    found = results(run(empty, "\n".join(["Emp No,Name,Status,Last day", *rows, "Total,4,,"])))
    skipped = {"x": "inactive", "y": "inactive", "Total": "totals_row"}
    assert found == {"p0": "suspended", "p1": "updated"} | skipped
    people = [(one["suspended"], one["valid_until"]) for one in empty.items("employees")]
    assert people == [(True, None), (False, None)]


def test_columns_are_reported_and_chosen_over_http(empty):
    add_staff(empty, 1)
    roster = "Kennung,Name,Team\np0,New,x\n"
    refusal = send(empty, roster).json()
    assert (refusal["code"], refusal["missing"]) == ("bad_roster", ["id"])
    assert [one["heading"] for one in refusal["columns"]] == ["Kennung", "Name", "Team"]
    report = run(empty, roster, columns="id=Kennung").json()
    assert [one["field"] for one in report["columns"]] == ["id", "name", None]
    assert (report["ignored_columns"], report["counts"]) == (["Team"], {"updated": 1})
    assert problem(send(empty, roster, encoding="a\0b")) == (422, "bad_roster")

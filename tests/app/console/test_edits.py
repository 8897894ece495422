"""Stale forms, questions and advice, without a browser."""

import html
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from app.db.tables.audit import Event
from app.policy.roles import HOST
from app.services.core.edits import EditConflict, digest, merge
from app.services.doors import kiosks
from app.services.doors.kiosks import NewKiosk
from app.services.people.privacy import Privacy
from tests.app.console.visitor import Visitor
from tests.app.operator import parts
from tests.photos import frame, photo


def _values(name, page):
    return [html.unescape(one) for one in re.findall(rf'name="{name}" value="(.*?)"', page)]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(1, 3)] * 3), min_size=2, max_size=2))
def test_a_merge_loses_nobodys_change(triples):
    names = ("event_days", "frame_days")
    opened, mine, theirs = (
        dict(zip(names, row, strict=True)) for row in zip(*triples, strict=True)
    )
    clashing = {name for name, values in zip(names, triples, strict=True) if len(set(values)) == 3}
    try:
        merged = merge(Privacy(**mine), {k: digest(v) for k, v in opened.items()}, theirs)
    except EditConflict as conflict:
        assert set(conflict.stored) == clashing
        return
    for name in names:
        assert {mine[name], theirs[name]} - {opened[name]} <= {getattr(merged, name)}


def test_every_form_that_edits_refuses_to_overwrite_a_later_change(office):
    admin, week = Visitor.signed_in(office), {"mon": "8-17"}
    Visitor.signed_in(office, "enroller", "desk")
    admin.save("/console/groups", id="lab", name="Lab")
    admin.save("/console/new-schedule", id="days", name="Days", **week)
    kiosks.pair(office.store, kiosks.pairing_code(office.store, HOST, "front", NewKiosk(name="K")))
    kiosk = f"kiosks/{office.items('keys')[-1]['id']}"
    rules = [{"group": ["lab"], "schedule": [hours]} for hours in ("", "days")]
    for page, path, theirs, mine in (
        ("people/e17", "people/e17", {"name": "A"}, {"name": "B"}),
        ("people/e17", "people/e17", {"valid_from": "2030-01-01"}, {"valid_from": "2031-01-01"}),
        ("doors/front", "doors/front", {"name": "A"}, {"name": "B"}),
        ("doors/front", "doors/front", *({"false_accept_rate": r} for r in ("0.01", "1e-05"))),
        ("doors/front", "doors/front/rules", *rules),
        ("doors/front", kiosk, {"name": "A", "near": "0.2"}, {"name": "B", "near": "0.2"}),
        ("groups", "groups/lab", {"name": "A"}, {"name": "B"}),
        ("schedules/days", "schedules/days", *({"name": "D", "mon": h} for h in ("1-2", "3-4"))),
        ("settings/accounts", "settings/accounts/desk", {"role": "admin"}, {"role": "auditor"}),
        ("settings/retention", "settings/retention", {"event_days": "400"}, {"event_days": "500"}),
    ):
        forms = admin.http.get(f"/console/{page}").text.split("<form")
        seen = [s for f in forms if f'"/console/{path}"' in f[:150] for s in _values("seen", f)]
        admin.save(f"/console/{path}", seen=seen, **theirs)
        refusal = admin.post(f"/console/{path}", seen=seen, **mine).text
        assert "Someone else has changed" in refusal, path
        admin.save(f"/console/{path}", seen=_values("seen", refusal), **mine)
    assert "now 0042" in admin.post("/console/people/e17/lost-badge", badge="1").text


def test_an_answer_counts_only_for_the_values_that_were_asked_about(office, wait):
    office.ok("PATCH", "settings", frame_days=30)
    office.knock(frame())
    events = office.count(Event)
    wait(office, days=20)
    admin, path = Visitor.signed_in(office), "/console/settings/retention"
    shorter = {"event_days": "10", "frame_days": "10", "inactive_days": "10"}
    question = admin.post(path, **shorter).text
    assert f"1 face, {events} events and 1 kept frame" in question
    agreed = _values("agreed", question)
    assert "shorter" in admin.post(path, agreed=agreed, **shorter | {"event_days": "1"}).text
    admin.save(path, agreed=agreed, **shorter)
    admin.save(path, event_days="")

    person = {"id": "n", "name": "N", "badge": "1", "pin": "1234", "valid_until": "2020-01-01"}
    admin.save(
        "/console/enrol",
        agreed=_values("agreed", admin.post("/console/enrol", **person).text),
        **person,
    )
    roster = [("roster", ("r.csv", b"id,name,last day\ne17,E,2020-01-01\n"))]
    question = admin.post("/console/import", roster, dry_run="false").text
    assert "gives 1 person a last day that has passed" in question
    assert office.items("imports") == []
    admin.post("/console/import", roster, dry_run="false", agreed=_values("agreed", question))
    assert len(office.items("imports")) == 1


def test_a_refusal_says_what_to_type_in_the_pages_words(office):
    admin = Visitor.signed_in(office)
    for path, fields, advice in (
        ("groups", {"id": " ", "name": "A"}, "Id: it cannot be blank."),
        ("groups", {"id": "a", "name": "A\0"}, "Name: it cannot hold a NUL character."),
        ("groups", {"id": "a", "name": "A" * 501}, "Name: use at most 500 characters."),
        ("new-schedule", {"id": "a", "name": "A", "tue": "8-24:30"}, "Tuesday: '8-24:30' is no"),
        ("settings/receivers", {"url": "example.com"}, "Address: write a whole address, as in"),
        ("settings/receivers", {"url": "ftp://a"}, "Address: begin the address with 'http'"),
        ("settings/retention", {"frame_days": "999"}, "door frames: use 365 or less."),
        ("settings/retention", {"event_days": "a"}, "keep events: write a whole number"),
        ("settings/keys", {"name": "A", "role": "admin", "last_day": "2020-01-01"}, "Last day: "),
        (
            "people/e17",
            {"valid_from": "2031-01-01", "valid_until": "2030-01-01"},
            "Last day: it is before first day.",
        ),
    ):
        assert advice in html.unescape(admin.post(f"/console/{path}", **fields).text)
    assert (
        "staff.xlsx: "
        in admin.post("/console/import", [("roster", ("staff.xlsx", b"PK\3\4"))]).text
    )


def test_the_check_of_more_photos_agrees_with_adding_them(office):
    admin = Visitor.signed_in(office)

    def review(*photos):
        return admin.post(
            "/console/enrol/review", parts("photos", photos), employee_id="e17"
        ).json()

    assert review(photo("visitor"))["verdicts"][0]["reason"] == "different_person"
    same, new = review(photo("employee-1")), review(frame())
    assert same["verdicts"][0]["reason"] == "duplicate"
    assert 1 < same["effective_sample_size"] < new["effective_sample_size"]
    sent = parts("photos", [photo("employee-1"), frame()])
    for verdicts in (["duplicate", None], ["duplicate", "duplicate"]):
        added = office.http.post("/v1/employees/e17/photos", files=sent).json()
        assert ([one["reason"] for one in added["verdicts"]], len(added["photos"])) == (verdicts, 3)


def test_the_pairing_text_never_sends_a_tablet_to_this_computers_own_address(office):
    Visitor.signed_in(office)
    for base, shown in (
        ("http://127.0.0.1:8000", "https://SERVER:8000/kiosk/pair"),
        ("https://localhost", "https://SERVER/kiosk/pair"),
        ("http://doors.example:81", "https://doors.example:81/kiosk/pair"),
    ):
        (admin := Visitor(office, base_url=base)).sign_in("admin")
        assert shown in admin.post("/console/doors/front/kiosk", name="Lobby").text

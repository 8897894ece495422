"""Retention under a clock that cannot be trusted."""

from datetime import timedelta

import pytest

from app.db.tables.audit import Event, KeptFrame
from app.db.tables.people import Employee
from app.policy.roles import HOST
from app.services.audit.chain import record_change
from app.services.audit.integrity import verify
from app.services.operations import lifecycle
from app.services.operations.backups import back_up, restore
from app.services.operations.doctor import diagnose
from app.services.operations.retention import apply_retention, forget_expired
from tests.app.console.visitor import Visitor
from tests.app.operator import problem
from tests.photos import frame

FOUR_YEARS = 4 * 365


@pytest.fixture(autouse=True)
def _only_when_called(monkeypatch):
    """The server's own first run would race with those that these tests make."""
    monkeypatch.setattr(lifecycle, "apply_retention", lambda _: None)


def _held(site):
    return site.ok("GET", "retention")["held"]


def _has_face(site):
    return bool(site.ok("GET", "employees/e17")["photos"])


def test_after_a_leap_nothing_is_deleted_until_an_admin_confirms(office, wait):
    office.ok("PATCH", "settings", frame_days=30)
    office.knock(frame())
    office.items("events")  # which is itself an event
    events = office.count(Event)
    assert problem(office.http.post("/v1/retention/confirm")) == (409, "nothing_held")
    wait(office, days=FOUR_YEARS)
    for _ in range(2):
        apply_retention(office.engine)
        forget_expired(office.store)
    assert _held(office) == {"reason": "clock_leap", "faces": 1, "events": events, "frames": 1}
    assert _has_face(office) and office.count(KeptFrame) == 1
    assert office.count(Event) == events + 1 and office.items(
        "events", kind="all", reason="purge_held"
    )
    assert any("waits for an admin" in one.text for one in diagnose(office.store.settings))
    admin = Visitor.signed_in(office)
    assert "clock has leapt" in admin.http.get("/console/").text

    admin.save("/console/settings/retention/confirm", faces="1", events=str(events), frames="1")
    assert (_held(office), _has_face(office), office.count(KeptFrame)) == (None, False, 0)
    assert office.items("events") == []
    assert verify(office.store, office.store.settings.checkpoints).fault is None


def test_a_corrected_clock_drops_the_purge_and_retention_goes_on(office, wait, keep_running):
    for days in (FOUR_YEARS, -FOUR_YEARS):
        wait(office, days=days)
        apply_retention(office.engine)
    assert _held(office) is None and _has_face(office)
    office.knock(frame())
    keep_running(office, days=366)  # the event of the hold is still dated in the future
    assert office.items("events") == []


def test_an_unusual_share_of_faces_or_of_events_waits_too(empty, keep_running):
    with empty.store.writing() as write:
        for number in range(20):
            who = Employee(id=str(number), name="", wrapped_key=b"", revision=0)
            who.consented_at = write.now - timedelta(2000 if number < 6 else 0)
            write.db.add(who)
        for _ in range(1000):
            record_change(write, HOST, "lockdown_off")
    keep_running(empty, days=0)
    assert _held(empty) == {"reason": "unusual_share", "faces": 6, "events": 0, "frames": 0}
    empty.ok("DELETE", "employees/0")
    keep_running(empty, days=0)
    assert (_held(empty), len(empty.items("events", kind="all", reason="face_expired"))) == (
        None,
        5,
    )
    keep_running(empty, days=366)
    assert (_held(empty)["faces"], _held(empty)["events"] > 1000) == (0, True)


def test_a_restore_does_not_repeat_what_a_wrong_clock_erased(office, wait, start, tmp_path):
    settings = office.store.settings
    office.enrol_without_face()
    back_up(office.store, backup := tmp_path / "backup")
    wait(office, days=-1)
    office.ok("DELETE", "employees/n1")  # dated before the backup, but it came after
    wait(office, days=FOUR_YEARS)
    apply_retention(office.engine)
    office.ok("POST", "retention/confirm")
    assert not _has_face(office)
    restore(settings, backup, [settings.removals], replace=True)
    assert [(one["id"], len(one["photos"])) for one in start().items("employees")] == [("e17", 2)]

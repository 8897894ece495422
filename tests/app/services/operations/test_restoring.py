"""After a restore nobody has a right that they lacked before, or is suspended and listed."""

from itertools import count

import pytest
from sqlalchemy import event
from sqlalchemy.orm import Session

from app.db.tables.base import Base
from app.policy.roles import HOST
from app.services.operations.backups import back_up, restore
from app.services.people.suspensions import BY_RESTORE, reinstate
from app.services.storage.journal import file as journal_file
from app.services.storage.journal.tables import JOURNALLED, NOT_JOURNALLED
from app.settings import Settings
from tests.app.operator import bearer, outcome, parts, problem
from tests.app.scim.directory import Directory
from tests.photos import frame, photo


@pytest.fixture
def site(start):
    site = start(scim=True)
    site.ok("POST", "groups", id="lab", name="Lab")
    site.add_door()
    site.add_door("lab", rules=[{"group": "lab"}])
    for id in "abcdef":
        site.enrol_without_face(id, badge=f"b-{id}")
        site.ok("PATCH", f"employees/{id}", groups=["lab"])
    return site


@pytest.fixture
def recover(start, tmp_path, new_database):
    """Restore on a new host, which has only the backup, the key and the journal."""
    numbers = count()

    def recover(site, backup):
        old = site.store.settings
        moved = {"data_dir": tmp_path / f"host{next(numbers)}", "database_url": new_database()}
        moved["encryption_key_file"] = old.key_file
        done = restore(Settings(**moved), backup, [old.removals], replace=False)
        (again := start(scim=True, **moved)).keys = site.keys
        return again, done.reconciled

    return recover


def _try(site, id, door="front", pin="024680"):
    return outcome(site.present(door, badge=f"b-{id}", pin=pin))[1]


def test_every_table_is_journalled_or_known_to_grant_nothing():
    assert sorted([*JOURNALLED, *NOT_JOURNALLED]) == sorted(Base.metadata.tables)


def test_no_right_returns_and_what_was_lost_is_named(site, recover, tmp_path):
    site.enrol()
    site.ok("POST", "buildings", id="north", name="North")
    reader = site.ok("POST", "keys", name="R", role="auditor")
    back_up(site.store, backup := tmp_path / "backup")
    site.ok("PATCH", "employees/a", valid_until="2020-01-01")
    site.ok("PATCH", "employees/b", groups=[], pin="1357")
    site.ok("PATCH", "employees/c", badge="spare")
    site.ok("PATCH", "employees/d", badge="b-c")  # the badge changes hands, and is then lost
    site.ok("POST", "employees/d/lost-badge")
    scim = Directory(site)
    linked = scim.add_user("e", active=False)
    site.ok("POST", "schedules", id="never", name="Never", periods=[])
    site.add_door("side")
    site.ok("PATCH", "doors/lab", rules=[{"group": "lab", "schedule": "never"}], building="north")
    site.ok("POST", "buildings/north/lockdown")
    rotated = site.ok("POST", f"keys/{reader['id']}/rotate")
    site.add_person("new", "New Hire")
    face = {"files": parts("photos", [photo("visitor")]), "data": {"consent": "true"}}
    assert site.http.put("/v1/employees/e17/photos", **face).is_success

    site, done = recover(site, backup)
    assert [_try(site, id) for id in "abcdef"] == [
        *("expired", "wrong_pin", "badge_lost", "unknown_badge", "suspended", "badge_and_pin")
    ]
    assert _try(site, "b", pin="1357") == "badge_and_pin"
    assert outcome(site.present(badge="spare", pin="024680"))[0] == "grant"
    assert _try(site, "f", "lab") == "lockdown"
    site.ok("DELETE", "buildings/north/lockdown")
    assert (_try(site, "f", "lab"), _try(site, "b", "lab", "1357")) == (
        "outside_schedule",
        "not_allowed",
    )
    assert outcome(site.knock(frame()))[0] == "deny"
    statuses = [
        site.http.get("/v1/doors", headers=bearer(k["key"])).status_code for k in (reader, rotated)
    ]
    assert statuses == [401, 200]
    Directory(site).set_active(linked, True)  # it is still the directory's own suspension
    assert _try(site, "e") == "badge_and_pin"
    assert done.suspended == []
    assert sorted(done.lost) == [
        "Door Door (side), added since.",
        "Key scim, added since.",
        "Person New Hire (new), added since.",
        "The face of Employee (e17). Enrol it again.",
    ]


def test_a_group_that_was_made_again_does_not_get_its_old_members(site, recover, tmp_path):
    back_up(site.store, backup := tmp_path / "backup")
    site.ok("PATCH", "doors/lab", rules=[])
    site.ok("DELETE", "groups/lab")
    site.ok("POST", "groups", id="lab", name="Lab")
    site.ok("PATCH", "doors/lab", rules=[{"group": "lab"}])
    assert _try(recover(site, backup)[0], "a", "lab") == "not_allowed"


def test_a_write_to_the_journal_that_fails_is_never_silent(site, recover, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    back_up(site.store, backup := tmp_path / "backup")
    with monkeypatch.context() as patched:
        patched.setattr(journal_file, "append_line", full)
        site.ok("DELETE", "employees/a")
        doubted, done = recover(site, backup)
    assert done.has_gap and done.suspended == [f"No Face ({id})" for id in "abcdef"]
    assert problem(doubted.present(badge="b-a", pin="024680")) == (401, "unknown_key")
    assert reinstate(doubted.store, HOST, BY_RESTORE) == 6

    site.ok("PATCH", "employees/b", suspended=True)  # the disk has room again
    again, done = recover(site, backup)
    assert [_try(again, id) for id in "abc"] == ["unknown_badge", "suspended", "badge_and_pin"]


def test_the_database_that_is_replaced_stands_in_for_a_lost_journal(site, start, tmp_path):
    settings = site.store.settings
    back_up(site.store, first := tmp_path / "first")
    site.enrol_without_face("g", badge="b-g")
    back_up(site.store, second := tmp_path / "second")
    site.ok("DELETE", "employees/a")
    settings.removals.unlink()
    restore(settings, first, [settings.removals], replace=True)
    # That was the wrong backup. The right one must not take g for erased.
    done = restore(settings, second, [settings.removals], replace=True).reconciled
    (again := start()).keys = site.keys
    assert [_try(again, id) for id in "abg"] == ["unknown_badge", "badge_and_pin", "suspended"]
    assert done.suspended == ["No Face (g)"]


def test_a_change_that_did_not_commit_does_not_count(site, recover, tmp_path):
    def fail(db):
        if db.info.get("touched"):
            raise OSError

    site.ok("PATCH", "employees/a", suspended=True)
    back_up(site.store, backup := tmp_path / "backup")
    event.listen(Session, "before_commit", fail)
    try:
        assert site.http.patch("/v1/employees/a", json={"suspended": False}).status_code == 503
    finally:
        event.remove(Session, "before_commit", fail)
    assert _try(recover(site, backup)[0], "a") == "suspended"


def test_doors_at_work_write_nothing_to_it_and_erased_people_leave_it(office):
    journal = office.store.journal
    office.as_door("front", "heartbeat")
    before = max(journal.numbers())
    assert outcome(office.knock(frame(), badge="0042"))[0] == "grant"
    assert outcome(office.knock(frame("visitor")))[0] == "deny"
    assert office.as_door("front", "heartbeat").is_success and max(journal.numbers()) == before
    assert "0042" in str(list(journal.entries())) and b"Employee" not in journal.path.read_bytes()
    office.ok("DELETE", "employees/e17")
    office.store.compact_journal()
    assert "'0042'" not in str(list(journal.entries()))

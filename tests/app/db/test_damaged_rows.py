"""One damaged row in each table in turn: others still enter, every job runs, doctor names it."""

import sqlite3
import threading
from contextlib import closing, contextmanager
from itertools import count

import pytest
from sqlalchemy import LargeBinary

from app.db.tables.base import Base
from app.db.tables.column_types import IsoMoment, Json, UtcTime
from app.db.tables.people import Employee, Lookalike
from app.services.operations import lifecycle
from app.services.operations.backups import back_up
from app.services.operations.damage import damaged_rows
from app.services.operations.doctor import diagnose
from app.services.operations.key_rotation import rotate_encryption_key
from tests.app.console.visitor import Visitor
from tests.app.operator import outcome, parts
from tests.app.scim.directory import Directory
from tests.app.services.imports.sending import run
from tests.app.services.people.test_invitations import answer, invite
from tests.photos import frame, photo

# The site cannot open without these two.
VITAL = ("wrapped_secret", "model_file")
PAGES = ("", "people", "approvals", "invitations", "import", "doors", "events", "settings/keys")
LISTS = ("employees", "doors", "schedules", "keys", "receivers", "imports", "events", "submissions")


def _fill(site):
    """Each table's first row belongs to the visitor `v`, or to the door `side`, where it can."""
    site.ok("PATCH", "settings", frame_days=5)
    site.ok("POST", "groups", id="guests", name="Guests", for_visitors=True)
    site.ok("POST", "buildings", id="north", name="North")
    site.ok("POST", "schedules", id="never", name="Never", periods=[])
    site.add_door("side", rules=[{"group": "guests"}], mode="badge_and_face", lockout=False)
    site.add_door(
        rules=[
            {"group": "guests", "schedule": "never"},
            {"group": "everyone", "schedule": "never"},
            {"group": "everyone"},
        ],
        lockout=False,
    )
    site.enrol("v", [photo("visitor")], badge="5", groups="guests", valid_until="2999-01-01")
    site.enrol()
    site.enrol_without_face()
    assert outcome(site.knock(frame("visitor"), door="side", badge="5", visit="one"))[0] == "grant"
    site.ok("POST", "employees/v/lost-badge")
    answer(site, invite(site, "v"), "visitor")
    (scim := Directory(site)).add_group("Lab", scim.add_user("ann"), scim.add_user("bo"))
    run(site, "id,name\ngone,Gone\n")
    site.ok("DELETE", "employees/gone")
    site.ok("POST", "receivers", url="http://127.0.0.1:1/", kind="decision", door_id="side")
    subjects = {"x-api-key": site.ok("POST", "keys", name="C", role="recognition")["key"]}
    face = parts("file", [photo("visitor")])
    site.http.post("/api/v1/recognition/faces?subject=s", files=face, headers=subjects)
    admin = Visitor.signed_in(site, username="first")
    code = admin.post("/console/doors/side/kiosk", name="K").text.split('id="pairing-code"')[1]
    Visitor(site).post("/kiosk/pair", code=code.partition(">")[2].partition("<")[0])
    with site.store.writing() as write:
        people = {who.id: who for who in write.db.query(Employee)}
        people["v"].is_visitor = True
        write.db.add(Lookalike(employee_uid=people["v"].uid, other_uid=people["ann"].uid))
    return scim, Visitor.signed_in(site)


def _damage(table):
    """Every value that has a form is garbled. A table with none gets a row that points nowhere."""
    garbled = {}
    for column in (one for one in table.columns if one.name not in VITAL):
        if isinstance(column.type, LargeBinary):
            garbled[column.name] = b"garbled" * 9
        elif isinstance(column.type, Json | UtcTime | IsoMoment) or (table.name, column.name) == (
            "visits",
            "state",
        ):
            garbled[column.name] = "{garbled"
    return garbled or {link.parent.name: "nowhere" for link in table.foreign_keys}


@contextmanager
def _damaged(file, table, values):
    assign = ", ".join(f'"{name}" = ?' for name in values)
    # The tests' own key is the first.
    skip = "WHERE uid != 'first-admin'" * (table == "keys")
    with closing(sqlite3.connect(file, timeout=30, isolation_level=None)) as db:
        names = ", ".join(f'"{name}"' for name in values)
        first = db.execute(f"SELECT rowid, {names} FROM {table} {skip} ORDER BY rowid").fetchone()
        assert first, f"{table} is empty"
        db.execute(f"UPDATE {table} SET {assign} WHERE rowid = ?", (*values.values(), first[0]))
        yield
        db.execute(f"UPDATE {table} SET {assign} WHERE rowid = ?", (*first[1:], first[0]))


@pytest.mark.slow
def test_one_damaged_row_stays_one_rows_fault(sqlite_only, start, monkeypatch, tmp_path):
    jobs, numbers = {}, count()
    monkeypatch.setattr(
        lifecycle, "_repeat", lambda _, __, job: jobs.update({threading.current_thread().name: job})
    )
    site = start(scim=True, compreface=True)
    scim, admin = _fill(site)
    assert list(damaged_rows(site.store)) == [] and len(jobs) > 10
    tables = {table.name: _damage(table) for table in Base.metadata.sorted_tables}
    del tables["templates"]  # a cache that mends itself: see test_stored_templates.py
    only_text = {"buildings", "groups", "notices", "erasures", "erased_ids"}
    assert {name for name, values in tables.items() if not values} == only_text
    # Jobs may rightly delete a damaged row, and with it its children, so those go first.
    for table in [name for name in reversed(tables) if name not in only_text]:
        with _damaged(site.store.settings.database_file, table, tables[table]):
            assert any(text.startswith(f"In {table},") for text in damaged_rows(site.store)), table
            assert outcome(site.knock(frame(number=next(numbers))))[0] == "grant", table
            assert outcome(site.present(badge="77", pin="024680"))[0] == "grant", table
            for path in (*(f"/v1/{one}" for one in LISTS), *(f"/console/{one}" for one in PAGES)):
                client = site.http if path.startswith("/v1") else admin.http
                assert client.get(path).status_code == 200, (table, path)
            assert scim.ok("GET", "Users")["totalResults"] == 2, table
            if table == "employees":
                assert any(
                    "the row v is damaged" in one.text for one in diagnose(site.store.settings)
                )
                rotate_encryption_key(site.store)
                back_up(site.store, tmp_path / "backup")
            for job in jobs.values():
                job()
    assert len(site.ok("GET", "employees/v")["photos"]) == 1  # no damaged date erased a face

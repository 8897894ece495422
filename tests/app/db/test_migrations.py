"""What migration 0004 makes of a site that the first release filled, with its own code."""

import re
import subprocess
from datetime import UTC, datetime

import httpx
import pytest

from app.cli.local_server import local_server
from app.db.database import Database
from app.db.schema import migrating
from app.db.tables.site import SiteState
from app.services.audit.integrity import verify
from tests.app.console.visitor import PASSWORD, Visitor
from tests.app.operator import Operator, bearer
from tests.photos import ROOT, frame


def _fill(server, http):
    """Returns a key that the account `ann` issued."""
    site = Operator(http, server.admin_key)
    site.enrol()
    site.add_door("chosen", mode="badge_and_face", false_accept_rate=1e-4)
    site.add_door("default", mode="badge_and_face")
    site.add_door()
    for number in (0, 1):
        site.knock(frame(number=number))
        site.knock(frame("visitor"))
        site.ok("POST", "lockdown")
    site.ok("DELETE", "lockdown")
    site.ok("POST", "doors/front/unlock")

    def post(url, **fields):
        token = re.search(r'"csrf-token" content="(\w+)"', http.get("/console/sign-in").text)[1]
        form = {name: (None, value) for name, value in fields.items()}
        return http.post(url, files=form, headers={"X-CSRF-Token": token}).text

    post(server.first_account_link, username="ann", password=PASSWORD)
    return re.search(
        r"postern_admin_[\w-]+", post("/console/settings/keys", name="K", role="admin")
    )[0]


def test_a_released_sites_log_doors_and_keys_gain_what_is_new(tmp_path, start, monkeypatch):
    archive = subprocess.run(["git", "archive", "f9cd47b"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the first release's commit, which this copy's history lacks")
    (release := tmp_path / "release").mkdir()
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=release, check=True)
    monkeypatch.setenv("PYTHONPATH", str(release))
    with (
        local_server(tmp_path / "data") as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http,
    ):
        anns_key = bearer(_fill(server, http))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    site = start()
    assert verify(site.store, site.store.settings.checkpoints).fault is None
    events = site.items("events")[::-1]
    assert [(one["reason"], one["identified"], one["collected"]) for one in events] == [
        *(("matched", True, None), ("no_match", False, None)),
        *(("lockdown", True, None), ("lockdown", False, None), ("remote_unlock", False, None)),
    ]
    doors = [site.ok("PATCH", f"doors/{id}", mode="face") for id in ("chosen", "default")]
    assert [door["false_accept_rate"] for door in doors] == [1e-4, 1e-3]
    assert site.http.get("/v1/keys", headers=anns_key).is_success
    admin = Visitor.signed_in(site)
    admin.http.delete("/console/settings/accounts/ann", headers=admin.headers)
    assert site.http.get("/v1/keys", headers=anns_key).status_code == 401
    assert sum(bool(key["revoked_at"]) for key in site.items("keys")) == 1


def test_a_clock_that_leaps_at_the_upgrade_is_noticed(tmp_path, new_database):
    database = Database(new_database() or f"sqlite:///{tmp_path}/postern.db")
    with migrating(database, "0002") as db:
        for statement in (
            "INSERT INTO site (id, generation, wrapped_secret, revision, model_checksum, lockdown,"
            " privacy, head_number, head_link, anchor_number, anchor_link, needs_scrub)"
            " VALUES (1, '', '', 0, '', false, '{}', 1, '', 0, '', false)",
            "INSERT INTO events (number, id, time, kind, reason, actor, details, mac)"
            " VALUES (1, '', '2020-02-03 04:05:06.000000', 'change', '', 'host', '{}', '')",
        ):
            db.connection().exec_driver_sql(statement)
    with migrating(database) as db:
        assert db.get(SiteState, 1).clock_trusted_at == datetime(2020, 2, 3, 4, 5, 6, tzinfo=UTC)

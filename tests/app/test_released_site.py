"""Sites that the released commits filled, each with its own code, under today's."""

import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import date, timedelta
from itertools import count
from urllib.parse import urlsplit

import httpx
import pytest

from app.cli.local_server import local_server
from app.services.audit.integrity import verify
from app.services.operations.backups import restore
from app.services.operations.damage import damaged_rows
from app.services.operations.doctor import diagnose
from app.settings import Settings
from ml.models.model_file import load_model
from ml.models.shipped import SHIPPED_MODEL
from tests.app.cli.test_commands import postern
from tests.app.operator import Operator, outcome, parts
from tests.app.scim.directory import Directory
from tests.app.services.imports.sending import results, run
from tests.photos import ROOT, frame, photo

MODEL_FILES = {"f9cd47b": "postern.safetensors", "1f00f4e": "sface.safetensors"}
# These are worked out for each reply, or are gone from it.
NOT_AS_STORED = {"warnings", "last_granted_at", "liveness_threshold", "scene"}


def _checkout(commit, tmp_path):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {commit}, which this copy's history lacks")
    (folder := tmp_path / "release").mkdir()
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@contextmanager
def _serving(release, data, monkeypatch, **settings):
    monkeypatch.setenv("POSTERN_DATA_DIR", str(data))
    with monkeypatch.context() as released:
        released.setenv("PYTHONPATH", str(release))
        with (
            local_server(data, **settings) as server,
            httpx.Client(base_url=server.url, timeout=60) as http,
        ):
            yield Operator(http, server.admin_key)


def _decisions(site, number):
    asked = (("employee-3", {}), ("visitor", {}), ("visitor", {"badge": "0042"}))
    return [outcome(site.knock(frame(name, number), **fields))[0] for name, fields in asked]


def _fill_rights(site):
    """With a visitor as that release made them: an employee with a last day."""
    site.ok("POST", "groups", id="lab", name="Lab")
    site.add_door("lab", rules=[{"group": "lab"}])
    kinds = {
        "visitor": {"valid_until": "2999-01-01"},
        "gone": {"valid_until": "2020-01-01"},
        "leaver": {"suspended": True},
        "chemist": {"groups": ["lab"]},
    }
    for id, changes in kinds.items():
        site.enrol_without_face(id, badge=id)
        site.ok("PATCH", f"employees/{id}", **changes)
    rights = _rights(site)
    assert set(rights.values()) == {"allowed", "not_allowed", "expired", "suspended"}
    assert rights["visitor", "front"] == "allowed"
    return rights


def _rights(site):
    return {
        (who["id"], door): site.ok("GET", f"doors/{door}/check?employee_id={who['id']}")["reason"]
        for who in site.items("employees")
        for door in ("front", "lab")
    }


def _fill_second_release(site):
    """What only the second release could store. Returns a link that is still open."""
    scim = Directory(site)
    scim.add_group("Gym", scim.add_user("ann"), scim.add_user("bo", active=False))
    site.ok("POST", "groups", id="guests", name="Guests", for_visitors=True)
    visit = {"name": "Guest", "host": "e17", "group": "guests", "badge": "500"}
    visit["valid_until"] = str(date.today() + timedelta(days=5))
    assert site.http.post("/v1/visitors", files={k: (None, v) for k, v in visit.items()}).is_success
    run(site, "id,name\nimported,Imported\n")
    return urlsplit(site.ok("POST", "employees/ann/invitations")["url"]).path


def _stored(site, *more):
    lists = {name: site.items(name) for name in ("employees", "groups", "doors", "events", *more)}
    for item in (*lists["employees"], *lists["doors"]):
        for name in item.keys() & NOT_AS_STORED:
            del item[name]
    return lists


def _holds(now, then):
    """Whether everything in `then` is still there. A reply may have gained fields."""
    if isinstance(then, dict):
        return all(_holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(_holds, now, then))
    assert now == then
    return True


def _assert_photos_are_known_again(site):
    """That release cropped them a little differently."""
    enrolled = {f"e17/{n}.jpg": photo(f"employee-{n}") for n in (1, 2)}
    added = site.http.post("/v1/employees/e17/photos", files=parts("photos", enrolled.values()))
    assert [one["reason"] for one in added.json()["verdicts"]] == ["duplicate"] * 2
    imported = run(site, "id,name\ne17,Employee\n", enrolled, consent="true")
    assert results(imported) == {"e17": "unchanged"}


@pytest.mark.peers
@pytest.mark.parametrize("commit", MODEL_FILES)
def test_a_released_site_backup_and_model_file_open_whole(
    commit, tmp_path, start, monkeypatch, new_database
):
    release, data, backup = _checkout(commit, tmp_path), tmp_path / "data", tmp_path / "site.backup"
    is_second = commit == "1f00f4e"
    more = ["imports"] * is_second
    with _serving(release, data, monkeypatch, scim=is_second) as old:
        model = old.http.get("/readyz").json()["model"]
        assert old.enrol().is_success and old.enrol_without_face().is_success
        old.add_door(lockout=False)
        _fill_rights(old)
        link, reader = is_second and _fill_second_release(old), old.key_for("auditor")
        assert _decisions(old, 0) == ["grant", "deny", "deny"]
        postern("backup", backup, cwd=release)
        backed_up, rights = _stored(old, *more), _rights(old)
        old.ok("DELETE", "employees/chemist")
        old.ok("PATCH", "employees/n1", suspended=True)
        old.ok(
            "DELETE", f"keys/{[k for k in old.items('keys') if k['role'] == 'auditor'][0]['id']}"
        )
        last = _stored(old, *more)
    assert load_model(release / "ml" / "models" / MODEL_FILES[commit]).id == model

    def restored(name, journals):
        moved = {"data_dir": tmp_path / name, "database_url": new_database()}
        moved["encryption_key_file"] = data / "encryption.key"
        restore(Settings(**moved), backup, journals, replace=False)
        return start(scim=True, **moved)

    def assert_later_changes_hold(site):
        people = {one["id"]: one["suspended"] for one in site.items("employees")}
        assert ("chemist" in people, people["n1"], people["e17"]) == (False, True, False)
        assert site.http.get("/v1/doors", headers=reader).status_code == 401

    copy = restored("copy", [])
    assert _holds(_stored(copy, *more), backed_up) and _rights(copy) == rights
    if is_second:  # the first release kept no removals
        assert_later_changes_hold(restored("by its events", [data / "removals.jsonl"]))
    site = start(scim=True)
    assert _holds(_stored(site, *more), last)
    assert not link or site.http.get(link).is_success
    for one in (site, copy):
        one.keys = old.keys
        assert one.http.get("/readyz").json()["model"] == model
        assert _decisions(one, 1) == ["grant", "deny", "deny"]
        assert verify(one.store, one.store.settings.checkpoints).fault is None
        assert list(damaged_rows(one.store)) == []
    assert outcome(copy.present(badge="77", pin="024680")) == ("grant", "badge_and_pin")
    assert outcome(site.knock(frame())) == ("retry", "repeated_frame")
    _assert_photos_are_known_again(site)
    site.store.compact_journal()
    if is_second:
        assert_later_changes_hold(restored("by the journal", [data / "removals.jsonl"]))


@pytest.mark.peers
def test_the_first_releases_site_switches_model_while_serving_and_switches_back(
    tmp_path, start, monkeypatch
):
    with _serving(_checkout("f9cd47b", tmp_path), tmp_path / "data", monkeypatch) as old:
        first = old.http.get("/readyz").json()["model"]
        assert old.enrol().is_success
        old.add_door(lockout=False)
    site, numbers = start(), count(1)
    site.keys = old.keys
    assert any("model use" in one.text for one in diagnose(site.store.settings))
    models = {"shipped": load_model(SHIPPED_MODEL).id, "resnet29": first}
    for number, (name, model) in enumerate(models.items(), start=1):
        with ThreadPoolExecutor(1) as pool:
            switch = pool.submit(postern, "model", "use", name)
            while not switch.done():
                assert outcome(site.knock(frame("visitor")))[0] == "deny"
                # Frames come round again if the switch is slow, and then they are repeats.
                said = outcome(site.knock(frame(number=20 + next(numbers) % 20)))
                assert said in (("grant", "matched"), ("retry", "repeated_frame"))
                wait([switch], timeout=1)
        assert model in switch.result()
        assert outcome(site.knock(frame(number=160 + 5 * number)))[0] == "grant"
        assert site.items("events")[0]["model_id"] == model

import shutil

import pytest

from app.db import database
from app.services.audit.integrity import Checkpoints, verify
from app.services.operations.backups import back_up, restore
from app.settings import Settings
from ml.types import InputError
from tests.app.cli.test_commands import postern
from tests.app.operator import bearer, outcome
from tests.photos import frame, photo


@pytest.fixture
def backup(office, tmp_path):
    office.enrol("v", [photo("visitor")], badge="7")
    office.enrol_without_face()
    back_up(office.store, file := tmp_path / "site.backup")
    return file


def _answers(site):
    replies = [site.knock(frame(name)) for name in ("employee-3", "visitor")]
    replies.append(site.present(badge="77", pin="024680"))
    return [reply.json() | {"event_id": None} for reply in replies]


def _restart(start, office, **settings):
    again = start(**settings)
    again.keys = office.keys
    return again


@pytest.mark.parametrize("target", ["sqlite", "postgres"])
def test_a_restored_site_gives_the_same_decisions(office, backup, start, tmp_path, target, request):
    key = office.store.settings.key_file
    assert key.read_bytes().strip() not in backup.read_bytes()
    assert backup.stat().st_mode & 0o077 == 0
    url = request.getfixturevalue("postgres").new_database() if target == "postgres" else ""
    moved = {"data_dir": tmp_path / "new", "database_url": url, "encryption_key_file": key}
    assert not restore(Settings(**moved), backup, [], replace=False).reconciled.known_until
    restored = _restart(start, office, **moved)
    assert (answers := _answers(restored)) == _answers(office)
    assert [one["decision"] for one in answers] == ["grant"] * 3
    assert verify(restored.store, restored.store.settings.checkpoints).fault is None


def test_later_erasures_and_revocations_hold_after_a_restore(office, backup, start):
    reader, settings = office.key_for("auditor"), office.store.settings
    back_up(office.store, backup := backup.with_name("second"))
    office.ok("DELETE", f"keys/{office.items('keys')[-1]['id']}")
    office.ok("DELETE", "employees/v")
    first_photo = office.ok("GET", "employees/e17")["photos"][0]["id"]
    office.ok("DELETE", f"employees/e17/photos/{first_photo}")
    office.ok("POST", "employees/e17/lost-badge")
    office.ok("PATCH", "employees/n1", suspended=True)
    office.ok("PATCH", "doors/front", false_accept_rate=1e-5)
    Checkpoints(office.store).write()

    found = restore(settings, backup, [settings.removals], replace=True).reconciled
    assert found.known_until and (found.suspended, found.lost) == ([], [])
    assert office.knock(frame()).status_code == 503  # it still holds the other site's gallery
    site = _restart(start, office)
    assert site.http.get("/v1/doors", headers=reader).status_code == 401
    assert [one["reason"] for one in _answers(site)] == ["matched", "no_match", "suspended"]
    assert outcome(site.knock(frame(number=1), badge="0042")) == ("deny", "badge_lost")
    assert len(site.ok("GET", "employees/e17")["photos"]) == 1
    assert site.ok("GET", "doors/front")["false_accept_rate"] == 1e-5
    assert verify(site.store, settings.checkpoints).fault is None


def test_a_key_that_was_rotated_or_a_face_that_was_withdrawn_stays_gone(office, backup, start):
    office.ok("DELETE", "employees/e17/consent")
    office.ok("POST", f"keys/{office.items('keys')[-1]['id']}/rotate")
    settings = office.store.settings
    for _ in range(2):
        restore(settings, backup, [settings.removals], replace=True)
        site = start()
        assert site.ok("GET", "employees/e17")["photos"] == []
        old_key = bearer(office.keys["front"])
        assert site.http.post("/v1/doors/front/heartbeat", headers=old_key).status_code == 401


def test_a_restore_that_cannot_work_changes_nothing(office, backup, tmp_path):
    settings, (cut, empty, key) = office.store.settings, (tmp_path / name for name in "abc")
    cut.write_bytes(backup.read_bytes()[:300_000])
    empty.touch()
    key.write_text("0" * 64)
    wrong_key = settings.model_copy(update={"encryption_key_file": key})
    office.ok("POST", "lockdown")
    for chosen, file, replace, cause in (
        (settings, backup, False, "--replace"),
        (wrong_key, backup, True, "not the key"),
        *((settings, file, True, "not a whole") for file in (cut, empty, key)),
    ):
        with pytest.raises(InputError, match=cause):
            restore(chosen, file, [], replace=replace)
    with pytest.raises(InputError, match="exists"):
        back_up(office.store, settings.key_file)
    assert outcome(office.knock(frame())) == ("deny", "lockdown")


@pytest.mark.slow
def test_the_commands_move_a_site_and_say_what_they_cannot_know(
    office, tmp_path, monkeypatch, new_database
):
    monkeypatch.setenv("POSTERN_DATA_DIR", str(office.store.settings.data_dir))
    assert "has not run" in postern("doctor")
    postern("backup", tmp_path / "site.backup")
    assert "has not run" not in postern("doctor")
    office.ok("DELETE", "employees/e17")

    monkeypatch.setenv("POSTERN_DATA_DIR", str(tmp_path / "new"))
    monkeypatch.setenv("POSTERN_DATABASE_URL", new_database())
    assert "fault" in postern("doctor", status=1)
    assert "is missing" in postern("restore", tmp_path / "site.backup", status=2)
    shutil.copy(office.store.settings.key_file, tmp_path / "new")
    assert "may be back" in postern("restore", tmp_path / "site.backup")
    assert "1 templates open" in postern("doctor")
    removals = ("--removals", office.store.settings.removals)
    said = postern("restore", tmp_path / "site.backup", "--replace", *removals)
    assert "Rights are as they were" in said and "Warning" not in said
    assert "0 templates open" in postern("doctor")


def test_a_full_disk_is_named_and_leaves_no_backup(office, tmp_path, monkeypatch):
    limited = (*database._PRAGMAS, "PRAGMA max_page_count = 20")
    monkeypatch.setattr(database, "_PRAGMAS", limited)
    (folder := tmp_path / "out").mkdir()
    with pytest.raises(InputError, match="disk is full.* MB are free"):
        back_up(office.store, folder / "site.backup")
    assert list(folder.iterdir()) == []

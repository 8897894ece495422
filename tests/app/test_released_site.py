"""A site that the released commit filled, with that commit's own code, under today's."""

import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC
from itertools import count

import httpx
import pytest

from app.cli.local_server import local_server
from app.services.audit.integrity import verify
from app.services.operations.backups import restore
from app.services.operations.doctor import diagnose
from app.services.operations.overview import overview
from app.settings import Settings
from ml.models.model_file import load_model
from ml.models.shipped import SHIPPED_MODEL
from ml.runtime.downloads import RESNET29, SFACE, YUNET
from tests.app.cli.test_commands import postern
from tests.app.operator import Operator, outcome
from tests.photos import MODELS, ROOT, frame

RELEASE = "f9cd47b"
RELEASED_MODEL = "71b6fe3d8b861e88"


@pytest.fixture
def release(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE}, which this copy's history lacks")
    (folder := tmp_path / "release").mkdir()
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def _decisions(site, number=0):
    """Each with its score and threshold."""
    found = []
    for name, fields in (("employee-3", {}), ("visitor", {}), ("visitor", {"badge": "0042"})):
        said, event = outcome(site.knock(frame(name, number), **fields)), site.items("events")[0]
        found.append((said, pytest.approx((event["score"], event["threshold"]), abs=1e-4)))
    return found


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


def _scores(decisions):
    return [(said, scores.expected) for said, scores in decisions]


def test_a_released_site_keeps_its_model_switches_while_serving_and_switches_back(
    release, tmp_path, start, monkeypatch, new_database
):
    data, backup = tmp_path / "data", tmp_path / "site.backup"
    monkeypatch.setenv("POSTERN_DATA_DIR", str(data))
    with monkeypatch.context() as released:
        released.setenv("PYTHONPATH", str(release))
        with local_server(data) as server, httpx.Client(base_url=server.url, timeout=60) as http:
            old = Operator(http, server.admin_key)
            assert old.http.get("/readyz").json()["model"] == RELEASED_MODEL
            assert old.enrol().is_success and old.enrol_without_face().is_success
            old.add_door(lockout=False)
            rights = _fill_rights(old)
            postern("backup", backup, cwd=release)
            before = _decisions(old)
    assert [said[0] for said, _ in before] == ["grant", "deny", "deny"]
    assert load_model(release / "ml" / "models" / "postern.safetensors").id == RELEASED_MODEL

    # The folder lacks SFace, and nothing may be downloaded.
    (old_weights := tmp_path / "weights").mkdir()
    for download in (RESNET29, YUNET):
        (old_weights / download.name).symlink_to(MODELS / download.name)
    monkeypatch.setattr("pooch.retrieve", lambda *_, **__: pytest.fail("it downloaded"))
    moved = {"data_dir": tmp_path / "restored", "database_url": new_database()}
    moved |= {"encryption_key_file": data / "encryption.key", "model_dir": old_weights}
    restore(Settings(**moved), backup, [], replace=False)
    restored, site = start(**moved), start(model_dir=old_weights)
    restored.keys = site.keys = old.keys
    assert _rights(site) == _rights(restored) == rights
    assert _scores(_decisions(restored)) == before
    assert _scores(_decisions(site)) == [(("retry", "repeated_frame"), before[0][1]), *before[1:]]
    assert outcome(site.present(badge="77", pin="024680")) == ("grant", "badge_and_pin")
    assert verify(site.store, site.store.settings.checkpoints).fault is None
    assert "model use sface" in overview(site.store, UTC).model_advice
    assert any("model use sface" in one.text for one in diagnose(site.store.settings))

    (old_weights / SFACE.name).symlink_to(MODELS / SFACE.name)  # that replica follows the switch
    site, numbers = start(), count(1)
    site.keys = old.keys
    models = {"sface": load_model(SHIPPED_MODEL).id, "resnet29": RELEASED_MODEL}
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
        assert bool(overview(site.store, UTC).model_advice) == (name == "resnet29")
    assert _scores(_decisions(site))[1:] == before[1:]

from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import update

from app.db.tables.access import ConfirmedFrame
from app.db.tables.people import Embedding, Photo
from app.services.operations import model_switch
from app.services.recognition.engine import Engine
from app.services.storage.store import Store
from ml.matching.cohort import CalibrationCohort
from ml.models.model_file import save_model
from ml.models.shipped import SHIPPED_MODEL
from ml.recognition.recogniser import Reading
from ml.types import InputError, ModelError
from ml.vision.damage import mask
from ml.vision.faces import find_face
from tests.app.operator import outcome
from tests.photos import encode, frame, photo, portrait


@pytest.fixture(scope="module")
def other(model, tmp_path_factory):
    """The shipped model with fewer draws, whose embeddings cannot meet the shipped one's."""
    weights = replace(model.weights, draws={k: v[:5] for k, v in model.weights.draws.items()})
    path = tmp_path_factory.mktemp("model") / "other.safetensors"
    save_model(replace(model, weights=weights), path)
    return path


def _samples(site, name="employee-3", number=0):
    reply = site.knock(frame(name, number))
    assert outcome(reply)[0] == "grant"
    return reply.json()["uncertainty"]["samples"]


def _during_switch(monkeypatch, action):
    """Run `action` once, after the first photos are embedded."""
    embed_photo = model_switch._embed_photos

    def hooked(*arguments):
        found = embed_photo(*arguments)
        monkeypatch.setattr(model_switch, "_embed_photos", embed_photo)
        action()
        return found

    monkeypatch.setattr(model_switch, "_embed_photos", hooked)


def test_a_running_server_follows_a_switch_that_misses_no_newcomer(
    office, other, monkeypatch, start
):
    _during_switch(monkeypatch, lambda: office.enrol("v1", [photo("visitor")]))
    model_id = model_switch.use_model(Engine(Store(office.store.settings)), other).model_id
    assert (_samples(office), _samples(office, "visitor")) == (5, 5)
    assert office.count(Embedding) == 3
    assert start().http.get("/readyz").json()["model"] == model_id
    model_switch.use_model(Engine(Store(office.store.settings)), SHIPPED_MODEL)
    assert _samples(office, number=1) == 8


def test_an_interrupted_switch_leaves_the_old_model_serving(office, other, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    _during_switch(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        model_switch.use_model(Engine(Store(office.store.settings)), other)
    assert _samples(office) == 8
    office.http.delete("/v1/employees/e17")
    assert office.count(Embedding) == 0


def test_someone_erased_during_a_switch_stays_erased(office, other, monkeypatch):
    _during_switch(monkeypatch, lambda: office.http.delete("/v1/employees/e17"))
    model_switch.use_model(Engine(Store(office.store.settings)), other)
    assert office.count(Embedding) == 0
    assert outcome(office.knock(frame()))[0] == "deny"


def test_a_server_takes_up_the_model_setting(office, other, start):
    start(model=other)
    assert _samples(office) == 5
    start(model="shipped")
    assert _samples(office, number=1) == 8


def test_a_switch_finds_lookalikes_and_masked_photos_that_were_enrolled_before(
    office, other, monkeypatch
):
    face = portrait("visitor")
    landmarks = find_face(office.engine.loaded.recogniser.detector, face).detection.landmarks
    with monkeypatch.context() as lax:  # as under a model that noticed neither
        lax.setattr("app.services.people.enrolment.link_lookalikes", lambda *_, **__: None)
        lax.setattr(Reading, "enrolment_fault", None)
        office.enrol("twin", [photo("employee-3")])
        office.enrol("masked", [encode(mask(face, landmarks, 0.6, np.random.default_rng(1)))])
    done = model_switch.use_model(Engine(Store(office.store.settings)), other)
    assert [sorted(pair) for pair in done.lookalikes] == [["e17", "twin"]]
    assert office.ok("GET", "employees/twin")["lookalikes"] == ["e17"]
    listed = [one["id"] for one in office.items("employees", needs_new_photos=True)]
    assert done.need_photos == listed == ["masked"]


def test_a_door_that_had_tightened_its_threshold_keeps_that_over_a_switch(office, other):
    def thresholds():
        return {one["door"]: one["threshold"] for one in office.items("calibration")}

    office.enrol("v", [photo("visitor")], badge="7")
    office.add_door("side")
    assert outcome(office.knock(frame(), badge="0042"))[0] == "grant"
    with pytest.MonkeyPatch.context() as camera:  # on which strangers score a deviation higher
        learn = CalibrationCohort._learn
        camera.setattr(
            CalibrationCohort,
            "_learn",
            lambda self, frames, *gain: learn(self, frames, *gain).shifted(0 if gain else 1),
        )
        model_switch.use_model(Engine(Store(office.store.settings)), other)
    assert office.count(ConfirmedFrame) == 0
    assert thresholds()["front"] > thresholds()["side"] + 0.02


def test_a_damaged_crop_shuts_out_its_owner_and_does_not_stop_a_switch(office, other):
    with office.store.writing() as write:
        write.db.execute(update(Photo).values(sealed_crop=bytes(40)))
    office.enrol("v", [photo("visitor")])
    model_switch.use_model(Engine(Store(office.store.settings)), other)
    assert _samples(office, "visitor") == 5
    assert outcome(office.knock(frame(), badge="0042")) == ("deny", "template_damaged")


def test_a_broken_file_switches_nothing(office, other, tmp_path):
    (broken := tmp_path / "broken.safetensors").write_bytes(other.read_bytes()[:5000])
    with pytest.raises(ModelError, match="broken.safetensors"):
        model_switch.use_model(office.engine, broken)
    assert _samples(office) == 8


def test_a_model_calibrated_on_few_people_is_used_only_by_force(office, model, tmp_path):
    rough = replace(model, calibration=model.calibration.model_copy(update={"people": 12}))
    save_model(rough, path := tmp_path / "rough.safetensors")
    with pytest.raises(InputError, match="12 people.*--force"):
        model_switch.use_model(office.engine, path)
    assert office.engine.refresh().model.calibration.people > 12
    model_switch.use_model(office.engine, path, force=True)
    assert office.engine.refresh().model.calibration.people == 12

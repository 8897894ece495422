"""The texture and motion checks, and what a template learns under them."""

import io
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image, ImageChops

from app.db.tables.people import Photo
from ml.runtime import downloads
from ml.vision.decode import decode
from ml.vision.liveness import texture
from tests.app.operator import eventually, outcome
from tests.photos import encode, frame


@pytest.fixture
def sample(liveness_samples):
    def sample(name, number=0):
        data = (liveness_samples / f"image_{name}.jpg").read_bytes()
        if not number:
            return data
        image = Image.open(io.BytesIO(data))
        moved = image.crop((5 * number, 5 * number, *image.size))
        return encode(moved, quality=98, exif=image.getexif())

    return sample


@pytest.fixture
def guarded(start, models_with_liveness, sample):
    site = start(model_dir=models_with_liveness)
    assert site.enrol(photos=[sample("T1")]).status_code == 201
    return site


def test_a_door_for_single_frames_checks_their_texture_and_warns_of_screens(guarded, sample):
    assert "photo on a screen" in guarded.add_door(liveness="texture_only")["warnings"][0]
    assert outcome(guarded.knock(sample("T1")))[0] == "grant"
    assert outcome(guarded.knock(sample("F1")))[1] in ("spoof", "liveness_doubtful")
    assert outcome(guarded.knock(sample("F2"))) == ("deny", "spoof")


def test_a_spoof_ends_a_visits_chances(guarded, sample):
    guarded.add_door(liveness="texture_only")
    assert outcome(guarded.knock(sample("F2"), visit="1")) == ("deny", "spoof")
    assert outcome(guarded.knock(sample("T1"), visit="1"))[0] == "retry"
    assert outcome(guarded.knock(sample("T1"), visit="2"))[0] == "grant"


def test_log_records_an_attack_and_lets_it_through(start, models_with_liveness, sample):
    site = start(model_dir=models_with_liveness)
    site.enrol(photos=[sample("F2")])
    for mode in ("log", "enforce", "off"):
        site.add_door(mode, liveness=mode)
    assert outcome(site.knock(sample("F2"), door="enforce", badge="0042")) == ("deny", "spoof")
    assert outcome(site.knock(sample("F2"), door="log"))[0] == "grant"
    assert outcome(site.knock(sample("F2", 2), door="off"))[0] == "grant"
    off, log, _ = (event["liveness"] for event in site.items("events"))
    assert off is None and log < 0.1
    assert site.items("events")[1]["details"]["liveness"]["stopped_by"] == "spoof"
    assert {door["id"] for door in site.items("doors") if door["warnings"]} == {"log", "off"}


def test_a_texture_door_never_grants_a_face_without_the_weights(guarded, start, sample):
    guarded.add_door(liveness="texture_only")
    bare = start()
    bare.keys = guarded.keys
    assert outcome(bare.knock(sample("T1"))) == ("deny", "liveness_unavailable")
    assert "A face alone cannot open it" in bare.items("doors")[0]["warnings"][0]


def _learned(site):
    return sum(photo["learned"] for photo in site.http.get("/v1/employees/e17").json()["photos"])


def test_a_template_learns_only_when_asked_and_badged_and_can_be_reverted(guarded, sample, wait):
    guarded.add_door("plain", liveness="texture_only")
    guarded.add_door(liveness="texture_only", learn_templates=True)
    assert outcome(guarded.knock(sample("T1", 1), door="plain", badge="0042"))[0] == "grant"
    assert outcome(guarded.knock(sample("T1", 2)))[0] == "grant"
    assert _learned(guarded) == 0

    def score():
        guarded.knock(frame("visitor"))
        return guarded.items("events")[0]["score"]

    before = score()
    for number in (3, 4):  # once a day
        guarded.knock(sample("T1", number), badge="0042")
    assert _learned(guarded) == 1
    assert guarded.items("events", kind="change")[0]["reason"] == "template_learned"
    for number in range(5, 11):
        wait(guarded, days=1)
        guarded.knock(sample("T1", number), badge="0042")
    assert (_learned(guarded), guarded.count(Photo)) == (5, 6)
    assert score() != before
    guarded.http.delete("/v1/employees/e17/learned")
    assert (_learned(guarded), score()) == (0, before)


def test_a_template_does_not_learn_from_a_picture(start, models_with_liveness, sample):
    site = start(model_dir=models_with_liveness)
    site.enrol(photos=[sample("F2")])
    site.add_door(liveness="log", learn_templates=True)
    assert outcome(site.knock(sample("F2"), badge="0042"))[0] == "grant"
    assert _learned(site) == 0


def test_a_picture_that_moves_does_not_open_a_texture_door(guarded, sample):
    guarded.add_door(liveness="texture_only")
    guarded.engine.texture = lambda *_: 0.99  # a picture good enough to fool the networks
    person = decode(sample("T1"))
    tiles = np.random.default_rng(1).integers(40, 220, (6, 16, 3), np.uint8)
    room = Image.fromarray(tiles).resize((3 * person.width, person.height), Image.Resampling.BOX)
    room.paste(person, (person.width, 0))
    frames = [encode(ImageChops.offset(room, 15 * number, 0)) for number in range(2)]
    assert outcome(guarded.knock(*frames)) == ("retry", "flat_motion")
    assert outcome(guarded.knock(frames[0], frames[0]))[0] == "grant"


def test_the_weights_are_downloaded_at_start(
    start, liveness_samples, tmp_path, monkeypatch, caplog
):
    (makers := tmp_path / "makers").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=makers)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        local = [replace(file, url=url + file.name) for file in texture.MINIFASNETS]
        monkeypatch.setattr(texture, "MINIFASNETS", local)
        monkeypatch.setattr(downloads, "cache_dir", lambda: tmp_path / "cache")

        assert start(download_liveness=True).add_door(liveness=None)["liveness"] == "enforce"
        assert "Cannot download" in caplog.text and "Texture is not checked" in caplog.text

        shutil.copytree(liveness_samples, makers, dirs_exist_ok=True)
        site = start(download_liveness=True)
        eventually(lambda: site.engine.texture, seconds=120)
        server.shutdown()
    assert site.add_door("single", liveness="texture_only")["liveness"] == "texture_only"

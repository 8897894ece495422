"""A door with default settings opens to a face only once it has shown that it is alive."""

import io
import shutil
from datetime import timedelta
from itertools import islice

import numpy as np
import pytest
from PIL import Image, ImageChops

from app.db.tables.access import VisitRow
from app.services.access.recording import end_abandoned
from benchmarks.doors import presentations
from ml.runtime.downloads import FACE_MESH
from tests.app.operator import outcome
from tests.blinks import blink, landmarks_of
from tests.photos import MODELS, encode, frame, photo, portrait

BLINK, GRANT = ("retry", "blink_required"), ("grant", "matched")
UNPROVEN = ("challenge", "no_proof_of_life")


@pytest.fixture
def site(empty):
    """Its clock moves a tenth of a second with each frame."""
    assert empty.enrol(pin="1357").status_code == 201
    assert empty.add_door(liveness=None)["liveness"] == "enforce"
    empty.time = empty.store.now()
    empty.store.now = lambda: empty.time
    return empty


def play(site, frames, visit="v", step=0.1, **fields):
    replies = []
    for one in frames:
        site.time += timedelta(seconds=step)
        replies.append(site.knock(one, visit=visit, **fields))
        fields.pop("badge", None)
    return replies


def said(replies):
    return [outcome(reply) for reply in replies]


def hold_still(site, number=0, **fields):
    """The verdict on a photo that is held up for six seconds."""
    replies = play(site, [frame(number=number)] * 14, step=0.45, **fields)
    return next(reply for reply in replies if outcome(reply)[0] != "retry")


def test_a_blink_opens_the_door_in_colour_and_in_night_mode(site):
    replies = play(site, blink())
    assert said(replies) == [BLINK, BLINK, GRANT]
    assert [reply.json()["frame_interval"] for reply in replies] == [0.1, 0.1, 0.4]
    grey = [encode(Image.open(io.BytesIO(one)).convert("L")) for one in blink(number=4)]
    assert said(play(site, grey, "night"))[-1] == GRANT
    assert outcome(site.knock(*blink(number=8))) == GRANT
    details = [event["details"] for event in site.items("events")]
    assert [one["proof"] for one in details] == ["blink"] * 3
    assert details[-1]["visit"]["frames"] == 1  # the frames that waited were no further looks


def test_a_blink_on_the_way_to_the_door_counts(site):
    replies = play(site, blink(), near="0.6")
    assert {(*outcome(one), one.json()["visit"]) for one in replies} == {
        ("retry", "too_far", "waiting")
    }
    assert said(play(site, [frame()], near="0.2")) == [GRANT]

    play(site, blink(number=4), "passer-by", near="0.6")
    site.time += timedelta(seconds=3)
    end_abandoned(site.engine)
    assert site.count(VisitRow) == len(site.items("events")) == 1


def test_no_proof_is_a_challenge_that_a_badge_answers(site):
    asked = hold_still(site)
    assert outcome(asked) == UNPROVEN
    assert outcome(site.show_badge(asked, "0042")) == GRANT
    (event,) = site.items("events")
    assert event["details"]["proof"] == "badge"
    assert event["details"]["visit"]["challenge"] == "no_proof_of_life"
    assert outcome(site.knock(frame(number=4))) == ("challenge", "needs_more_frames")


def test_a_badge_and_face_door_takes_the_pin_too(site):
    site.ok("PATCH", "doors/front", mode="badge_and_face")
    asked = hold_still(site, badge="0042")
    assert outcome(asked) == outcome(site.show_badge(asked, "0042")) == UNPROVEN
    assert outcome(site.give_pin(asked, "1357")) == GRANT
    assert site.items("events")[0]["details"]["proof"] == "pin"
    assert outcome(site.knock(frame(number=4), badge="0042"))[0] == "challenge"
    asked = site.knock(frame(number=4))
    assert outcome(site.give_pin(asked, "1357"))[0] == "challenge"

    asked, *_ = play(site, blink(number=8), "blinks first")
    assert outcome(site.show_badge(asked, "0042")) == GRANT
    asked = play(site, [frame(number=12)], "blinks last")[0]
    assert outcome(site.give_pin(asked, "1357")) == BLINK
    assert said(play(site, blink(number=12), "blinks last"))[-1] == GRANT


def test_somebody_elses_blink_opens_nothing(site):
    photo_then_attacker = [frame(), *blink("visitor", 8)]
    assert said(play(site, photo_then_attacker))[-1] == ("retry", "visit_ended")
    walk_up = play(site, blink("visitor", 8), "blink first", near="0.6")
    assert GRANT not in said(walk_up + play(site, [frame()] * 3, "blink first"))

    def beside(bystander):
        scene = Image.new("RGB", (1120, 480))
        scene.paste(Image.open(io.BytesIO(bystander)), (600, 0))
        scene.paste(portrait("employee-3"), (260, 0))
        return encode(scene)

    assert set(said(play(site, map(beside, blink("visitor", 8) * 2), "beside"))) == {BLINK}


def test_nothing_done_to_a_picture_passes_for_a_blink(site):
    def picture(name):
        image = portrait(name)
        return presentations.Picture.of(np.asarray(image), landmarks_of(image), 80)

    rng, shown = np.random.default_rng(0), picture("employee-3")
    tricks = [trick(shown, rng) for trick in presentations.TRICKS]
    for number, trick in enumerate(
        [*tricks, presentations.in_turn(shown, picture("employee-1"), rng)]
    ):
        replies = said(play(site, islice(presentations.filmed(trick, rng), 10), f"v{number}"))
        assert BLINK in replies and GRANT not in replies, number


def test_a_video_in_someones_hand_moves_with_its_background(site):
    tiles = np.random.default_rng(1).integers(40, 220, (6, 16, 3), np.uint8)

    def in_room(data, moved):
        room = Image.fromarray(tiles).resize((900, 480), Image.Resampling.BOX)
        room.paste(Image.open(io.BytesIO(data)), (200, 0))
        return encode(ImageChops.offset(room, moved, 0))

    assert said(play(site, map(in_room, blink(), (0, 12, 24)))) == [BLINK] * 3
    assert said(play(site, map(in_room, blink(), (0, 0, 0)), "fixed"))[-1] == GRANT


def test_a_print_that_blinks_is_stopped_by_its_texture(site):
    site.engine.texture = lambda *_: 0.01
    assert said(play(site, blink())) == [BLINK] * 3
    assert outcome(hold_still(site)) == ("deny", "spoof")


def test_a_stranger_has_five_looks_however_many_frames_come(site):
    replies = said(play(site, [frame("visitor", number) for number in range(12)]))
    assert replies.index(("deny", "no_match")) == 8
    assert site.items("events")[0]["details"]["visit"]["frames"] == 5


def test_with_no_weights_a_face_alone_opens_nothing(start, tmp_path, caplog):
    shutil.copytree(MODELS, tmp_path / "models", ignore=lambda *_: [FACE_MESH.name])
    site = start(model_dir=tmp_path / "models")
    site.enrol(photos=[photo("employee-1")])
    door = site.add_door(liveness=None)
    assert door["liveness"] == "enforce"
    assert FACE_MESH.name in door["warnings"][0] and FACE_MESH.name in caplog.text
    assert outcome(site.knock(*blink(), visit="v")) == ("deny", "liveness_unavailable")
    assert outcome(site.knock(frame(), badge="0042")) == GRANT

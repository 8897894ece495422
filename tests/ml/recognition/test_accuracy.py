"""Floors on people whom the shipped model did not learn from. docs/results.md has the figures."""

from dataclasses import replace

import numpy as np
import pytest

from ml.evaluation.embedded import embed_photos
from ml.evaluation.protocol import Protocol, run_trials
from ml.folders import list_people
from ml.training.data.people import split_people
from ml.vision.damage import dark, motion_blur
from tests.photos import SHARED

CLEAN_FLOOR = 7.6  # each floor is about 5% under what the shipped model reaches


@pytest.fixture(scope="module")
def protocol(lfw):
    everyone = list_people(SHARED / "lfw" / "images", SHARED / "lfw" / "peopleDevTrain.txt", 20)
    held_out = [own[:3] for own in split_people(everyone, 0.2).validation if len(own) > 2]
    return Protocol({str(n): own for n, own in enumerate(held_out[:40])}, enrol=1)


@pytest.fixture(scope="module")
def clean(recogniser, protocol):
    return embed_photos(recogniser, protocol.paths, 1)


def _separation(recogniser, protocol, clean, probes=None):
    """How many of the strangers' standard deviations the median genuine score lies above them."""
    trials = run_trials(protocol, recogniser.model, clean, probes=probes)
    strangers = trials.scores[~trials.genuine & np.isfinite(trials.scores)]
    return (np.median(trials.scores[trials.genuine]) - strangers.mean()) / strangers.std()


def test_clean_photos_keep_their_accuracy_and_pass_the_gate(recogniser, protocol, clean):
    assert _separation(recogniser, protocol, clean) > CLEAN_FLOOR
    assert (clean.doubt > recogniser.model.gate.door_limit).mean() <= 0.01


@pytest.mark.parametrize(("damage", "floor"), [(dark, 6.0), (motion_blur, 4.15)])
def test_damaged_probes_keep_their_accuracy(recogniser, protocol, clean, damage, floor):
    rows = protocol.probe_rows
    probes = embed_photos(recogniser, [protocol.paths[row] for row in rows], 1, damage)
    assert _separation(recogniser, protocol, clean, (rows, probes)) > floor


def test_the_floor_fails_when_the_alignment_is_off(recogniser, protocol, monkeypatch):
    outputs = recogniser.embed.outputs

    def lower(crop):
        """By a sixth of the distance between the eyes."""
        step = np.linalg.norm(crop.landmarks[1] - crop.landmarks[0]) / 6
        return outputs(replace(crop, landmarks=crop.landmarks + (0, step)))

    monkeypatch.setattr(recogniser.embed, "outputs", lower)
    shifted = embed_photos(recogniser, protocol.paths, 1)
    assert _separation(recogniser, protocol, shifted) < CLEAN_FLOOR

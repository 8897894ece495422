"""Fit the doubt gate on held-out people, seen clean, damaged, masked and turned."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression

from ml.matching.calibration import ONE_TO_ONE_RATE
from ml.matching.scores import score_table
from ml.models.gate import DoubtGate, Logistic
from ml.models.model_file import Model
from ml.progress import track
from ml.recognition.embedder import Embedder
from ml.training.data.batches import Person, Rng
from ml.training.data.damage import cloth_mask, damage_at_random
from ml.types import Flags, Floats, PhotoError
from ml.vision.align import FaceCrop
from ml.vision.damage import dark, defocus, low_resolution, mask
from ml.vision.detect import Detector
from ml.vision.faces import find_face

_MIN_PEOPLE = 50  # with two photos or more; a gate fitted on fewer would refuse at random
_TEMPLATE_PHOTOS, _PROBES_EACH = 3, 4
# Clean photos from a webcam are more in doubt than the web photos that a gate is fitted on.
_DOOR_LIMIT, _ENROLMENT_LIMIT = 0.8, 0.4
_CLEAN_REFUSED = 0.005  # the share of clean photos that each check may cost an enrolment


class _Trial(NamedTuple):
    kind: str
    signs: Floats
    mouth: Floats
    is_missed: bool


def fit_gate(
    model: Model, embed: Embedder, detector: Detector, people: list[Person], seed: int
) -> DoubtGate | None:
    """None where there are too few people, or too few misses, to learn from."""
    people, rng = [crops for crops in people if len(crops) > 1], np.random.default_rng(seed)
    if len(people) < _MIN_PEOPLE:
        return None
    trials = [
        trial
        for crops in track(people, "Fitting the doubt gate")
        for trial in _trials(model, embed, detector, crops, rng)
    ]
    kinds, signs, mouths, is_missed = map(np.array, zip(*trials, strict=True))
    if not 0 < is_missed.mean() < 1:
        return None
    miss = _logistic(signs, is_missed, penalty=1)
    # Random damage may or may not cover the mouth, so it teaches nothing about masks.
    known = np.isin(kinds, ["clean", "poor", "masked"])
    covered = _logistic(mouths[known], kinds[known] == "masked", penalty=100)
    usual = np.quantile([miss(row) for row in signs[kinds == "clean"]], 1 - _CLEAN_REFUSED)
    return DoubtGate(
        miss=miss,
        door_limit=max(_DOOR_LIMIT, float(usual)),
        enrolment_limit=max(_ENROLMENT_LIMIT, float(usual)),
        mask=covered,
        mask_limit=0.5,
    )


def _trials(
    model: Model, embed: Embedder, detector: Detector, crops: Person, rng: Rng
) -> Iterator[_Trial]:
    count = min(len(crops) - 1, _TEMPLATE_PHOTOS)
    template = model.scorer.templates([np.stack([embed(c) for c in crops[:count]])])
    threshold = model.calibration.threshold(ONE_TO_ONE_RATE)
    for crop in crops[count : count + _PROBES_EACH]:
        for kind, image in _views(crop, rng):
            with suppress(PhotoError):  # each is searched afresh, as a door's frame would be
                face = find_face(detector, image, "central")
                found = embed.outputs(face.crop)
                score = score_table(model.scorer.probes(found.samples[None]), template)[0, 0]
                signs = found.error_signs(face.detection.score)
                yield _Trial(kind, signs, found.mouth, score < threshold)


def _views(crop: FaceCrop, rng: Rng) -> Iterator[tuple[str, Image.Image]]:
    image, points = crop.image, crop.landmarks
    masked = (mask if rng.random() < 0.3 else cloth_mask)(image, points, rng.random(), rng)
    fault = (dark, defocus, low_resolution)[rng.integers(3)]
    yield "clean", image
    yield "poor", fault(image, points, rng.random(), rng)
    yield "masked", fault(masked, points, rng.random() / 2, rng) if rng.random() < 0.5 else masked
    yield "damaged", damage_at_random(image, points, rng)
    if rng.random() < 0.5:
        yield "turned", image.rotate(90 * int(rng.integers(1, 4)))


def _logistic(features: Floats, labels: Flags, penalty: float) -> Logistic:
    """Fitted on standardised features, and returned for the raw ones."""
    centre, scale = features.mean(axis=0), features.std(axis=0) + 1e-6
    fit = LogisticRegression(C=1 / penalty, max_iter=1000).fit((features - centre) / scale, labels)
    weights = fit.coef_[0] / scale
    return Logistic(weights=tuple(weights.tolist()), bias=fit.intercept_[0] - weights @ centre)

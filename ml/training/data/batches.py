"""Batches for a Siamese network: pairs of photos, each seen clean and as a door might see it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from ml.models.record import Preprocessing
from ml.training.data.damage import damage_at_random
from ml.types import Floats, Indices, Pixels
from ml.vision.align import FaceCrop, apply_transform, warp

Rng = np.random.Generator
Person = list[FaceCrop]

_BORDER = 16  # room for misalignment, so that shifted chips show no black edge


@dataclass(frozen=True)
class Batch:
    clean: Pixels
    seen: Pixels
    people: Indices


class Augmenter:
    def __init__(self, preprocessing: Preprocessing, *, damage: float) -> None:
        self._side, self._damage = preprocessing.side, damage
        self._points = np.array(preprocessing.points) + _BORDER

    def canvas(self, crop: FaceCrop) -> Image.Image:
        return Image.fromarray(crop.align(self._points, self._side + 2 * _BORDER))

    def views(self, canvas: Image.Image, rng: Rng) -> tuple[Pixels, Pixels]:
        """The clean chip and the one seen, equally misaligned so that their features line up."""
        is_damaged = rng.random() < self._damage
        to_canvas = self._misalignment(1 if is_damaged else 0.4, rng)
        clean = warp(np.asarray(canvas), to_canvas, self._side)
        if not is_damaged:
            return clean, clean
        damaged = damage_at_random(canvas, self._points, rng)
        return clean, warp(np.asarray(damaged), to_canvas, self._side)

    def _misalignment(self, amount: float, rng: Rng) -> Floats:
        """The detector's landmarks wander, and more so on a poor frame."""
        zoom, angle, x, y = rng.normal(0, amount, 4) * (0.035, 0.03, 0.012, 0.014)
        matrix = np.array([[1 + zoom, -angle, 0], [angle, 1 + zoom, 0]])
        middle = np.full(2, self._side / 2)
        shift = np.array([x, y]) * self._side
        matrix[:, 2] = middle + _BORDER + shift - apply_transform(matrix, middle)
        return matrix


def plan_epoch(people: list[Person], size: int, rng: Rng) -> list[Indices]:
    """Batches of (person, photo) rows: every photo once, and a person's photos two at a time."""
    groups = [
        [(person, photo) for photo in pair]
        for person, photos in enumerate(people)
        for pair in np.array_split(rng.permutation(len(photos)), max(len(photos) // 2, 1))
    ]
    rows = np.array([row for group in rng.permutation(len(groups)) for row in groups[group]])
    # Equal sizes let the CPU's convolution library reuse its kernels; leftover photos are skipped.
    return [rows[start : start + size] for start in range(0, max(len(rows) - size, 0) + 1, size)]


def make_batch(
    people: list[Person], rows: Indices, augmenter: Augmenter, blend: float, rng: Rng
) -> Batch:
    canvases = _canvases(people, rows, augmenter, blend, rng)
    clean, seen = np.stack([augmenter.views(canvas, rng) for canvas in canvases], axis=1)
    return Batch(clean, seen, people=rows[:, 0])


def _canvases(
    people: list[Person], rows: Indices, augmenter: Augmenter, blend: float, rng: Rng
) -> Iterator[Image.Image]:
    """Blending two people makes a face never seen before, so a small set is not memorised."""
    partners = {
        person: (people[rng.integers(len(people))], rng.uniform(0.2, 0.5))
        for person in np.unique(rows[:, 0])
        if rng.random() < blend
    }
    for person, photo in rows:
        canvas = augmenter.canvas(people[person][photo])
        if person in partners:
            others, share = partners[person]
            canvas = Image.blend(canvas, augmenter.canvas(others[rng.integers(len(others))]), share)
        yield ImageOps.mirror(canvas) if rng.random() < 0.5 else canvas

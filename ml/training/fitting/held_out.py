"""The held-out people's photos, clean and damaged, and their embeddings."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ml.progress import track
from ml.recognition.embedder import Embedder
from ml.training.data.batches import Person
from ml.training.data.damage import damage_at_random
from ml.types import Floats, PhotoError
from ml.vision.align import FaceCrop
from ml.vision.detect import Detector
from ml.vision.faces import find_face

_MOST_PHOTOS = 10

Views = tuple[Person, Person]  # clean, then damaged


class HeldOut(NamedTuple):
    """One person's embeddings, each (photos, draws, size)."""

    clean: Floats
    damaged: Floats


def with_damage(people: list[Person], detector: Detector) -> list[Views]:
    """A person's photos are all damaged alike, as one camera's frames would be."""

    def damaged(crop: FaceCrop, seed: int) -> FaceCrop:
        image = damage_at_random(crop.image, crop.landmarks, np.random.default_rng(seed))
        with suppress(PhotoError):  # searched afresh, as a door's frame would be
            return find_face(detector, image, "central").crop
        return crop.showing(image)

    return [
        (crops[:_MOST_PHOTOS], [damaged(crop, seed) for crop in crops[:_MOST_PHOTOS]])
        for seed, crops in enumerate(track(people, "Damaging photos"))
    ]


def embed_people(embed: Embedder, people: list[Views], title: str) -> list[HeldOut]:
    return [
        HeldOut(*(np.stack([embed(crop) for crop in crops]) for crops in views))
        for views in track(people, title)
    ]

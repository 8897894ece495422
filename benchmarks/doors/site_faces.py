"""A face set as a site sees it: through a door's checks, and perhaps a poor camera."""

import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.faces import SETTINGS, People, cached
from ml.evaluation.protocol import Protocol
from ml.folders import map_photos
from ml.recognition.recogniser import Recogniser
from ml.types import Flags, Floats, PhotoError
from ml.vision.damage import dark, jpeg, low_resolution
from ml.vision.decode import decode
from ml.vision.faces import find_face


@dataclass(frozen=True)
class SiteFaces:
    protocol: Protocol
    embeddings: Floats  # a row for each of the protocol's photos
    usable: Flags  # the others are a `retry`


def site_faces(
    recogniser: Recogniser, people: People, *, worse_camera: bool, enrol: int = 3
) -> SiteFaces:
    protocol = Protocol(people, enrol)
    if not enrol:
        found = _embed(recogniser, protocol.paths, set(), worse_camera=worse_camera)
        return SiteFaces(protocol, *found)
    embeddings, usable = _embed(recogniser, protocol.paths, protocol.enrolling, worse_camera=False)
    if worse_camera:
        rows = protocol.probe_rows
        paths = [protocol.paths[row] for row in rows]
        embeddings[rows], usable[rows] = _embed(recogniser, paths, set(), worse_camera=True)
    return SiteFaces(protocol, embeddings, usable)


def _embed(
    recogniser: Recogniser, paths: list[Path], enrolling: set[Path], *, worse_camera: bool
) -> list[np.ndarray]:
    def compute() -> list[np.ndarray]:
        blank = recogniser.embed.warm_up(), False
        found = map_photos(
            partial(_one, recogniser, enrolling, worse_camera), paths, "Embedding", SETTINGS.threads
        )
        rows = [blank if isinstance(row, PhotoError) else row for row in found]
        return [np.array(column) for column in zip(*rows, strict=True)]

    return cached(recogniser, ("site", paths, worse_camera), compute)


def _one(
    recogniser: Recogniser, enrolling: set[Path], worse_camera: bool, path: Path
) -> tuple[Floats, bool]:
    photo = decode(path.read_bytes())
    if worse_camera:  # 16 pixels between the eyes, a third of the light, noise, and JPEG quality 23
        landmarks = find_face(recogniser.detector, photo, "central").detection.landmarks
        rng = np.random.default_rng(zlib.crc32(path.name.encode()))
        for damage in (low_resolution, dark, jpeg):
            photo = damage(photo, landmarks, 0.3, rng)
    reading = recogniser.read(photo, "central")
    if path in enrolling:
        return recogniser.embed.for_enrolment(reading.face.crop, reading.embedding), True
    return reading.embedding, not reading.door_fault

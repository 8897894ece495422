"""Video of people walking up to a door, drawn from still photos."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ml.recognition.recogniser import Recogniser
from ml.vision.faces import find_face
from scripts.rtsp import HEIGHT, WIDTH, Pixels

FACE_AT_ONE_METRE = 0.22  # of the frame's height: an 18 cm face, in a lens that sees 45 degrees
_START, _SPEED, _STEPS = 3.0, 1.2, 1.8  # metres, metres a second, and steps a second
_STEP_ASIDE = 0.4  # seconds to leave the frame
_GLANCE = 0.5  # seconds for which each photo is shown


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    centre: tuple[float, float]
    face_size: float

    @classmethod
    def read(cls, recogniser: Recogniser, path: Path) -> "Photo":
        image = Image.open(path).convert("RGB")
        face = find_face(recogniser.detector, image, "central").detection
        return cls(np.asarray(image)[..., ::-1].copy(), tuple(face.centre), face.size)


@dataclass(frozen=True)
class Walker:
    """Walks to `stop` metres, stands for `stay` seconds, and steps out of the frame."""

    photos: list[Photo]
    stop: float
    stay: float
    across: float = 0.5  # their place in the frame's width

    def reaches(self, metres: float) -> float:
        return (_START - metres) / _SPEED

    @property
    def seconds(self) -> float:
        return self.reaches(self.stop) + self.stay + _STEP_ASIDE

    def draw(self, canvas: Pixels, t: float) -> None:
        if t > self.seconds:
            return
        photo = self.photos[int(t / _GLANCE) % len(self.photos)]
        size = HEIGHT * FACE_AT_ONE_METRE / max(self.stop, _START - _SPEED * t)
        is_walking, phase = t < self.reaches(self.stop), 2 * math.pi * _STEPS * t
        sway = size * (0.12 if is_walking else 0.03)
        aside = max(0, t - self.seconds + _STEP_ASIDE) / _STEP_ASIDE
        x = WIDTH * (self.across + aside) + sway * math.sin(phase / 2)
        y = HEIGHT * 0.45 + sway * math.sin(phase)
        scale = size / photo.face_size
        small = cv2.resize(photo.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if is_walking or aside:  # motion blur
            small = cv2.blur(small, (1, max(1, round(size / 30))))
        centre = photo.centre[0] * scale, photo.centre[1] * scale
        place = cv2.getRotationMatrix2D(centre, 4 * math.sin(phase / 3), 1)
        place[:, 2] = place[:, 2] + np.subtract((x, y), centre)
        cv2.warpAffine(small, place, (WIDTH, HEIGHT), canvas, borderMode=cv2.BORDER_TRANSPARENT)


@dataclass(frozen=True)
class Clip:
    """A real video, of someone who is at the door from its first frame."""

    frames: list[Pixels]  # ten a second

    def reaches(self, metres: float) -> float:
        return 0

    @property
    def seconds(self) -> float:
        return len(self.frames) / 10

    def draw(self, canvas: Pixels, t: float) -> None:
        if t < self.seconds:
            canvas[:] = cv2.resize(self.frames[int(10 * t)], (WIDTH, HEIGHT))[..., ::-1]


Actor = Walker | Clip
_rng = np.random.default_rng(0)
_HALL = cv2.resize(_rng.integers(90, 170, (6, 8, 3), np.uint8), (WIDTH, HEIGHT))
_GRAIN = _rng.normal(0, 3, (7, HEIGHT, WIDTH, 3)).astype(np.int8)


def render(walkers: Sequence[Actor], t: float) -> Pixels:
    """The last walker is in front."""
    canvas = np.array(_HALL, np.uint8)
    for walker in walkers:
        walker.draw(canvas, t)
    grain = _GRAIN[int(t * 100) % len(_GRAIN)]
    return np.asarray(cv2.add(canvas, grain, dtype=cv2.CV_8U), np.uint8)

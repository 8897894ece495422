"""Simulated attacks: a picture in front of the camera, ten frames a second.

A trick changes the picture or the light on it, as an attacker might to fake a blink.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from ml.vision.align import fit_similarity
from ml.vision.damage import Rng
from ml.vision.detect import Detector
from ml.vision.pyramid import Pyramid

FRAMES = 52
_SIZE = (640, 480)
_Y, _X = np.indices(_SIZE[::-1], np.float32)


@dataclass(frozen=True)
class Picture:
    """A photo that fills the frame, from 0 to 1, and its five landmarks."""

    pixels: np.ndarray
    landmarks: np.ndarray

    @classmethod
    def of(cls, photo: np.ndarray, landmarks: np.ndarray, eye_distance: float) -> "Picture":
        to_frame = placing(landmarks, eye_distance)
        return cls(placed(photo, to_frame), landmarks @ to_frame[:, :2].T + to_frame[:, 2])

    @cached_property
    def unit(self) -> float:
        return float(np.linalg.norm(self.landmarks[1] - self.landmarks[0]))

    @cached_property
    def skin(self) -> np.ndarray:
        x, y = (self.landmarks[0] + (0, 0.5 * self.unit)).astype(int)
        return self.pixels[y - 3 : y + 4, x - 3 : x + 4].mean(axis=(0, 1))

    def target(self, rng: Rng) -> np.ndarray:
        """The two eyes or, less often, the mouth's corners."""
        return self.landmarks[:2] if rng.random() < 0.7 else self.landmarks[3:]


def placing(landmarks: np.ndarray, eye_distance: float) -> np.ndarray:
    scale = eye_distance / np.linalg.norm(landmarks[1] - landmarks[0])
    return np.c_[scale * np.eye(2), np.array(_SIZE) / 2 - scale * landmarks[2]]


def placed(photo: np.ndarray, to_frame: np.ndarray) -> np.ndarray:
    moved = cv2.warpAffine(photo, to_frame, _SIZE, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
    return moved.astype(np.float32) / 255


Trick = Callable[[Picture, Rng], Iterator[np.ndarray]]


def _pulses(rng: Rng) -> Iterator[float]:
    """From 0 to 1 and back, about as quickly and as often as a person could blink."""
    shapes = ([1], [1, 1], [0.5, 1, 0.5], [0.3, 0.7, 1, 1, 0.6], [0.6, 1, 1, 1])
    while True:
        yield from [0] * rng.integers(2, 6)
        yield from shapes[rng.integers(len(shapes))]


def _capsule(start: np.ndarray, end: np.ndarray, radius: float, softness: float) -> np.ndarray:
    mask = np.zeros(_SIZE[::-1], np.float32)
    cv2.line(mask, start.astype(int).tolist(), end.astype(int).tolist(), 1, round(2 * radius))
    return cv2.blur(mask, (round(softness) + 1,) * 2)[..., None]


def _passing(picture: Picture, rng: Rng, softness: float) -> Iterator[np.ndarray]:
    """One finger across both eyes, a fingertip on each, or one that sweeps over the face."""
    unit, (left, right), way = picture.unit, picture.target(rng), rng.integers(3)
    radius, along = rng.uniform(0.08, 0.22) * unit, right - left
    down = np.array([rng.uniform(-0.3, 0.3), rng.choice([-1, 1])]) * unit
    is_sliding = rng.random() < 0.5
    for number, pulse in enumerate(_pulses(rng)):
        away = (1 - pulse) * down * (1.5 if is_sliding else 10)
        if way == 0:
            yield _capsule(left - 0.3 * along + away, right + 4 * along + away, radius, softness)
        elif way == 1:
            tips = (eye + away for eye in (left, right))
            yield np.add(*(_capsule(tip, tip + 5 * down, 1.2 * radius, softness) for tip in tips))
        else:
            tip = left + along * (0.5 + 1.5 * np.sin(number / 2)) - 0.3 * down
            yield _capsule(tip, tip + 5 * down, radius, softness)


def untouched(picture: Picture, _: Rng) -> Iterator[np.ndarray]:
    while True:
        yield picture.pixels


def finger(picture: Picture, rng: Rng) -> Iterator[np.ndarray]:
    colour = (picture.skin * rng.uniform(0.8, 1.15)).astype(np.float32)
    for cover in _passing(picture, rng, rng.uniform(1, 8)):
        yield picture.pixels + cover.clip(0, 1) * (colour - picture.pixels)


def shadow(picture: Picture, rng: Rng) -> Iterator[np.ndarray]:
    depth = rng.uniform(0.3, 0.9)
    for cover in _passing(picture, rng, rng.uniform(3, 25)):
        yield picture.pixels * (1 - depth * cover.clip(0, 1))


def flicker(picture: Picture, rng: Rng) -> Iterator[np.ndarray]:
    depth, band = rng.uniform(0.2, 0.6), rng.uniform(0.5, 6) * picture.unit
    while True:
        wave = np.sin(2 * np.pi * (_Y[:, :1, None] / band + rng.random()))
        yield picture.pixels * (rng.uniform(0.6, 1.3) * (1 + depth * wave))


def glare(picture: Picture, rng: Rng) -> Iterator[np.ndarray]:
    """A lamp's reflection over both eyes, or a small one on each."""
    target, is_pair, strength = picture.target(rng), rng.random() < 0.5, rng.uniform(0.3, 1)
    spots = target if is_pair else target.mean(axis=0, keepdims=True)
    width = picture.unit * (rng.uniform(0.15, 0.35) if is_pair else rng.uniform(0.6, 1.5))
    light = np.sum([np.exp(-((_X - x) ** 2 + (_Y - y) ** 2) / width**2) for x, y in spots], axis=0)
    for pulse in _pulses(rng):
        yield picture.pixels + np.float32(strength * pulse) * light[..., None].astype(np.float32)


def blur(picture: Picture, rng: Rng) -> Iterator[np.ndarray]:
    reach = picture.unit * rng.uniform(0.08, 0.35) * np.array([(1, 1), (0, 1), (1, 0)])
    size = reach[rng.integers(3)]
    for pulse in _pulses(rng):
        yield cv2.blur(picture.pixels, (pulse * size + 1).astype(int).tolist())


def noise(picture: Picture, rng: Rng) -> Iterator[np.ndarray]:
    level, grain = rng.uniform(0.04, 0.15), int(rng.choice([1, 2, 4]))
    for pulse in _pulses(rng):
        specks = rng.standard_normal((_SIZE[1] // grain, _SIZE[0] // grain), np.float32)
        yield picture.pixels + level * (0.4 + pulse) * cv2.resize(specks, _SIZE)[..., None]


def compression(picture: Picture, rng: Rng) -> Iterator[np.ndarray]:
    shrink = int(rng.choice([1, 2, 3]))
    small = cv2.resize(_levels(picture.pixels), None, fx=1 / shrink, fy=1 / shrink)
    for pulse in _pulses(rng):
        quality = int(rng.integers(3, 15) if pulse else rng.integers(20, 90))
        coded = cv2.imdecode(np.frombuffer(jpeg(small, quality), np.uint8), cv2.IMREAD_COLOR_RGB)
        yield cv2.resize(np.asarray(coded), _SIZE).astype(np.float32) / 255


def bent(picture: Picture, rng: Rng) -> Iterator[np.ndarray]:
    """Curved either way, or creased along the eyes or the mouth so that they seem to narrow."""
    x, y = picture.target(rng).mean(axis=0).tolist()
    width, depth = picture.unit * rng.uniform(0.15, 1.2), rng.uniform(0.3, 1.2)
    across, down = (width * np.tanh((cells - at) / width) for cells, at in ((_X, x), (_Y, y)))
    sideways = rng.uniform(-0.3, 0.3)
    for pulse in _pulses(rng):
        maps = (_X + pulse * sideways * across, _Y + pulse * depth * down)
        yield cv2.remap(picture.pixels, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


TRICKS: tuple[Trick, ...] = (finger, shadow, flicker, glare, blur, noise, compression, bent)


def in_turn(first: Picture, second: Picture, rng: Rng) -> Iterator[np.ndarray]:
    for pulse in _pulses(rng):
        yield (second if pulse else first).pixels


def eyes_cut_out(picture: Picture, behind: Sequence[Picture]) -> Iterator[np.ndarray]:
    """The eyes of a live person, who is `behind` the picture, show through two holes."""
    holes = np.zeros(_SIZE[::-1], np.float32)
    radii = (round(0.27 * picture.unit), round(0.16 * picture.unit))
    for eye in picture.landmarks[:2]:
        cv2.ellipse(holes, eye.astype(int).tolist(), radii, 0, 0, 360, 1, -1)
    for live in behind:
        lined_up = cv2.warpAffine(
            live.pixels, fit_similarity(live.landmarks[:2], picture.landmarks[:2]), _SIZE
        )
        yield picture.pixels + holes[..., None] * (0.85 * lined_up - picture.pixels)


def eyes_closed(photo: Image.Image, detector: Detector) -> bytes:
    """The middle of a drawn blink: each upper lid is pulled down over its eye."""
    landmarks = detector.detect(Pyramid(photo), side=320)[0].landmarks  # a fine pass, for the eyes
    unit = np.linalg.norm(landmarks[1] - landmarks[0])
    rows, columns = np.indices(photo.size[::-1], np.float32)
    for x, y in landmarks[:2]:
        down, across = (rows - y) / unit, (columns - x) / unit
        pull = np.interp(down, [-0.16, 0.05, 0.12], [0, 0.15, 0]) * np.exp(-((across / 0.24) ** 4))
        rows = rows - (unit * pull).astype(np.float32)
    return jpeg(cv2.remap(np.asarray(photo), columns, rows, cv2.INTER_LINEAR), 92)


def filmed(
    shown: Iterator[np.ndarray], rng: Rng, *, shake: float = 0, tilt: float = 0, screen: bool = True
) -> Iterator[bytes]:
    """Through the camera. `shake` is in pixels a frame, and `tilt` the widest angle in degrees."""
    black, gamma, tint = rng.uniform(0, 0.12), rng.uniform(0.8, 1.2), rng.normal(1, 0.04, 3)
    grid, sheen, spot = rng.uniform(0, 0.08), rng.uniform(0, 0.2), rng.uniform(0, 1, 2) * _SIZE
    stripes = (_X + rng.uniform(0, 0.3) * _Y) * 2 * np.pi / rng.uniform(2.2, 5)
    reflection = sheen * np.exp(-((_X - spot[0]) ** 2 + (_Y - spot[1]) ** 2) / 200**2)
    gain = ((1 - black) * tint * (1 + grid * np.sin(stripes))[..., None]).astype(np.float32)
    floor = (black + reflection[..., None]).astype(np.float32)
    grain = rng.standard_normal((_SIZE[1] + FRAMES, _SIZE[0], 1), np.float32) * 2 / 255
    place, speeds = np.zeros(2), rng.uniform(0.15, 0.5, 2)
    for number, light in zip(range(FRAMES), shown, strict=False):
        place = 0.9 * place + rng.normal(0, shake, 2)
        view = _view(np.radians(tilt) * np.sin(speeds * number), place)
        light = cv2.warpPerspective(light, view, _SIZE, borderMode=cv2.BORDER_REFLECT)
        if screen:  # its pixel grid, its glare and its weaker contrast
            light = cv2.pow(np.maximum(light, 0), gamma) * gain + floor
        yield jpeg(_levels(light + np.roll(grain, 7 * number, (0, 1))[: _SIZE[1]]))


def _view(angles: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The homography of a flat picture that is turned about its middle."""
    focus, middle = 700, np.array(_SIZE) / 2
    rotation = cv2.Rodrigues(np.array([*angles, 0.0]))[0]
    camera = np.array([[focus, 0, middle[0]], [0, focus, middle[1]], [0, 0, 1]])
    centred = np.array([[1, 0, -middle[0]], [0, 1, -middle[1]], [0, 0, 1]])
    return camera @ np.c_[rotation[:, :2], [*shift, focus]] @ centred


def _levels(light: np.ndarray) -> np.ndarray:
    return (255 * light).clip(0, 255).astype(np.uint8)


def jpeg(rgb: np.ndarray, quality: int = 85) -> bytes:
    coded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return coded[1].tobytes()

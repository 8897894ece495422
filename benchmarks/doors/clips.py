"""Real clips and prints, at ten frames a second, and the sets that the liveness benchmark shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks import faces
from benchmarks.doors import presentations
from benchmarks.doors.presentations import Picture, filmed, jpeg, placed, placing
from ml.runtime.downloads import YUNET, read_weights
from ml.types import Floats, PhotoError, Pixels
from ml.vision.damage import dark_glasses
from ml.vision.decode import decode
from ml.vision.detect import Detector
from ml.vision.faces import find_face


@dataclass(frozen=True)
class Showing:
    """What is shown to a door, and the photos from which its person was enrolled."""

    person: str
    enrolled: list[bytes]
    frames: Iterable[bytes]


def video(path: Path) -> list[Pixels]:
    capture, frames = cv2.VideoCapture(str(path)), []
    step = capture.get(cv2.CAP_PROP_FPS) / 10
    while (read := capture.read())[0]:
        frames.append(np.ascontiguousarray(read[1][..., ::-1], np.uint8))
    return [frames[int(at)] for at in np.arange(0, len(frames), step)]


def zju(folder: Path, people: range) -> dict[str, list[Path]]:
    """Each person's four clips."""
    found = defaultdict(list)
    for path in sorted(folder.rglob("*.avi"), key=lambda path: path.name):
        if int(path.name[:6]) in people:
            found[path.name[:6]].append(path)
    return found


def nuaa(folder: Path, *, odd: bool) -> dict[str, list[Path]]:
    """Each recording's frames in order. `folder` is ClientRaw or ImposterRaw."""
    found = defaultdict(list)
    for path in sorted(folder.glob("*/*.jpg"), key=lambda path: int(path.stem.split("_")[-1])):
        if int(path.name[:4]) % 2 == odd:
            found[path.stem.rpartition("_")[0]].append(path)
    return dict(sorted(found.items()))


@cache
def _detector() -> Detector:
    return Detector(read_weights(YUNET, faces.MODEL_DIR))


def _landmarks(pixels: Pixels) -> Floats:
    return find_face(_detector(), Image.fromarray(pixels), "central").detection.landmarks


def _picture(pixels: Pixels, eye_distance: float) -> Picture:
    return Picture.of(pixels, _landmarks(pixels), eye_distance)


def _pixels(path: Path) -> Pixels:
    return np.asarray(decode(path.read_bytes()))


Camera = Callable[[list[Pixels]], Iterable[bytes]]


def as_filmed(frames: list[Pixels]) -> Iterator[bytes]:
    return (jpeg(frame, 90) for frame in frames)


def in_night_mode(frames: list[Pixels]) -> Iterator[bytes]:
    """Grey, and mostly from the red channel, as under an infrared lamp."""
    return as_filmed([np.dstack([(one @ (0.7, 0.2, 0.1)).astype(np.uint8)] * 3) for one in frames])


def in_dim_light(frames: list[Pixels]) -> Iterator[bytes]:
    grain = partial(np.random.default_rng(0).normal, 0, 2, frames[0].shape)
    return as_filmed([(0.35 * one + grain()).clip(0, 255).astype(np.uint8) for one in frames])


def at_half_size(frames: list[Pixels]) -> Iterator[bytes]:
    return as_filmed([np.asarray(Image.fromarray(one).reduce(2)) for one in frames])


def in_dark_glasses(frames: list[Pixels]) -> Iterator[bytes]:
    """They are drawn where the eyes are on average, so that they do not jitter."""
    points = np.mean([_landmarks(one) for one in frames], axis=0)
    draw = (dark_glasses(Image.fromarray(f), points, 1, np.random.default_rng(0)) for f in frames)
    return as_filmed([np.asarray(one) for one in draw])


def replayed(frames: list[Pixels], shake: float) -> Iterator[bytes]:
    rng, points = np.random.default_rng(int(frames[0].sum())), _landmarks(frames[0])
    to_frame = placing(points, rng.uniform(60, 130))
    return filmed((placed(one, to_frame) for one in frames), rng, shake=shake)


def live(people: dict[str, list[Path]], camera: Camera) -> Iterator[Showing]:
    """Each clip's person is enrolled from their other clips, or else from its last frame."""
    for paths in people.values():
        clips = [video(path) for path in paths]
        for path, clip in zip(paths, clips, strict=True):
            others = [other[0] for other in clips if other is not clip] or clip[-1:]
            yield Showing(path.stem, list(as_filmed(others)), camera(clip))


def prints(folder: Path, *, odd: bool) -> Iterator[Showing]:
    """NUAA's prints are moved, turned and bent by hand."""
    real = nuaa(folder / "ClientRaw", odd=odd)
    for name, paths in nuaa(folder / "ImposterRaw", odd=odd).items():
        own = [frames[0] for key, frames in real.items() if key[:4] == name[:4]] or paths[:1]
        frames = map(Path.read_bytes, paths[: presentations.FRAMES])
        yield Showing(name[:4], [path.read_bytes() for path in own[:3]], frames)


def cut_out(folder: Path, behind: list[Path], *, odd: bool) -> Iterator[Showing]:
    """A real print with two holes drawn in it, and a live person's eyes behind them."""
    for number, shown in enumerate(prints(folder, odd=odd)):
        pixels = np.asarray(decode(next(iter(shown.frames))))
        paper = Picture(pixels.astype(np.float32) / 255, _landmarks(pixels))
        clip = video(behind[number % len(behind)])
        points = _landmarks(clip[0])
        eyes = [Picture(one.astype(np.float32) / 255, points) for one in clip]
        frames = presentations.eyes_cut_out(paper, eyes)
        yield Showing(
            shown.person, shown.enrolled, (jpeg((255 * f).astype(np.uint8)) for f in frames)
        )


Attack = Callable[[list[Picture], np.random.Generator], Iterator[bytes]]


def stills(people: Iterable[list[Path]], attack: Attack, seed: int = 0) -> Iterator[Showing]:
    """Each is enrolled from the very photos that the attack shows, so that it surely matches."""
    for number, paths in enumerate(people):
        rng = np.random.default_rng([seed, number])
        eye_distance = rng.uniform(45, 110)
        try:
            pictures = [_picture(_pixels(path), eye_distance) for path in paths]
        except PhotoError:  # it has no face to be found
            continue
        yield Showing(paths[0].stem, [path.read_bytes() for path in paths], attack(pictures, rng))

"""Whether one frame looks like a person, or a picture held up to the lens. Thread-safe."""

from enum import StrEnum
from pathlib import Path
from typing import Self

import numpy as np

from ml.runtime.downloads import MINIFASNETS, find_weights, read_weights
from ml.runtime.graphs import Network, cached_network
from ml.types import Floats, Pixels
from ml.vision.align import warp
from ml.vision.detect import Detection
from ml.vision.faces import Face
from ml.vision.pyramid import Pyramid

_SIDE = 80
_DIM, _GREY = 45, 2  # mean level, and mean difference between the colour channels
_CONTEXTS = (2.7, 4.0)  # in face boxes, one for each of MINIFASNETS


class Light(StrEnum):
    """The networks were trained in good light alone, and score live faces low in any other."""

    GOOD = "good"
    POOR = "poor"  # the face is dim or grey
    NIGHT_MODE = "night_mode"  # the whole frame has no colour


class TextureCheck:
    def __init__(self, network: Network) -> None:
        self._network = network

    @classmethod
    def if_installed(cls, model_dir: Path | None) -> Self | None:
        if not all(find_weights(download, model_dir) for download in MINIFASNETS):
            return None
        return cls.load(model_dir)

    @classmethod
    def load(cls, model_dir: Path | None) -> Self:
        """It downloads any weights that are missing."""
        files = [read_weights(download, model_dir) for download in MINIFASNETS]
        return cls(cached_network("liveness", "minifasnets", files))

    def __call__(self, photo: Pyramid, face: Detection) -> float:
        """The probability that the face is live."""
        return float(self._network(views(photo, face))[0])


def light_on(face: Face) -> Light:
    side = len(face.crop.pixels)
    middle = Pyramid(face.crop.pixels).square(side // 3, side // 3, side // 3 + 1)
    pixels = middle.resized(*[side // 12 + 1] * 2)  # shrunk, so that noise does not pass for colour
    if _colourfulness(pixels) >= _GREY:
        return Light.GOOD if pixels.mean() >= _DIM else Light.POOR
    whole = face.photo.pixels[:: face.photo.height // 24 + 1, :: face.photo.width // 32 + 1]
    return Light.NIGHT_MODE if _colourfulness(whole) < _GREY else Light.POOR


def _colourfulness(pixels: Pixels) -> float:
    return float(np.ptp(pixels.reshape(-1, 3).T.copy(), axis=0).mean())


def views(photo: Pyramid, face: Detection) -> Floats:
    crops = np.array([_context(photo, face, scale) for scale in _CONTEXTS])
    return crops[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32, order="C")


def _context(photo: Pyramid, face: Detection, scale: float) -> Pixels:
    """The surroundings, kept inside the photo."""
    side = min(face.size * scale, *photo.size)
    left, top = (
        min(max(middle - side / 2, 0), bound - side)
        for middle, bound in zip(face.centre.tolist(), photo.size, strict=True)
    )
    # Sampled without smoothing, as in training: the aliasing carries a print's or screen's grain.
    return warp(photo.pixels, np.array([(side / _SIDE, 0, left), (0, side / _SIDE, top)]), _SIDE)

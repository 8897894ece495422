"""Whether one frame looks like a person, or a picture held up to the lens. Thread-safe."""

from enum import StrEnum
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageOps

from ml.runtime.downloads import MINIFASNETS, find_weights, read_weights
from ml.runtime.graphs import Network, cached_network
from ml.types import Floats
from ml.vision.detect import Detection
from ml.vision.faces import Face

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

    def __call__(self, photo: Image.Image, face: Detection) -> float:
        """The probability that the face is live."""
        return float(self._network(views(photo, face))[0])


def light_on(face: Face) -> Light:
    middle = face.crop.image.reduce(4)
    pixels = np.asarray(ImageOps.crop(middle, middle.width // 3), np.float32)
    if np.ptp(pixels, axis=-1).mean() >= _GREY:
        return Light.GOOD if pixels.mean() >= _DIM else Light.POOR
    whole = np.asarray(face.photo.resize((32, 24), Image.Resampling.NEAREST))
    return Light.NIGHT_MODE if np.ptp(whole, axis=-1).mean() < _GREY else Light.POOR


def views(photo: Image.Image, face: Detection) -> Floats:
    crops = np.stack([np.asarray(_context(photo, face, scale)) for scale in _CONTEXTS])
    return crops[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32, order="C")


def _context(photo: Image.Image, face: Detection, scale: float) -> Image.Image:
    """The surroundings, kept inside the photo."""
    bounds = np.array(photo.size)
    side = min(face.size * scale, *bounds)
    left, top = (face.centre - side / 2).clip(0, bounds - side).tolist()
    # Sampled without smoothing, as in training: the aliasing carries a print's or screen's grain.
    box = (left, top, left + side, top + side)
    return photo.transform((_SIDE, _SIDE), Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)

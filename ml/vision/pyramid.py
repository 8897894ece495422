"""A photo's pixels and their halvings, so that all who need a smaller copy share the work."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ml.types import Pixels

cv2.setNumThreads(1)  # photos side by side scale better than threads inside one


class Pyramid:
    def __init__(self, image: Image.Image | NDArray) -> None:
        self.pixels: Pixels = np.asarray(image)
        self.height, self.width = self.pixels.shape[:2]
        self.size = self.width, self.height

    @staticmethod
    def of(photo: "Image.Image | Pyramid") -> "Pyramid":
        return photo if isinstance(photo, Pyramid) else Pyramid(photo)

    @cached_property
    def half(self) -> "Pyramid":
        return Pyramid(_interpolated(self.pixels, (self.width // 2, self.height // 2)))

    def level(self, width: int, height: int) -> "Pyramid":
        """The smallest one that is still this large."""
        fits = self.width >= 2 * width and self.height >= 2 * height
        return self.half.level(width, height) if fits else self

    def resized(self, width: int, height: int) -> Pixels:
        """Halved first, since interpolation only smooths a step of up to two pixels."""
        return _interpolated(self.level(width, height).pixels, (width, height))

    def square(self, left: int, top: int, side: int) -> "Pyramid":
        """It is black where it leaves the photo."""
        x, y = max(left, 0), max(top, 0)
        inside = self.pixels[y : max(top + side, 0), x : max(left + side, 0)]
        if inside.shape[:2] == (side, side):
            return Pyramid(inside)
        whole = np.zeros((side, side, 3), np.uint8)
        whole[y - top :, x - left :][: len(inside), : inside.shape[1]] = inside
        return Pyramid(whole)

    def turned(self, quarter_turns: int) -> "Pyramid":
        """Anticlockwise."""
        codes = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
        if not quarter_turns:
            return self
        return Pyramid(cv2.rotate(self.pixels, codes[quarter_turns - 1]))


def _interpolated(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    return pixels if pixels.shape[1::-1] == size else np.asarray(cv2.resize(pixels, size))

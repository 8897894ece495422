"""Proof of life: a blink, or a moving mouth where the eyes are hidden.

Two chips of a flat picture are the same once they are aligned. In a blink the eyes change, the
skin around them does not, and a moment later they change back. Whatever is done to a picture
from outside (a finger, a shadow, blur, a crease, another photo) also changes that skin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from ml.types import Floats

CHIP_SIZE = (96, 104)
CHIP_EYES = np.array([(28.0, 34.0), (68.0, 34.0)])
WINDOW = 6  # earlier chips that are kept. At ten a second, a blink fits and a slide show does not

_Region = tuple[slice, slice]
_EYES = [np.s_[28:40, x - 10 : x + 10] for x in (28, 68)]
_BROWS = [np.s_[13:23, x - 10 : x + 10] for x in (28, 68)]
_CHEEKS = [np.s_[45:55, x - 10 : x + 10] for x in (28, 68)]
_BRIDGE, _NOSE, _MOUTH = np.s_[26:42, 43:53], np.s_[44:62, 38:58], np.s_[70:90, 32:64]
_RIGID = np.zeros(CHIP_SIZE[::-1], np.uint8)  # what neither gesture moves
_RIGID[14:68, 10:86] = 1
_RIGID[26:42, 16:40] = _RIGID[26:42, 56:80] = 0

# Chosen on ZJU's people 1 to 5, NUAA's even people, and simulated attacks on other faces.
_LEAST_CHANGE = 0.1  # 1 minus the correlation
_MOST_SPILL = 0.35  # the change around the part that moves, as a share of the change in it
_MOST_REST, _REST_SHARE = 0.08, 0.1  # the change in the rest of the face
_MOST_SHIFT = 0.8  # the share of the change that is only more light, or less
_LEAST_EDGES = 0.5  # a closed eye keeps the line of its lashes, and a covered one does not
_DARK_LENS = 0.45  # of the nose's brightness


class Gesture(StrEnum):
    BLINK = "blink"
    MOUTH = "mouth"


# By the landmarks: the lids' closing as a log ratio, and the lips' parting in the chip's pixels.
_LEAST_EXTENT = {Gesture.BLINK: 0.06, Gesture.MOUTH: 2.0}
_MOVING = {Gesture.BLINK: _EYES, Gesture.MOUTH: [_MOUTH]}
_AROUND = {
    Gesture.BLINK: [*_BROWS, *_CHEEKS, _BRIDGE, _NOSE],
    Gesture.MOUTH: [*_EYES, *_CHEEKS, _NOSE, np.s_[66:90, 12:22], np.s_[66:90, 74:84]],
}


@dataclass(frozen=True)
class FaceChip:
    grey: bytes
    lids: float  # how far the eyes are open, as a share of their width
    lips: float  # how far the mouth is open, in pixels

    @property
    def pixels(self) -> Floats:
        return np.frombuffer(self.grey, np.uint8).reshape(CHIP_SIZE[::-1]).astype(np.float32)


def find_gesture(earlier: Sequence[FaceChip], now: FaceChip) -> Gesture | None:
    """The gesture that this chip completes. `earlier` holds those before it, the oldest first."""
    chips = [*earlier[-WINDOW:], now]
    if len(chips) < 3:
        return None
    if _is_completed(Gesture.BLINK, chips, [-np.log(chip.lids + 1e-3) for chip in chips]):
        return Gesture.BLINK
    # A crease can move a printed mouth, so it counts only where no blink could be seen.
    is_hidden = _has_dark_glasses(now.pixels)
    is_moving = is_hidden and _is_completed(Gesture.MOUTH, chips, [chip.lips for chip in chips])
    return Gesture.MOUTH if is_moving else None


def _is_completed(gesture: Gesture, chips: list[FaceChip], extent: list[float]) -> bool:
    """The landmarks only propose frames: they move as much on a tilted picture as in life."""
    peak = max(range(1, len(chips) - 1), key=extent.__getitem__)
    start = min(range(max(peak - 3, 0), peak), key=extent.__getitem__)
    if extent[peak] - max(extent[start], extent[-1]) < _LEAST_EXTENT[gesture]:
        return False
    return all(_shows(gesture, chips[rest].pixels, chips[peak].pixels) for rest in (-1, start))


def _has_dark_glasses(face: Floats) -> bool:
    return all(np.median(face[eye]) < _DARK_LENS * face[_NOSE].mean() for eye in _EYES)


def _shows(gesture: Gesture, resting: Floats, moved: Floats) -> bool:
    if (aligned := _aligned(moved, resting)) is None:
        return False
    difference, parts, rigid = aligned - resting, _MOVING[gesture], _RIGID > 0
    change = min(_unlikeness(resting[part], aligned[part]) for part in parts)
    spill = max(_rms(difference[region]) for region in _AROUND[gesture])
    rest = _unlikeness(_detail(resting)[rigid], _detail(aligned)[rigid])
    return (
        change > _LEAST_CHANGE
        and (gesture is Gesture.BLINK or _chin_has_dropped(resting, aligned))
        and rest < min(_MOST_REST, _REST_SHARE * change)
        and all(
            spill < _MOST_SPILL * _rms(difference[part])
            and abs(difference[part].mean()) < _MOST_SHIFT * _rms(difference[part])
            and _level_edges(aligned, part) > _LEAST_EDGES * _level_edges(resting, part)
            for part in parts
        )
    )


def _chin_has_dropped(resting: Floats, moved: Floats) -> bool:
    """A finger over the lips hides the lower one, and does not move it."""
    lower_lip = resting[80:94, 36:60]
    likeness = cv2.matchTemplate(moved[80:, 34:62], lower_lip, cv2.TM_CCOEFF_NORMED).max(axis=1)
    return bool(likeness.argmax() >= 2 and likeness.max() > 0.7)


def _aligned(face: Floats, onto: Floats) -> Floats | None:
    """In place and in brightness. Over so small an area, an affine map explains a tilt."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3)
    start, rigid = np.eye(2, 3, dtype=np.float32), _RIGID > 0
    try:
        details = (_detail(onto), _detail(face))
        _, warp = cv2.findTransformECC(*details, start, cv2.MOTION_AFFINE, stop, _RIGID, 3)
    except cv2.error:  # they have too little in common
        return None
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(face, warp, CHIP_SIZE, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    gain = onto[rigid].std() / (moved[rigid].std() + 1e-3)
    return (moved - moved[rigid].mean()) * gain + onto[rigid].mean()


def _detail(face: Floats) -> Floats:
    return np.subtract(cv2.GaussianBlur(face, (0, 0), 0.8), cv2.GaussianBlur(face, (0, 0), 5))


def _level_edges(face: Floats, part: _Region) -> float:
    return _rms(np.diff(cv2.GaussianBlur(face[part], (0, 0), 0.8), axis=0))


def _unlikeness(first: Floats, second: Floats) -> float:
    first, second = first - first.mean(), second - second.mean()
    return 1 - float((first * second).mean()) / (_rms(first) * _rms(second) + 1e-6)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))

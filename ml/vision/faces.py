"""Find the faces in a photo at whatever scale they are, and pick the subject."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from PIL import Image

from ml.types import PhotoError
from ml.vision.align import FaceCrop
from ml.vision.detect import Detection, Detector
from ml.vision.pyramid import Pyramid

Point = tuple[float, float]  # from the middle of the photo, in units of its shorter side
# A point picks, of the faces that are about as large as the largest, the one closest to it.
Subject = Literal["largest", "central"] | Point

_SIDE, _ZOOM_SIDE = 320, 128
_GLANCE = (160, 120)  # the least long and short side
# In pixels of the detector's input: a face whose landmarks it places well, and one beside which
# it still sees a face of half the size.
_WELL_PLACED, _WELL_SEEN = 48, 32
_LIKE_SIZE = 0.8
_LEAST_TURNED_SCORE = 0.8  # three more searches must not find faces in the furniture
_COMFORTABLE = (0.15, 0.6)  # face sizes, as shares of the photo, that one pass finds well


@dataclass(frozen=True)
class Face:
    photo: Pyramid  # turned, if the face lay on its side or its head
    crop: FaceCrop
    detection: Detection  # in pixels of `photo`
    others: tuple[Detection, ...]  # the photo's other faces
    quarter_turns: int = 0  # by which the photo was turned

    @property
    def rival(self) -> float:
        """The largest other face's size as a share of this one's, or 0."""
        return max((face.size for face in self.others), default=0) / self.detection.size


def no_face() -> PhotoError:
    return PhotoError("no_face", "no face was found")


def find_face(
    detector: Detector,
    photo: Image.Image | Pyramid,
    subject: Subject = "largest",
    *,
    is_likely_empty: bool = False,
) -> Face:
    """With `is_likely_empty` it gives up after one small pass, so it misses far or huge faces."""
    photo = Pyramid.of(photo)
    # Most faces at a door are large enough for a small pass, which places their landmarks as well.
    found = detector.detect(photo, side=(side := _glance_side(photo)))
    if is_likely_empty and not found:
        raise no_face()
    if not _WELL_SEEN / side <= _largest_share(photo, found) <= _COMFORTABLE[1]:
        found, side = _detect_at_every_scale(detector, photo), _SIDE
    if not found:
        raise no_face()
    chosen = max(found, key=lambda face: face.size)
    if subject != "largest" and len(found) > 1:
        target, rivals = np.array(photo.size) / 2, found
        if subject != "central":
            target += np.multiply(subject, min(photo.size))
            rivals = [face for face in found if face.size >= _LIKE_SIZE * chosen.size]
        chosen = min(rivals, key=lambda face: float(np.linalg.norm(face.centre - target)))
    return _cut(detector, photo, chosen, found, side)


def find_face_near(detector: Detector, photo: Pyramid, centre: Point, size: float) -> Face | None:
    """The face that was of this size at this point a moment ago, from one small pass."""
    middle = np.array(photo.size) / 2 + np.multiply(centre, min(photo.size))
    half = size * min(photo.size) / 2
    last = Detection(np.r_[middle - half, middle + half], np.zeros((5, 2)), 0)
    found = _search_around(detector, photo, last)
    return Face(photo, FaceCrop.cut(photo, found.landmarks), found, ()) if found else None


def turned_faces(
    detector: Detector, photo: Pyramid, subject: Subject, score_to_beat: float
) -> list[Face]:
    """The subject in each other quarter turn of the photo, where the detector prefers that turn."""
    # Most frames without an upright face have none at all, so a thumbnail is searched first.
    small, faces = photo.level(*(side * _SIDE // max(photo.size) or 1 for side in photo.size)), []
    for turns in (1, 2, 3):
        found = _detect_at_every_scale(detector, small.turned(turns))
        if any(face.score > max(score_to_beat, _LEAST_TURNED_SCORE) for face in found):
            with suppress(PhotoError):
                face = find_face(detector, photo.turned(turns), subject)
                faces.append(replace(face, quarter_turns=turns))
    return faces


def find_faces(detector: Detector, photo: Pyramid, min_score: float, most: int) -> list[Face]:
    """Largest first. It looks for small faces even where it has found a large one."""
    found, side = _detect_at_every_scale(detector, photo), min(max(photo.size), 3 * _SIDE)
    found = [face for face in found if face.score >= min_score]
    if side >= 2 * _SIDE:
        small = (face for face in detector.detect(photo, side=side) if face.score >= min_score)
        found += [
            face
            for face in small
            if not any(_covers(known, face) or _covers(face, known) for known in found)
        ]
    found.sort(key=lambda face: face.size, reverse=True)
    return [_cut(detector, photo, face, found, _SIDE) for face in found[:most]]


def _cut(
    detector: Detector, photo: Pyramid, chosen: Detection, found: list[Detection], side: int
) -> Face:
    """`side` is that of the pass which found them."""
    others = tuple(face for face in found if face is not chosen)
    if max(photo.size) > side and chosen.size * side < _WELL_PLACED * max(photo.size):
        # Place its landmarks again, from pixels that shrinking the photo threw away.
        chosen = _search_around(detector, photo, chosen) or chosen
    return Face(photo, FaceCrop.cut(photo, chosen.landmarks), chosen, others)


def _detect_at_every_scale(detector: Detector, photo: Pyramid) -> list[Detection]:
    long_side = max(photo.size)
    found = detector.detect(photo, side=_SIDE)
    if not _COMFORTABLE[0] <= _largest_share(photo, found) <= _COMFORTABLE[1]:
        # A face that fills the photo needs a border. It must not be missed for one behind it.
        close = detector.detect(photo, side=128, margin=48)
        close = [face for face in close if face.size > 0.3 * long_side]
        found = close + [face for face in found if not any(_covers(c, face) for c in close)]
    if not found and long_side >= 3 * _SIDE:
        found = detector.detect(photo, side=3 * _SIDE)
    return found


def _glance_side(photo: Pyramid) -> int:
    return min(max(_GLANCE[0], _GLANCE[1] * max(photo.size) // min(photo.size)), _SIDE)


def _largest_share(photo: Pyramid, found: list[Detection]) -> float:
    return max((face.size for face in found), default=0) / max(photo.size)


def _covers(outer: Detection, inner: Detection) -> bool:
    return bool(np.all(outer.box[:2] <= inner.centre) and np.all(inner.centre <= outer.box[2:]))


def _search_around(detector: Detector, photo: Pyramid, face: Detection) -> Detection | None:
    left, top = (face.centre - face.size).round().astype(int).tolist()
    side = round(2 * face.size) + 1
    for near in detector.detect(photo.square(left, top, side), side=_ZOOM_SIDE):
        corner = np.array([left, top])
        near = replace(near, box=near.box + np.tile(corner, 2), landmarks=near.landmarks + corner)
        if _covers(face, near):
            return near
    return None

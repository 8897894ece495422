"""Finding the face in a door camera's frames with as few detector passes as will do.

Most of a door's frames are empty, or show the face that the last one did.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from PIL import Image

from ml.recognition.recogniser import Reading, Recogniser, Timing
from ml.types import PhotoError
from ml.vision.faces import (
    Face,
    Subject,
    find_face,
    find_face_near,
    no_face,
)
from ml.vision.fingerprint import fingerprint, same_frames
from ml.vision.pose import Place
from ml.vision.pyramid import Pyramid

# While frames are empty, one in this many is searched at every scale, and in every turn too.
_EVERY_SCALE_EVERY, _THOROUGH_EVERY = 5, 20


@dataclass
class Doorway:
    """What one process remembers of a door's camera. Losing it costs only time."""

    quarter_turns: int = 0  # that set its frames upright
    empty_view: bytes | None = None  # the fingerprint of the last frame that had no face
    is_surely_empty: bool = False  # that frame was searched at every scale and turn
    quick_searches: int = _THOROUGH_EVERY  # since the last thorough one

    def search(
        self, recogniser: Recogniser, image: Image.Image, timing: Timing, *, is_alone: bool
    ) -> "FrameSearch":
        """A frame that `is_alone` has no others after it, so it is always searched thoroughly."""
        is_thorough = is_alone or self.quick_searches >= _THOROUGH_EVERY
        photo = Pyramid(image).turned(0 if is_alone else self.quarter_turns)
        return FrameSearch(self, recogniser, photo, timing, is_alone, is_thorough)


@dataclass
class FrameSearch:
    doorway: Doorway
    recogniser: Recogniser
    photo: Pyramid
    timing: Timing
    is_alone: bool
    is_thorough: bool
    _subject: Subject = field(init=False, default="largest")
    _face: Face | None = field(init=False, default=None)
    _reading: Reading | None = field(init=False, default=None)

    def locate(self, last: Place | None) -> Face:
        """The upright face, which is never embedded. A PhotoError if there is none."""
        if not self.is_alone:
            self._subject = last.centre if last else (0, 0)
        with self.timing("detect"):
            is_due = self.is_thorough or self.doorway.quick_searches % _EVERY_SCALE_EVERY == 0
            detector, is_empty = self.recogniser.detector, bool(self.doorway.empty_view)
            return find_face(
                detector, self.photo, self._subject, is_likely_empty=is_empty and not is_due
            )

    def find(self, last: Place | None, *, is_tracked: bool) -> Face:
        """The face, or a PhotoError. One that `is_tracked` is first sought where it `last` was."""
        doorway = self.doorway
        doorway.quick_searches += 1
        if last and is_tracked:
            with self.timing("detect"):
                self._face = find_face_near(
                    self.recogniser.detector, self.photo, last.centre, last.size
                )
        elif self._is_unchanged():
            raise no_face()
        with suppress(PhotoError):
            self._face = self._face or self.locate(last)
        if self._face:
            doorway.empty_view = None
            return self._face
        with suppress(PhotoError):
            if self.is_thorough:
                return self.read().face
        doorway.empty_view, doorway.is_surely_empty = self._view, self.is_thorough
        raise no_face()

    def read(self) -> Reading:
        """The found face's reading, in another turn of the frame if it is doubtful as it is."""
        if self._reading:
            return self._reading
        doorway = self.doorway
        if self.is_thorough and not self.is_alone:
            doorway.quick_searches = 0
        reading = self.recogniser.read_upright(self.photo, self._face, self._subject, self.timing)
        if not self.is_alone:
            doorway.quarter_turns = (doorway.quarter_turns + reading.face.quarter_turns) % 4
        self._reading = reading
        return reading

    @cached_property
    def _view(self) -> bytes:
        return fingerprint(self.photo)

    def _is_unchanged(self) -> bool:
        view = self.doorway.empty_view
        is_trusted = not self.is_thorough or (self.is_alone and self.doorway.is_surely_empty)
        return bool(view and is_trusted and same_frames([view], self._view)[0])

"""A door's modes, and their default false accept rates."""

from enum import StrEnum


class Mode(StrEnum):
    FACE = "face"
    BADGE_AND_FACE = "badge_and_face"


class LivenessMode(StrEnum):
    OFF = "off"
    LOG = "log"
    TEXTURE_ONLY = "texture_only"  # for a camera that sends single frames
    ENFORCE = "enforce"


DEFAULT_RATES = {Mode.FACE: 1e-3, Mode.BADGE_AND_FACE: 1e-4}

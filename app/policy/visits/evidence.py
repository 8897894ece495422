"""What a request shows of the person at a door, and what a visit keeps of it."""

import base64
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from app.policy.outcomes import Outcome
from ml.types import Floats
from ml.vision.liveness.proof import FaceChip, Gesture
from ml.vision.liveness.texture import Light
from ml.vision.pose import Place

_Matrix = Annotated[
    Floats,
    PlainValidator(lambda sent: np.frombuffer(base64.b64decode(sent[1]), "<f4").reshape(sent[0])),
    PlainSerializer(
        lambda one: (one.shape, base64.b64encode(one.astype("<f4").tobytes()).decode())
    ),
]


@dataclass(frozen=True)
class Frame:
    """The measurements of one usable frame."""

    embedding: _Matrix  # (draws, size)
    fingerprint: bytes
    is_poor: bool = False  # too poor for a mismatch to mean that this is someone else
    # The rest is measured only at a door that checks liveness.
    regions: bytes = b""  # where the people are in the fingerprint
    texture: float | None = None
    light: Light = Light.GOOD


@dataclass(frozen=True)
class Proof:
    """A sign of life, with the frame that completed it, which tells whose it was."""

    gesture: Gesture
    frame: Frame


@dataclass(frozen=True)
class Observation:
    """What the frames of one request show. A face that was only tracked has just a place."""

    fault: Outcome | None = None  # why there is no usable face
    place: Place | None = None
    is_in_range: bool = False
    frames: list[Frame] = field(default_factory=list)  # the newest first
    chips: list[FaceChip] = field(default_factory=list)  # the oldest first
    proof: Proof | None = None
    quality: dict[str, float] | None = None
    crop_png: bytes = b""  # if a template could learn from it
    picture: bytes | None = None  # for a site that keeps frames


@dataclass(frozen=True)
class CheckedPin:
    """The result of a PIN check, made before taking the site's lock because argon2 is slow."""

    matched_hash: str | None

    def matches(self, pin_hash: str | None) -> bool:
        return self.matched_hash is not None and self.matched_hash == pin_hash


@dataclass
class Evidence:
    """All that could identify a visit's person. It is stored sealed."""

    frames: list[Frame] = field(default_factory=list)  # the newest first
    chips: list[FaceChip] = field(default_factory=list)  # the oldest first
    proof: Proof | None = None
    badge: str | None = None
    pin: CheckedPin | None = None  # a right one, while the visit waits for a blink
    crop_png: bytes = b""
    picture: bytes | None = None


def embeddings_of(frames: list[Frame]) -> Floats:
    return np.stack([frame.embedding for frame in frames])

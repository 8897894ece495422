"""Whether the frames at a door show a person who is really there."""

from statistics import fmean, geometric_mean

from app.policy import outcomes
from app.policy.doors import LivenessMode, Mode
from app.policy.outcomes import Outcome
from app.policy.visits.evidence import Frame
from app.policy.visits.verdicts import Credentials
from ml.vision.liveness.motion import moves_as_one
from ml.vision.liveness.texture import Light
from ml.vision.liveness.thumbnail import Thumbnail

LIVE, CLEAR_ATTACK = 0.5, 0.1  # texture scores
ENOUGH_FRAMES = 10  # with fewer, a missed blink is the camera's fault
# No attack was seen, so the door takes a second factor in place of the proof.
UNPROVEN = (
    *(outcomes.NO_PROOF_OF_LIFE, outcomes.NEEDS_MORE_FRAMES, outcomes.LIVENESS_LOW),
    outcomes.LIVENESS_UNAVAILABLE,
)


def objection(level: str, shown: Credentials) -> Outcome | None:
    """Why these frames may be of a picture, at a door that checks liveness at this level."""
    return _without_proof(shown) if level == LivenessMode.ENFORCE else _by_texture(shown.frames)


def second_factor(mode: str, shown: Credentials) -> str | None:
    """What stands in for proof of life. A door that asks for a badge anyway takes the PIN too."""
    if mode == Mode.BADGE_AND_FACE:
        return "pin" if shown.badge and shown.pin else None
    return "badge" if shown.badge else "pin" if shown.pin else None


def _without_proof(shown: Credentials) -> Outcome | None:
    """A print with holes for the eyes blinks, and so does a video, so other checks still apply."""
    proving = [shown.proof.frame] if shown.proof else []
    frames = proving + shown.frames
    # The texture networks take every face in a camera's night mode for a print.
    in_colour = [frame for frame in frames if frame.light is not Light.NIGHT_MODE]
    is_printed = _looks_printed(in_colour) or _looks_printed(in_colour[: len(proving)])
    if is_printed and all(frame.light is Light.GOOD for frame in in_colour):
        return outcomes.SPOOF
    if proving and not is_printed and not _is_flat(frames):
        return None
    has_enough = proving or shown.frames_tracked >= ENOUGH_FRAMES
    return outcomes.NO_PROOF_OF_LIFE if has_enough else outcomes.NEEDS_MORE_FRAMES


def _by_texture(frames: list[Frame]) -> Outcome | None:
    """Judge by the worst frame and the mean. The best would give a printed photo five tries."""
    if not (scores := _textures(frames)):
        return outcomes.LIVENESS_UNAVAILABLE
    if min(scores) < CLEAR_ATTACK:
        return outcomes.SPOOF
    if fmean(scores) < LIVE:  # live faces score low in poor light, so a badge may make up for it
        return (
            outcomes.LIVENESS_DOUBTFUL if frames[0].light is Light.GOOD else outcomes.LIVENESS_LOW
        )
    return outcomes.FLAT_MOTION if _is_flat(frames) else None


def _textures(frames: list[Frame]) -> list[float]:
    return [frame.texture for frame in frames if frame.texture is not None]


def _looks_printed(frames: list[Frame]) -> bool:
    """By the geometric mean, so that one lucky frame does not outweigh a clear print."""
    scores = [score + 1e-6 for score in _textures(frames)]
    return bool(scores) and geometric_mean(scores) < CLEAR_ATTACK


def _is_flat(frames: list[Frame]) -> bool:
    """Whether the background has moved with the face since the oldest frame."""
    views = [Thumbnail.of(frame.fingerprint, frame.regions) for frame in frames if frame.regions]
    return any(moves_as_one(views[-1], later) for later in views[:-1])

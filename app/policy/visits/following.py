"""Whether a visit's new frame shows the person that it follows."""

from enum import Enum, auto

from app.policy import outcomes
from app.policy.visits.evidence import Frame, Observation
from app.policy.visits.state import Stage, Visit
from app.policy.visits.verdicts import Judge


class TrackResult(Enum):
    SAME = auto()  # as far as a frame of this quality can tell
    NOBODY = auto()
    BYSTANDER = auto()  # someone else, beside where they stood
    REPLACEMENT = auto()  # someone else, in their place


def track(visit: Visit, known: list[Frame], seen: Observation, judge: Judge) -> TrackResult:
    if not (seen.is_in_range and seen.place):
        # A stale frame is not looked at. It counts as them, so that a wrong clock gets logged.
        return TrackResult.SAME if seen.fault == outcomes.STALE_FRAME else TrackResult.NOBODY
    has_moved = visit.place is not None and visit.place.is_beside(seen.place)
    is_known = bool(known) or visit.is_admitted
    if new := seen.frames or ([seen.proof.frame] if seen.proof else []):
        if visit.stage is Stage.JUDGING or not is_known:
            is_same = judge.shows_one_person(new + known)
        else:
            is_same = judge.is_still(visit.person, new, known, is_admitted=visit.is_admitted)
        if not is_same:
            return TrackResult.BYSTANDER if is_known and has_moved else TrackResult.REPLACEMENT
        if is_known:
            return TrackResult.SAME
    # Without an embedding, a face that moved is taken for the same person, unless the last frame
    # had several faces.
    had_company = visit.place is not None and visit.place.has_company
    return TrackResult.BYSTANDER if has_moved and had_company else TrackResult.SAME

"""Matching a probe against the gallery, at a door's false accept rate."""

from collections.abc import Set
from dataclasses import dataclass

from app.policy import outcomes
from ml.matching.calibration import ONE_TO_ONE_RATE, rate_per_comparison
from ml.matching.consistency import weakest_split
from ml.matching.gallery import Candidates, Gallery
from ml.matching.impostors import ImpostorDistribution
from ml.matching.scores import Scorer, Templates, spread
from ml.matching.uncertainty import Belief, belief, identification_log_odds
from ml.types import Floats

_MIXED_RATE = 2e-2  # the share of attempts by two people that pass as one person's
LOOKALIKE_RATE = 1e-4  # the share of new people wrongly taken for someone enrolled


@dataclass(frozen=True)
class Match:
    """An outcome with its evidence, which is absent where no comparison was made."""

    outcome: outcomes.Outcome
    person: str | None = None
    score: float | None = None
    threshold: float | None = None
    belief: Belief | None = None
    samples: tuple[float, ...] = ()  # the score under each weight sample
    expected: tuple[float, float] | None = None  # the 90% range of another such frame's score
    rule: tuple[str, str | None] | None = None
    is_ambiguous: bool = False  # the face could be either of two people


def face_threshold(impostors: ImpostorDistribution, false_accept_rate: float, people: int) -> float:
    return impostors.threshold(rate_per_comparison(false_accept_rate, people))


def shows_one_person(
    frames: Floats, scorer: Scorer, impostors: ImpostorDistribution, rate: float = _MIXED_RATE
) -> bool:
    return len(frames) == 1 or weakest_split(frames, scorer)[0] >= impostors.threshold(rate)


def identify(
    probe: Templates,
    gallery: Gallery,
    impostors: ImpostorDistribution,
    rate: float,
    admitted: Set[str] | None = None,
) -> Match:
    """1:N identification. The door's rate is shared between the `admitted` (None for all)."""
    if not (found := gallery.search(probe)).people:
        return Match(outcomes.NO_MATCH, belief=Belief.impossible(probe.samples.shape[1]))
    people = max(len(gallery), len(found.people))  # another thread may have removed some since
    threshold = against_all = face_threshold(impostors, rate, people)
    if admitted and found.people[0] in admitted:
        threshold = face_threshold(impostors, rate, len(admitted))
    low = _low(found)
    if low >= threshold:
        fits_another = any(mean >= against_all for mean in found.means.tolist()[1:])
        outcome = outcomes.LOOKALIKE if fits_another else outcomes.MATCHED
    elif _high(found) >= threshold or low >= impostors.threshold(ONE_TO_ONE_RATE):
        # A challenge compares this same face one to one. If that must fail, ask for another frame.
        can_pass = low >= impostors.threshold(rate)
        outcome = outcomes.UNCERTAIN if can_pass else outcomes.INCONCLUSIVE
    else:
        outcome = outcomes.NO_MATCH
    return _match(outcome, probe, found, threshold, impostors, people)


def verify(
    probe: Templates, gallery: Gallery, impostors: ImpostorDistribution, rate: float, owner: str
) -> Match:
    """1:1 verification, against the badge's owner."""
    found, threshold = gallery.compare(probe, owner), impostors.threshold(rate)
    if not found.people:
        return Match(outcomes.BADGE_MISMATCH, belief=Belief.impossible(probe.samples.shape[1]))
    if _low(found) >= threshold:
        outcome = outcomes.MATCHED
    else:
        outcome = outcomes.INCONCLUSIVE if _high(found) >= threshold else outcomes.BADGE_MISMATCH
    return _match(outcome, probe, found, threshold, impostors, people=1)


def _low(found: Candidates) -> float:
    return float(found.means[0] - found.half_widths[0])


def _high(found: Candidates) -> float:
    return float(found.means[0] + found.half_widths[0])


def _match(
    outcome: outcomes.Outcome,
    probe: Templates,
    found: Candidates,
    threshold: float,
    impostors: ImpostorDistribution,
    people: int,
) -> Match:
    evidence, doubt = impostors.calibration.evidence, float(spread(probe.samples[0]))
    log_ratios = evidence.log_ratio(found.scores, doubt, found.spreads, impostors.score_shift)
    next_frame = evidence.next_frame_range(doubt)
    believed = belief(identification_log_odds(log_ratios, 0, people), next_frame)
    score, samples = _low(found), tuple(found.scores[:, 0].tolist())
    reach = next_frame / float(evidence.line(doubt, found.spreads[0])[0])
    expected = (score - reach, min(score + reach, 1))
    return Match(outcome, found.people[0], score, threshold, believed, samples, expected)

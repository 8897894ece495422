"""Comparing a visit's frames with the gallery, at one door's rate."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy.orm import Session

from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.policy import outcomes
from app.policy.doors import Mode
from app.policy.lockout import ALERT_RATE_FACTOR
from app.policy.matching import Match, identify, shows_one_person, verify
from app.policy.visits.evidence import Frame, embeddings_of
from app.policy.visits.verdicts import Credentials
from app.services.access.second_factors import outcome_of_face_alone, with_lookalikes
from app.services.doors.doors import asks_for_badges
from app.services.recognition.gallery import LoadedGallery
from ml.matching.calibration import ONE_TO_ONE_RATE
from ml.matching.fusion import fuse
from ml.matching.scores import Templates
from ml.matching.uncertainty import Belief

# False match rates.
_PROOF_RATE = 1e-3  # at most: that of someone else's blink passing for theirs
_LIKELY_RATE = 1e-2


class FaceMatcher:
    def __init__(self, db: Session, loaded: LoadedGallery, door: Door, now: datetime) -> None:
        self._db, self._loaded, self._door, self._now = db, loaded, door, now
        self._impostors = loaded.impostors(db, door)

    def match(self, shown: Credentials, claimed: Employee | None) -> Match:
        if isinstance(shown.face, outcomes.Outcome):
            return Match(shown.face, claimed.uid if claimed and shown.badge else None)
        probe = self._probe(shown.face)
        if claimed:
            match = self._against_one(probe, shown, claimed)
        elif shown.badge or shown.pin:
            nobody = outcomes.UNKNOWN_BADGE if shown.badge else outcomes.NO_MATCH
            return Match(nobody, belief=Belief.impossible(probe.samples.shape[1]))
        else:
            match = self._against_everyone(probe, shown.rate_share)
        is_mismatch = match.outcome in (outcomes.NO_MATCH, outcomes.BADGE_MISMATCH)
        if is_mismatch and all(frame.is_poor for frame in shown.face):
            return replace(match, outcome=outcomes.NOT_CONFIRMED)
        return match

    def is_of(self, frame: Frame, person: str) -> bool:
        return self._fits(
            self._probe([frame]), person, min(self._door.false_accept_rate, _PROOF_RATE)
        )

    def shows_one_person(self, frames: list[Frame], **rate: float) -> bool:
        scorer = self._loaded.model.scorer
        return shows_one_person(embeddings_of(frames), scorer, self._impostors, **rate)

    def is_still(
        self, person: str | None, new: list[Frame], known: list[Frame], *, is_admitted: bool
    ) -> bool:
        """Two people at one camera can look alike, so the gallery is asked as well."""
        probe = self._probe(new)
        if is_admitted and self._fits(probe, person, ONE_TO_ONE_RATE):
            return True
        is_clear = bool(known) and self.shows_one_person(new + known, rate=ONE_TO_ONE_RATE)
        best = identify(probe, self._loaded.gallery, self._impostors, self._door.false_accept_rate)
        is_another = best.outcome == outcomes.MATCHED and best.person != person
        if not is_admitted:
            return is_clear or (not is_another and self.shows_one_person(new + known))
        is_likely = best.person == person and self._fits(probe, person, _LIKELY_RATE)
        return not is_another and (is_clear or is_likely)

    def _probe(self, frames: list[Frame]) -> Templates:
        return fuse(embeddings_of(frames), self._loaded.model.scorer)

    def _fits(self, probe: Templates, person: str | None, rate: float) -> bool:
        gallery = self._loaded.gallery
        if not person or person not in gallery:
            return False
        return verify(probe, gallery, self._impostors, rate, person).outcome == outcomes.MATCHED

    def _against_one(self, probe: Templates, shown: Credentials, who: Employee) -> Match:
        if who.uid not in self._loaded.gallery:
            return Match(outcomes.TEMPLATE_DAMAGED, who.uid)
        rate = self._door.false_accept_rate * shown.rate_share
        match = verify(probe, self._loaded.gallery, self._impostors, rate, who.uid)
        if match.outcome == outcomes.MATCHED and shown.pin and not shown.pin.matches(who.pin_hash):
            return replace(match, outcome=outcomes.WRONG_PIN)
        if match.outcome == outcomes.BADGE_MISMATCH and not shown.badge:
            return replace(match, outcome=outcomes.NO_MATCH)
        return match

    def _against_everyone(self, probe: Templates, share: float) -> Match:
        db, door, is_alert = self._db, self._door, asks_for_badges(self._door, self._now)
        rate = door.false_accept_rate * share * (ALERT_RATE_FACTOR if is_alert else 1)
        admitted = self._loaded.admitted(db, door)
        match = identify(probe, self._loaded.gallery, self._impostors, rate, admitted)
        is_ambiguous = match.outcome == outcomes.LOOKALIKE
        if match.outcome == outcomes.MATCHED and match.person:
            outcome = outcome_of_face_alone(db, door, match.person, self._now)
            is_ambiguous = (
                outcome != outcomes.MATCHED and len(with_lookalikes(db, match.person)) > 1
            )
        else:
            wants_badge = is_alert or door.mode == Mode.BADGE_AND_FACE
            outcome = outcomes.BADGE_REQUIRED if wants_badge else match.outcome
        return replace(match, outcome=outcome, is_ambiguous=is_ambiguous)

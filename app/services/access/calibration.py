"""Each door's error rates: strangers admitted, and staff stopped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri
from sqlalchemy import select

from app.db.tables.doors import Door
from app.policy.doors import Mode
from app.policy.matching import face_threshold
from app.services.access.door_report import face_failures
from app.services.doors.doors import find_door, warnings_for
from app.services.recognition.engine import Engine, Transaction
from app.services.storage.store import Store
from ml.matching.calibration import Calibration
from ml.matching.cohort import Frames
from ml.types import Floats

_PRIOR_PEOPLE = 5  # the weight of the model's own refusal rate, counted in people
_TOO_MANY_REFUSALS = 0.25
_FEW_PEOPLE = 10
ENOUGH_VISITS = 30  # for a measured rate to replace the estimate


@dataclass(frozen=True)
class Rate:
    estimate: float
    interval: tuple[float, float]
    source: Literal["estimated", "measured"] = "estimated"


@dataclass(frozen=True)
class DoorCalibration:
    door: str
    mode: str
    false_accept_rate: float
    people: int
    comparisons: int
    confirmed_frames: int
    threshold: float
    stranger_rate: Rate
    refusal_rate: Rate
    warnings: list[str]


def calibration_report(engine: Engine) -> list[DoorCalibration]:
    with engine.store.database.reading() as db:
        doors = db.execute(select(Door.uid, Door.id).order_by(Door.id)).all()
    # A transaction for each, so that no door waits for the whole report.
    reports = []
    for uid, door_id in doors:
        measured = _measured(engine.store, door_id)
        with engine.transaction() as tx:
            if door := tx.db.get(Door, uid):
                reports.append(_report(tx, door, engine.store, measured))
    return reports


def trade_off(engine: Engine, door_id: str, rates: Sequence[float]) -> dict[float, Rate]:
    """The share of staff that this door would stop at each of these false-accept rates."""
    with engine.transaction() as tx:
        door = find_door(tx.db, door_id)
        impostors, compared = tx.loaded.impostors(tx.db, door), _compared(door, _people(tx, door))
        staff = _staff_scores(tx, door, tx.loaded.frames(tx.db, door))
        own = door.false_accept_rate
        thresholds = {rate: face_threshold(impostors, rate, compared) for rate in (*rates, own)}
    costs = {
        rate: _refusal_rate(staff, at, impostors.calibration) for rate, at in thresholds.items()
    }
    if measured := _measured(engine.store, door_id):
        # Move the whole curve, so that it passes through what was measured.
        shift = _probit(measured.estimate) - _probit(costs[own].estimate)
        costs = {rate: _shifted(cost, shift) for rate, cost in costs.items()} | {own: measured}
    return {rate: costs[rate] for rate in rates}


def _measured(store: Store, door_id: str) -> Rate | None:
    with store.database.reading() as db:
        stopped, visits = face_failures(db, door_id, store.now())
    if visits < ENOUGH_VISITS:
        return None
    low, high = betaincinv(stopped + 0.5, visits - stopped + 0.5, [0.05, 0.95]).tolist()
    share = stopped / visits
    return Rate(share, (min(low, share), max(high, share)), "measured")


def _probit(share: float) -> float:
    return float(ndtri(np.clip(share, 1e-3, 1 - 1e-3)))


def _shifted(rate: Rate, shift: float) -> Rate:
    estimate, low, high = (float(ndtr(_probit(p) + shift)) for p in (rate.estimate, *rate.interval))
    return Rate(estimate, (low, high))


def _staff_scores(tx: Transaction, door: Door, confirmed: Frames) -> list[Floats]:
    """At a face door, badges confirm mostly the frames that failed, so those are no fair sample."""
    is_fair = door.mode == Mode.BADGE_AND_FACE
    return tx.loaded.cohort.staff_scores(confirmed if is_fair else Frames(np.empty(0), []))


def _people(tx: Transaction, door: Door) -> int:
    admitted = tx.loaded.admitted(tx.db, door)
    return len(tx.loaded.gallery if admitted is None else admitted)


def _compared(door: Door, people: int) -> int:
    return max(people, 1) if door.mode == Mode.FACE else 1


def _report(tx: Transaction, door: Door, store: Store, measured: Rate | None) -> DoorCalibration:
    impostors, frames = tx.loaded.impostors(tx.db, door), tx.loaded.frames(tx.db, door)
    people, enrolled = _people(tx, door), len(tx.loaded.gallery)
    compared = _compared(door, people)
    threshold = face_threshold(impostors, door.false_accept_rate, compared)
    expected, low, high = (1 - (1 - p) ** compared for p in impostors.false_match_rate(threshold))
    staff = _staff_scores(tx, door, frames)
    refusals = measured or _refusal_rate(staff, threshold, impostors.calibration)
    return DoorCalibration(
        door=door.id,
        mode=door.mode,
        false_accept_rate=door.false_accept_rate,
        people=people,
        comparisons=impostors.comparisons,
        confirmed_frames=len(frames.people),
        threshold=threshold,
        stranger_rate=Rate(expected, (min(low, expected), max(high, expected))),
        refusal_rate=refusals,
        warnings=[
            *_warnings(door, enrolled, refusals),
            *warnings_for(store, tx.db, door),
        ],
    )


def _refusal_rate(staff: list[Floats], threshold: float, model: Calibration) -> Rate:
    """The share of staff refused: a beta posterior in which each person has equal weight."""
    usual = float(ndtr((threshold - model.staff_mean) / model.staff_sd).clip(1e-3, 1 - 1e-3))
    refused = _PRIOR_PEOPLE * usual + sum(float(np.mean(own < threshold)) for own in staff)
    total = _PRIOR_PEOPLE + len(staff)
    low, high = betaincinv(refused, total - refused, [0.05, 0.95]).tolist()
    return Rate(refused / total, (min(low, refused / total), max(high, refused / total)))


def _warnings(door: Door, people: int, refusals: Rate) -> list[str]:
    warnings = []
    if refusals.estimate > _TOO_MANY_REFUSALS:
        is_face = door.mode == Mode.FACE
        warnings.append(
            f"{'Face alone' if is_face else 'This door'} cannot keep strangers to "
            f"1 in {1 / door.false_accept_rate:,.0f} here without stopping about "
            f"{refusals.estimate:.0%} of staff. "
            f"{'Set its mode to badge_and_face, send' if is_face else 'Send'} three frames an "
            "attempt, enrol more photos from this door's camera, or accept a higher rate."
        )
    if people < _FEW_PEOPLE:
        warnings.append(
            f"With {people} enrolled, this site says little about its own strangers, so the "
            "threshold is a cautious default. It follows the site as more people enrol."
        )
    return warnings

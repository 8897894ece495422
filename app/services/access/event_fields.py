"""A verdict as the columns of its event."""

from typing import Any

from app.db.tables.doors import Door
from app.policy.roles import Caller
from app.policy.visits.verdicts import Verdict


def event_fields(
    caller: Caller, door: Door, model_id: str, verdict: Verdict, liveness: dict[str, object]
) -> dict[str, Any]:
    """Plain JSON, since a visit stores it until it ends."""
    match, credentials = verdict.match, verdict.credentials
    frames = [] if match.person and match.score is None else credentials.frames
    shown = {"face": frames, "badge": credentials.badge, "pin": credentials.pin}
    details = {
        "samples": [round(score, 4) for score in match.samples],
        "expected": match.expected and [round(score, 4) for score in match.expected],
        "ambiguous": match.is_ambiguous,
        "rule": match.rule and {"group": match.rule[0], "schedule": match.rule[1]},
        "without_face": verdict.without_face,
        **liveness,
    }
    textures = [frame.texture for frame in frames if frame.texture is not None]
    return {
        "kind": "decision",
        "actor": caller.id,
        "door_id": door.id,
        "decision": match.outcome.decision,
        "reason": match.outcome.reason,
        "employee_uid": match.person,
        "model_id": model_id,
        "score": match.score,
        "threshold": match.threshold,
        "probability": match.belief and match.belief.probability,
        "liveness": min(textures, default=None),
        "details": {
            "shown": [name for name, value in shown.items() if value],
            **{name: value for name, value in details.items() if value},
        },
    }

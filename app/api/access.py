"""What a door controller calls, and /v1/verify."""

from dataclasses import asdict
from typing import Annotated, Self

from fastapi import APIRouter, Header, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from app.api import attempts
from app.api.bodies import (
    documented,
    form_content,
    json_content,
    parse_fields,
    read_form,
    read_json,
)
from app.api.callers import Admin, Queued, TheSite, ThisDoor
from app.api.fields import Input, OptionalBadge
from app.policy.outcomes import Decision
from app.services import access
from app.services.errors import Invalid
from app.services.verification import compare_photos
from ml.matching.uncertainty import Belief, Uncertainty
from ml.recogniser import Verification

router = APIRouter(prefix="/v1", tags=["Access"])
_PAIR = {"first": range(1, 2), "second": range(1, 2)}
_IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="Repeat a request safely for 10 seconds.")
]


class ChallengeAnswer(Input):
    badge: OptionalBadge = Field(None, examples=["40112"])
    pin: str | None = Field(None, description="Refused: this release has no PINs.", examples=[None])


class Person(BaseModel):
    id: str
    name: str
    badge: str | None


_EXAMPLE = {
    "decision": "grant",
    "reason": "matched",
    "event_id": "6f1c0c0e5a7b4d0c9d3f2b8e41a7c655",
    "employee": {"id": "e17", "name": "Employee 17", "badge": "40112"},
    "probability": 0.9993,
    "uncertainty": asdict(Uncertainty((0.997, 0.9999), 0.0004, 0.0079, 8)),
}


class Reply(BaseModel, json_schema_extra={"examples": [_EXAMPLE]}):
    decision: Decision
    reason: str
    event_id: str
    employee: Person | None
    probability: float | None
    uncertainty: Uncertainty | None

    @classmethod
    def of(cls, answer: access.Answer) -> Self:
        who = answer.employee
        belief = answer.belief if who else answer.belief and _coarse(answer.belief)
        return cls(
            decision=answer.outcome.decision,
            reason=answer.outcome.reason,
            event_id=answer.event_id,
            employee=Person(id=who.id, name=who.name, badge=who.badge) if who else None,
            probability=belief.probability if belief else None,
            uncertainty=belief.uncertainty if belief else None,
        )


def _coarse(belief: Belief) -> Belief:
    """Exact figures would let a stranger climb toward a match, one frame at a time."""
    doubt = belief.uncertainty
    figures = (belief.probability, *doubt.interval, doubt.epistemic, doubt.aleatoric)
    probability, low, high, epistemic, aleatoric = (round(figure, 2) for figure in figures)
    return Belief(probability, Uncertainty((low, high), epistemic, aleatoric, doubt.samples))


@router.post("/doors/{door_id}/access", openapi_extra=documented(attempts.CONTENT))
async def request_access(
    request: Request,
    site: TheSite,
    actor: ThisDoor,
    _: Queued,
    door_id: str,
    x_badge: Annotated[str | None, Header()] = None,
    x_captured_at: Annotated[str | None, Header()] = None,
    idempotency_key: _IdempotencyKey = None,
) -> Reply:
    """One attempt, of 1 to 5 frames. Anything but a 200 `grant` keeps the door locked."""
    headers = {"badge": x_badge and x_badge.encode("latin-1"), "captured_at": x_captured_at}
    # A badge in the query must not be ignored: the check would silently become face alone.
    outer = parse_fields(
        {**request.query_params, **{k: v for k, v in headers.items() if v}}, attempts.AttemptFields
    )
    attempt = await attempts.read_attempt(request, outer, idempotency_key)
    return Reply.of(await run_in_threadpool(access.request_access, site, actor, door_id, attempt))


@router.post(
    "/doors/{door_id}/challenges/{event_id}",
    openapi_extra=documented(json_content(ChallengeAnswer)),
)
async def answer_challenge(
    request: Request,
    site: TheSite,
    actor: ThisDoor,
    door_id: str,
    event_id: str,
    idempotency_key: _IdempotencyKey = None,
) -> Reply:
    """Compare the challenged face with the badge's owner: once, within 20 seconds."""
    body = await read_json(request, ChallengeAnswer)
    if body.pin is not None:
        raise Invalid("unsupported", "pin: this release has no PINs. Send a badge.", field="pin")
    if body.badge is None:
        raise Invalid("invalid_field", "badge: Field required", field="badge")
    arguments = (site, actor, door_id, event_id, body.badge, idempotency_key)
    return Reply.of(await run_in_threadpool(access.answer_challenge, *arguments))


@router.post("/verify", openapi_extra=documented(form_content(Input, _PAIR)))
async def verify(request: Request, site: TheSite, admin: Admin, _: Queued) -> Verification:
    """Whether two photos show one person, at one false match in 10,000."""
    uploads = (await read_form(request, Input, _PAIR))[1]
    return await run_in_threadpool(compare_photos, site, uploads["first"][0], uploads["second"][0])

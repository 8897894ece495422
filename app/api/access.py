"""Asking at a door."""

from dataclasses import asdict
from typing import Annotated, Self

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from app.api.callers import ThisDoor, door_caller
from app.policy.outcomes import Decision
from app.policy.visits.state import VisitState
from app.services.access import decisions
from app.services.audit.events import Person
from app.services.core.fields import Input, parse_fields
from app.web import attempts
from app.web.bodies import Json, Route, documented
from app.web.dependencies import TheEngine
from app.web.queues import place_in
from ml.matching.uncertainty import Belief, Uncertainty

router = APIRouter(prefix="/v1", tags=["Access"], route_class=Route)
_IdempotencyKey = Annotated[
    str | None, Field(max_length=255, description="Repeat a request safely for 10 seconds.")
]
_Strict = Annotated[bool, Field(description="Answer 403 to anything but a grant.")]
_HEADERS = {
    "x-badge": "badge",
    "x-captured-at": "captured_at",
    "x-visit": "visit",
    "x-near": "near",
}


class _Options(BaseModel):
    strict: _Strict = False
    idempotency_key: _IdempotencyKey = Field(None, alias="idempotency-key")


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
    event_id: str | None = Field(description="Null for a reply that is not logged.")
    employee: Person | None
    probability: float | None
    uncertainty: Uncertainty | None
    visit: VisitState | None = Field(
        None, description="Only in a visit.", exclude_if=lambda state: state is None
    )
    frame_interval: float | None = Field(
        None,
        description="Only in a visit: the seconds from this frame to the next.",
        exclude_if=lambda seconds: seconds is None,
    )

    @classmethod
    def of(cls, answer: decisions.DoorReply) -> Self:
        who = answer.employee
        belief = answer.belief if who else answer.belief and _coarse(answer.belief)
        return cls(
            decision=answer.outcome.decision,
            reason=answer.outcome.reason,
            event_id=answer.event_id,
            employee=Person.model_validate(who) if who else None,
            probability=belief.probability if belief else None,
            uncertainty=belief.uncertainty if belief else None,
            visit=answer.visit,
            frame_interval=answer.frame_interval,
        )


def _coarse(belief: Belief) -> Belief:
    """Round the figures: exact ones would let an attacker tune a photo until it matches."""
    exact = belief.uncertainty
    figures = (belief.probability, *exact.interval, exact.epistemic, exact.aleatoric)
    probability, low, high, epistemic, aleatoric = (round(figure, 2) for figure in figures)
    return Belief(probability, Uncertainty((low, high), epistemic, aleatoric, exact.samples))


def _reply(answer: decisions.DoorReply, strict: bool) -> Response:
    status = 403 if strict and answer.outcome.decision is not Decision.GRANT else 200
    return Response(Reply.of(answer).model_dump_json(), status, media_type="application/json")


def _read_parameters(request: Request) -> tuple[attempts.OuterFields, _Options]:
    # A badge in the query must not be ignored, or the face would silently be checked alone.
    sent: dict[str, str | bytes] = dict(request.query_params)
    strict, key = sent.pop("strict", False), request.headers.get("idempotency-key")
    options = parse_fields({"strict": strict, "idempotency-key": key}, _Options)
    for header, name in _HEADERS.items():
        if value := request.headers.get(header):
            sent[name] = value.encode("latin-1") if name in ("badge", "visit") else value
    return parse_fields(sent, attempts.OuterFields), options


def _documented_parameters() -> dict[str, object]:
    options, text = _Options.model_json_schema()["properties"], {"type": "string"}
    parameters = [
        {"name": "door_id", "in": "path", "required": True, "schema": text},
        {"name": "strict", "in": "query", "schema": options["strict"]},
        *({"name": name, "in": "header", "schema": text} for name in _HEADERS),
        {"name": "idempotency-key", "in": "header", "schema": options["idempotency-key"]},
    ]
    return {"parameters": parameters, "security": [{"HTTPBearer": []}]}


# It reads its own parameters, since FastAPI's way would be a tenth of an empty frame's time.
@router.post(
    "/doors/{door_id}/access",
    response_model=Reply,
    openapi_extra=_documented_parameters() | documented(attempts.CONTENT),
)
async def request_access(request: Request) -> Response:
    """One attempt, of 1 to 5 frames. Anything but a 200 `grant` keeps the door locked."""
    caller, engine = await door_caller(request), request.app.state.engine
    with place_in("doors", request):
        outer, options = _read_parameters(request)
        attempt = await attempts.read_attempt(request, outer, options.idempotency_key)
        door_id = request.path_params["door_id"]
        answer = await run_in_threadpool(decisions.request_access, engine, caller, door_id, attempt)
    return _reply(answer, options.strict)


@router.post("/doors/{door_id}/challenges/{event_id}", response_model=Reply)
def answer_challenge(
    request: Request,
    engine: TheEngine,
    caller: ThisDoor,
    door_id: str,
    event_id: str,
    body: Json[attempts.ChallengeAnswer],
    strict: Annotated[_Strict, Query()] = False,
    idempotency_key: Annotated[_IdempotencyKey, Header()] = None,
) -> Response:
    """Complete a challenge with a badge or a PIN: once, within 20 seconds."""
    # Refuse unknown parameters: with `strict` misspelt, a relay would take a denial for a grant.
    parse_fields({k: v for k, v in request.query_params.items() if k != "strict"}, Input)
    attempt = body.attempt(event_id, idempotency_key)
    answer = decisions.request_access(engine, caller, door_id, attempt)
    return _reply(answer, strict)

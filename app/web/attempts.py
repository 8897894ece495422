"""Reading an attempt from a raw image, a multipart form or JSON."""

from typing import Annotated, TypeVar

from fastapi import Request
from pydantic import BeforeValidator, Field

from app.services.access import decisions, observation
from app.services.core.errors import Invalid
from app.services.core.fields import Badge, BlankIsNone, Input, OptionalBadge, Pin, Time
from app.services.core.uploads import Upload
from app.web import bodies
from ml.vision.decode import MAX_PHOTO_BYTES, photo_too_large

T = TypeVar("T")

_FRAMES = {"frames": range(observation.MAX_FRAMES + 1)}
_VisitId = Badge  # any short text


class OuterFields(Input):
    """The fields allowed in a header or the query. Not the PIN, because proxies log those."""

    badge: OptionalBadge = Field(None, examples=["40112"])
    captured_at: Annotated[Time | None, BlankIsNone] = Field(
        None, description="When the frame was taken. One over 30 seconds off is a `retry`."
    )
    visit: Annotated[_VisitId | None, BlankIsNone] = Field(
        None, description="Any id. Frames that share one are judged together.", examples=[None]
    )
    near: Annotated[Annotated[float, Field(ge=0, le=1)] | None, BlankIsNone] = Field(
        None,
        description="A visit ignores a face that is turned away, or is smaller than this share "
        "of the frame's shorter side.",
        examples=[None],
    )


class AttemptFields(OuterFields):
    pin: Pin = Field(None, description="With a badge.", examples=[None])


class JsonAttempt(AttemptFields):
    frames: Annotated[
        list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
    ] = Field([], description="Base64, bare or as data: URLs.", fail_fast=True)


CONTENT = {
    "image/jpeg": {"schema": {"type": "string", "format": "binary"}},
    **bodies.form_content(AttemptFields, _FRAMES),
    **bodies.json_content(JsonAttempt),
}


async def read_attempt(request: Request, outer: OuterFields, key: str | None) -> decisions.Attempt:
    """`outer` holds the fields that came as headers."""
    kind = bodies.media_type(request)
    if kind == "multipart/form-data":
        inner, uploads = await bodies.read_form(request, AttemptFields, _FRAMES)
        frames = uploads["frames"]
    elif kind == "application/json":
        inner, frames = _from_json(await bodies.read_json_of_photos(request))
    else:
        too_large = Upload(b"", "frames").refusal(photo_too_large())
        data = await bodies.read_bytes(request, MAX_PHOTO_BYTES, too_large)
        has_no_frame = not data and (outer.visit or outer.badge) and not kind.startswith("image/")
        inner, frames = AttemptFields(), [] if has_no_frame else [Upload(data, "frames")]
    badge = _agreed("badge", outer.badge, inner.badge)
    if inner.pin and not badge:
        detail = "send it with a badge, or in answer to a challenge."
        raise Invalid("invalid_field", detail, field="pin")
    visit, near = (
        _agreed("visit", outer.visit, inner.visit),
        _agreed("near", outer.near, inner.near),
    )
    if near is not None and not visit:
        raise Invalid("invalid_field", "send it with a visit.", field="near")
    if not (badge or visit):
        bodies.require_count("frames", len(frames), range(1, observation.MAX_FRAMES + 1))
    captured_at = _agreed("captured_at", outer.captured_at, inner.captured_at)
    return decisions.Attempt(frames, badge, inner.pin, captured_at, key, visit=visit, near=near)


def _from_json(body: bytes) -> tuple[AttemptFields, list[Upload]]:
    fields = bodies.parse_json(body, JsonAttempt)
    bodies.require_count("frames", len(fields.frames), _FRAMES["frames"])
    return fields, [Upload.from_base64(text, "frames", n) for n, text in enumerate(fields.frames)]


def _agreed(name: str, header: T | None, field: T | None) -> T | None:
    if header is not None and field is not None and header != field:
        raise Invalid("invalid_field", "the header and the field differ.", field=name)
    return header if field is None else field


class ChallengeAnswer(Input):
    badge: OptionalBadge = Field(None, examples=["40112"])
    pin: Pin = Field(None, examples=[None])

    def attempt(self, event_id: str, idempotency_key: str | None) -> decisions.Attempt:
        if not (self.badge or self.pin):
            raise Invalid("invalid_field", "send a badge or a PIN.", field="badge")
        return decisions.Attempt(
            badge=self.badge, pin=self.pin, idempotency_key=idempotency_key, challenge_id=event_id
        )

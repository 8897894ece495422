"""Reading request bodies, with their size checked before they are held.

Routes call these themselves: FastAPI would read a declared body before it checks the key.
"""

from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from app.api.multipart import Parts
from app.api.problems import invalid_fields
from app.services.errors import Invalid
from app.services.uploads import Upload
from ml.vision.decode import MAX_PHOTO_BYTES

M = TypeVar("M", bound=BaseModel)

FIELD_BYTES = 64 * 1024


async def chunks(
    request: Request, limit: int, refusal: Invalid | None = None
) -> AsyncIterator[bytes]:
    refusal = refusal or Invalid("body_too_large", f"The body is over {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    received = 0
    async for chunk in request.stream():
        if (received := received + len(chunk)) > limit:
            raise refusal
        yield chunk


async def read_bytes(request: Request, limit: int, refusal: Invalid | None = None) -> bytes:
    return b"".join([chunk async for chunk in chunks(request, limit, refusal)])


def parse_json(body: bytes, model: type[M]) -> M:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


def parse_fields(fields: dict[str, Any], model: type[M]) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


async def read_json(request: Request, model: type[M]) -> M:
    return parse_json(await read_bytes(request, FIELD_BYTES), model)


async def read_form(
    request: Request, model: type[M], photos: dict[str, range]
) -> tuple[M, dict[str, list[Upload]]]:
    """`photos` gives each photo field, with how many it may hold."""
    parts = Parts(request)
    limit = sum(counts[-1] for counts in photos.values()) * MAX_PHOTO_BYTES + FIELD_BYTES
    async for chunk in chunks(request, limit):
        parts.feed(chunk)
    fields: dict[str, bytes] = {}
    uploads: dict[str, list[Upload]] = defaultdict(list)
    for part in parts.finish():
        if part.name in photos:
            index = len(uploads[part.name]) if photos[part.name][-1] > 1 else None
            uploads[part.name].append(Upload(bytes(part.data), part.name, index, part.filename))
        elif (
            fields.setdefault(part.name, bytes(part.data)) != part.data
            and part.name in model.model_fields
        ):
            raise Invalid("invalid_field", f"{part.name}: it was sent twice.", field=part.name)
        part.data.clear()
    form = parse_fields(fields, model)
    for name, counts in photos.items():
        require_count(name, len(uploads[name]), counts)
    return form, uploads


def require_count(name: str, count: int, allowed: range) -> None:
    if count not in allowed:
        wanted = "one" if len(allowed) == 1 else f"1 to {allowed[-1]}"
        code = "too_many_photos" if count else "missing_photo"
        raise Invalid(code, f"{name}: send {wanted}, not {count}.", field=name)


def json_content(model: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": _inline(model)}}


def form_content(model: type[BaseModel], photos: dict[str, range]) -> dict[str, Any]:
    schema, file = _inline(model), {"type": "string", "format": "binary"}
    for name, counts in photos.items():
        several = {"type": "array", "items": file, "maxItems": counts[-1]}
        schema["properties"][name] = several if counts[-1] > 1 else file
        schema.setdefault("required", []).extend([name] if counts[0] else [])
    return {"multipart/form-data": {"schema": schema}}


def documented(content: dict[str, Any]) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    return {"requestBody": {"required": True, "content": content}}


def _inline(model: type[BaseModel]) -> dict[str, Any]:
    # The enums that bodies use appear in replies too, so the document's components hold them.
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    schema.pop("$defs", None)
    return schema

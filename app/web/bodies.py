"""Reading request bodies, with size limits enforced as they arrive.

Routes call these themselves: FastAPI would read a declared body before it checks the key.
"""

import asyncio
import codecs
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_origin

from fastapi import Depends, Request
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError

from app.services.core.errors import Invalid
from app.services.core.fields import Input, invalid_fields, parse_fields
from app.services.core.uploads import Upload
from app.web.multipart import Parts
from ml.vision.decode import MAX_PHOTO_BYTES

M = TypeVar("M", bound=BaseModel)

Fields = dict[str, list[str]]

FIELD_BYTES = 64 * 1024
_LONGEST_PAUSE = 20  # seconds; without it a stalled sender would hold its queue place


async def chunks(
    request: Request, limit: int, refusal: Invalid | None = None
) -> AsyncIterator[bytes]:
    refusal = refusal or Invalid("body_too_large", f"The body is over {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    received, stream = 0, request.stream()
    while chunk := await _next_chunk(stream):
        if (received := received + len(chunk)) > limit:
            raise refusal
        yield chunk


async def _next_chunk(stream: AsyncIterator[bytes]) -> bytes:
    try:
        async with asyncio.timeout(_LONGEST_PAUSE):
            return await anext(stream, b"")
    except TimeoutError:
        raise Invalid("bad_body", f"The body stalled for {_LONGEST_PAUSE} seconds.") from None


async def read_bytes(request: Request, limit: int, refusal: Invalid | None = None) -> bytes:
    return b"".join([chunk async for chunk in chunks(request, limit, refusal)])


async def read_json_of_photos(request: Request) -> bytes:
    """All the photos share one photo's size limit, plus half for base64 and line breaks."""
    body = await read_bytes(request, MAX_PHOTO_BYTES * 3 // 2)
    # Limit the number of JSON values, which are costly to parse. Base64 has none of these marks.
    if sum(body.count(mark) for mark in (b",", b"[", b"{")) > 200:
        raise Invalid("body_too_large", "The JSON has too many values.")
    return body


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def parse_json(body: bytes, model: type[M]) -> M:
    try:
        return model.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


@dataclass(frozen=True)
class _Json:
    model: type[BaseModel]
    if_empty: bytes = b""

    async def __call__(self, request: Request) -> BaseModel:
        return parse_json(await read_bytes(request, FIELD_BYTES) or self.if_empty, self.model)


if TYPE_CHECKING:
    Json = Annotated[M, None]
    OptionalJson = Annotated[M, None]
else:

    class Json:
        """`Json[Model]` is a JSON body. Put it after the caller, so the key is checked first."""

        def __class_getitem__(cls, model: type[BaseModel]) -> Any:
            return Annotated[model, Depends(_Json(model))]

    class OptionalJson:
        """A JSON body that may be left out."""

        def __class_getitem__(cls, model: type[BaseModel]) -> Any:
            return Annotated[model, Depends(_Json(model, b"{}"))]


async def _require_no_input(request: Request) -> None:
    parse_fields(request.query_params, Input)
    await _Json(Input, b"{}")(request)


# For a request that opens doors: a field that was meant to narrow it must not be ignored.
NoInput = Annotated[None, Depends(_require_no_input)]


class Route(APIRoute):
    """Puts each `Json` body into the OpenAPI document."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for dependency in self.dependant.dependencies:
            if isinstance(dependency.call, _Json):
                self.openapi_extra = documented(json_content(dependency.call.model))
                self.openapi_extra["requestBody"]["required"] = not dependency.call.if_empty


async def read_form(
    request: Request, model: type[M], files: dict[str, range], file_bytes: int = MAX_PHOTO_BYTES
) -> tuple[M, dict[str, list[Upload]]]:
    """`files` gives each file field, with how many it may hold."""
    fields, uploads = await read_parts(request, files, file_bytes)
    form = parse_form(fields, model)
    for name, counts in files.items():
        require_count(name, len(uploads[name]), counts)
    return form, uploads


async def read_parts(
    request: Request, files: dict[str, range], file_bytes: int = MAX_PHOTO_BYTES
) -> tuple[Fields, dict[str, list[Upload]]]:
    parts = Parts(request, file_bytes)
    limit = sum(counts[-1] for counts in files.values()) * file_bytes + FIELD_BYTES
    async for chunk in chunks(request, limit):
        parts.feed(chunk)
    fields: Fields = defaultdict(list)
    uploads: dict[str, list[Upload]] = defaultdict(list)
    for part in parts.finish():
        if part.name in files:
            index = len(uploads[part.name]) if files[part.name][-1] > 1 else None
            uploads[part.name].append(Upload(bytes(part.data), part.name, index, part.filename))
        else:
            fields[part.name].append(part.text())
        part.data.clear()
    return fields, uploads


def parse_form(fields: Fields, model: type[M]) -> M:
    """Validate a form. A list field is sent as one part for each item."""
    values: dict[str, object] = {}
    for name, sent in fields.items():
        known = model.model_fields.get(name)
        if known and get_origin(known.annotation) is list:
            values[name] = [item for item in sent if item]
        elif known and len(set(sent)) > 1:
            raise Invalid("invalid_field", "it was sent twice.", field=name)
        else:
            values[name] = sent[0]
    return parse_fields(values, model)


def require_count(name: str, count: int, allowed: range) -> None:
    if count not in allowed:
        wanted = "one" if len(allowed) == 1 else f"1 to {allowed[-1]}"
        code = "too_many_photos" if count else "missing_photo"
        raise Invalid(code, f"send {wanted}, not {count}.", field=name)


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
    """The schema with its references expanded: FastAPI collects none from `openapi_extra`."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def resolved(node: Any) -> Any:
        if isinstance(node, list):
            return [resolved(item) for item in node]
        if not isinstance(node, dict):
            return node
        target = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
        return {key: resolved(value) for key, value in (target | node).items() if key != "$ref"}

    return resolved(schema)

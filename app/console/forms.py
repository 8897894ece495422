"""Forms and filters, as dependencies. Put one after the guard, so that the guard runs first."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, Request
from pydantic import BaseModel

from app.services.core.edits import FormDigests, digest
from app.services.core.fields import parse_fields
from app.web.bodies import Fields, M, parse_form, read_parts


async def _fields(request: Request) -> Fields:
    request.state.sent = (await read_parts(request, {}))[0]
    return request.state.sent


Sent = Annotated[Fields, Depends(_fields)]


def digests(values: Mapping[str, object]) -> str:
    """For a form's `seen` field."""
    return " ".join(f"{name}={digest(value)}" for name, value in values.items())


async def _seen(sent: Sent) -> FormDigests:
    """A later digest wins: it is the user's answer to a conflict."""
    pairs = (word.partition("=") for value in sent.get("seen", []) for word in value.split())
    return {name: value for name, _, value in pairs}


SentDigests = Annotated[FormDigests, Depends(_seen)]


def typed(sent: Fields) -> Fields:
    """Without the fields that any form may have."""
    return {name: each for name, each in sent.items() if name not in ("seen", "agreed")}


def form_of(model: type[BaseModel], *, blank_is_null: bool = False) -> Any:
    async def parse(sent: Sent) -> BaseModel:
        if blank_is_null:
            return parse_fields(
                {name: each[0] or None for name, each in typed(sent).items()}, model
            )
        return parse_form(typed(sent), model)

    return Depends(parse)


def filled_in(request: Request) -> dict[str, str]:
    """A filter's fields, without those left blank."""
    return {name: value for name, value in request.query_params.items() if value.strip()}


def text(sent: Fields, name: str) -> str:
    return "".join(sent.get(name, []))


if TYPE_CHECKING:
    Form = Annotated[M, None]
else:

    class Form:
        """`Form[Model]` is a posted form."""

        def __class_getitem__(cls, model: type[BaseModel]) -> Any:
            return Annotated[model, form_of(model)]

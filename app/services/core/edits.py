"""Saving a form that was opened before someone else's change, without undoing that change."""

import hashlib
import json
from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel

from app.services.core.errors import Conflict

M = TypeVar("M", bound=BaseModel)
FormDigests = Mapping[str, str]  # the digest of each field's value when the form was opened


class EditConflict(Conflict):
    """`stored` holds the other person's values."""

    def __init__(self, stored: Mapping[str, object]) -> None:
        super().__init__("edit_conflict", "Someone else has changed this since you opened it.")
        self.stored = stored


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def merge(wanted: M, seen: FormDigests | None, stored: Mapping[str, object]) -> M:
    """A three-way merge, to be made under the site's lock. `stored` holds JSON values.

    A field that the user left alone keeps its stored value. One that both changed is refused.
    """
    if not seen:
        return wanted
    fields, clashes = wanted.model_dump(mode="json", include=wanted.model_fields_set), {}
    for name in (name for name in seen if name in fields and name in stored):
        if digest(fields[name]) == seen[name]:
            fields[name] = stored[name]
        elif digest(stored[name]) not in (seen[name], digest(fields[name])):
            clashes[name] = stored[name]
    if clashes:
        raise EditConflict(clashes)
    return wanted.model_validate(fields)

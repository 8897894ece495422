"""Fields, files and choices under the names that the pages give them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Protocol

from markupsafe import Markup

from app.db.folding import caseless
from app.policy.field_names import LABELS, label
from app.services.core.errors import Refusal

# A field that a message names.
_MENTION = re.compile(r"(?<=; )[\w.]+(?=: )|" + "|".join(rf"\b{n}\b" for n in LABELS if "_" in n))
_PHOTO = re.compile(r"\bphotos\[(\d+)\]")


class _Named(Protocol):
    id: str
    name: str


def readable(message: str) -> str:
    """A message of the API, with the pages' names for its fields."""
    message = _PHOTO.sub(lambda found: f"photo {int(found[1]) + 1}", message)
    return _MENTION.sub(lambda found: label(found[0]), message)


def sentence(refusal: Refusal) -> str:
    """A refusal for a form: "Last day" for valid_until, and a file's name for photos[0]."""
    first, *others = readable(refusal.problem).rstrip(".").split("; ")
    # A PIN that is typed twice is wrong twice.
    problem = "; ".join(
        [first, *(one for one in others if one != f"{label(refusal.label)}: {first}")]
    )
    problem += "."
    if files := refusal.extra.get("filenames"):
        return f"{', '.join(files)}: {problem}"
    place = ", ".join(f"photo {index + 1}" for index in refusal.indices) or label(refusal.label)
    text = f"{place}: {problem}" if place else problem
    return text[:1].upper() + text[1:]


def choices(things: Iterable[_Named]) -> dict[str, str]:
    """Names by id. Where two share a name, each gets its id too."""
    names = {thing.id: thing.name for thing in things}
    uses = Counter(map(caseless, names.values()))
    return {
        id: name if uses[caseless(name)] == 1 else f"{name} ({id})" for id, name in names.items()
    }


def with_headings(rows: Markup, headings: Sequence[str]) -> Markup:
    """Give each cell its column's heading, which a phone shows in place of the heading row."""
    each = cycle(headings)
    return Markup(re.sub("<td", lambda _: Markup('<td data-heading="{}"').format(next(each)), rows))


FILTERS = {
    "label": label,
    "readable": readable,
    "sentence": sentence,
    "choices": choices,
    "with_headings": with_headings,
}

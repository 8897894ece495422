"""The groups that a roster's cell names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from app.services.core.errors import Invalid

_SEPARATOR = re.compile(r"\s*([;,|\n])\s*")
_MOST_PIECES = 400


class GroupNames:
    def __init__(self, groups: Sequence[tuple[str, str]]) -> None:
        """From each group's id and name. A spelling that fits two groups fits neither."""
        loose = {(_loosely(text), id) for id, name in groups for text in (id, name)}
        counts = Counter(text for text, _ in loose)
        self._ids = {id for id, _ in groups}
        self._spellings = {text: id for text, id in loose if counts[text] == 1}
        self._longest = max(len(_SEPARATOR.findall(text)) + 1 for text in counts)

    def read(self, cell: str) -> list[str]:
        """Their ids, and any unknown name as it was written. A name may itself hold a comma."""
        parts, found, at = _SEPARATOR.split(cell.strip(), _MOST_PIECES), [], 0
        while at < len(parts):
            ends = range(min(at + 2 * self._longest - 1, len(parts)), at, -2)
            end = next((end for end in ends if self._id("".join(parts[at:end]))), at + 1)
            name = "".join(parts[at:end])
            if end > at + 1 and ";" not in cell and all(map(self._id, parts[at:end:2])):
                detail = f"'{name}' may be one group or several. Put a ; after each group."
                raise Invalid("invalid_field", detail, field="groups")
            found += [self._id(name) or name] if name else []
            at = end + 1
        return found

    def are_known(self, ids: Sequence[str]) -> bool:
        return self._ids.issuperset(ids)

    def _id(self, text: str) -> str | None:
        return text if text in self._ids else self._spellings.get(_loosely(text))


def _loosely(text: str) -> str:
    return _SEPARATOR.sub(r"\1", unicodedata.normalize("NFKC", text).casefold())

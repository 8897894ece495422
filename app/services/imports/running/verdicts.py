"""What an import says about each row."""

from typing import Literal

from pydantic import BaseModel

from app.services.core.errors import Refusal
from app.services.imports.rosters.roster import Row

Result = Literal["enrolled", "updated", "unchanged", "skipped", "refused", "suspended"]
ERASED = "Someone with this id was erased. An import enrols them again only if you ask it to."


class RowVerdict(BaseModel):
    row: int | None = None
    id: str
    result: Result
    code: str | None = None
    detail: str | None = None


def verdict(row: Row, result: Result, *notes: str, code: str | None = None) -> RowVerdict:
    if row.has_bad_email and result in ("enrolled", "updated", "unchanged"):
        notes = (*notes, "Their email is not an address, so it was left out.")
    detail = " ".join(notes) or None
    return RowVerdict(row=row.number, id=row.id, result=result, code=code, detail=detail)


def refused(row: Row, refusal: Refusal) -> RowVerdict:
    return verdict(row, "refused", explained(refusal), code=refusal.code)


def explained(refusal: Refusal) -> str:
    """With its files' names, since nobody knows which one photos[1] is."""
    files = refusal.extra.get("filenames")
    return f"{', '.join(files)}: {refusal.problem}" if files else str(refusal)

"""Finding the person whom a directory's user stands for, among those enrolled earlier."""

import re
from collections.abc import Sequence

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.db.folding import caseless, searchable
from app.db.tables.base import new_uid
from app.db.tables.directory import DirectoryUser
from app.db.tables.people import Employee
from app.services.core.errors import Conflict, Invalid
from app.services.core.fields import Id, Input, parse_fields

_IS_FREE = ~Employee.is_visitor & ~exists().where(DirectoryUser.employee_uid == Employee.uid)
_MOST_ZEROS = 12


class _Id(Input):
    id: Id


def find_earlier(db: Session, ids: Sequence[str]) -> Employee | None:
    """Whoever has the first of these ids that anyone has, and is not yet the directory's."""
    for id in ids:
        near = select(Employee).where(Employee.caseless_id.in_(_spellings(id)), _IS_FREE)
        found = db.scalars(near).all()
        if same := [who for who in found if who.id == id.strip()]:
            return same[0]
        if len(found) > 1:
            names = " and ".join(sorted(who.id for who in found))
            raise Conflict("ambiguous_id", f"'{id}' could be either of the people {names}.")
        if found:
            return found[0]
    return None


def find_former(db: Session, number: str | None) -> Employee | None:
    """The person whose deactivated user has this employee number. Okta never deletes a user."""
    theirs = select(Employee).join(DirectoryUser).where(~DirectoryUser.is_active)
    theirs = theirs.where(DirectoryUser.employee_number == caseless(number or ""))
    return db.scalar(theirs.order_by(DirectoryUser.created_at.desc())) if number else None


def disagrees(who: Employee, name: str | None, email: str | None) -> bool:
    """Whether these seem to be someone else's. Word order and a middle name do not count."""
    if email and who.email and caseless(email) != caseless(who.email):
        return True
    if not name or who.name == who.id:  # an import of folders knows no names
        return False
    fewer, more = sorted(
        (set(re.findall(r"\w+", searchable(one))) for one in (name, who.name)), key=len
    )
    return not (fewer == more or (len(fewer) > 1 and fewer < more))


def free_id(db: Session, ids: Sequence[str]) -> str:
    """The first of these that can be a new person's id."""
    for id in ids:
        try:
            id = parse_fields({"id": id}, _Id).id
        except Invalid:
            continue
        if not db.scalar(select(Employee.uid).filter_by(caseless_id=caseless(id))):
            return id
    return new_uid()


def _spellings(id: str) -> list[str]:
    """A roster's spreadsheet may have dropped a number's leading zeros, or added some."""
    if not (id := caseless(id)).isdecimal():
        return [id]
    return [id, *("0" * zeros + id.lstrip("0") for zeros in range(_MOST_ZEROS))]

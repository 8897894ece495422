"""Keyed digests that outlive an erasure: of the person's id, and of their lost badges.

They keep an old roster from enrolling the person again, and a lost badge from being given out.
"""

import unicodedata
from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.db.crypto import Cipher
from app.db.tables.imports import ImportRow
from app.db.tables.people import Employee, ErasedId
from app.services.storage.store import Write

NAMING_OTHERS = ("lookalike", "similar_id")  # verdicts whose text has another person's id in it


def loosely(id: str) -> str:
    """An id without what a spreadsheet may change: its case and leading zeros."""
    return unicodedata.normalize("NFC", id).casefold().lstrip("0")


def id_digest(secret: Cipher, id: str) -> str:
    return secret.digest(b"employee id", loosely(id).encode(errors="replace"))


def forget_id(write: Write, id: str) -> None:
    """Note an erased person's id, and take it out of the reports of imports."""
    digest = id_digest(write.secret, id)
    write.db.merge(ErasedId(digest=digest))
    for naming in (ImportRow.id_digest == digest, ImportRow.code.in_(NAMING_OTHERS)):
        write.db.execute(update(ImportRow).where(naming).values(id_digest=None, sealed=None))


def were_erased(db: Session, secret: Cipher, ids: Sequence[str]) -> set[str]:
    """Those of `ids` that were erased, and that nobody has been given since."""
    digests = {id: id_digest(secret, id) for id in ids}
    noted = set(db.scalars(select(ErasedId.digest).where(ErasedId.digest.in_(digests.values()))))
    erased = {id for id, digest in digests.items() if digest in noted}
    return erased - set(db.scalars(select(Employee.id).where(Employee.id.in_(erased))))


def retire_badge(write: Write, badge: str) -> None:
    write.db.merge(ErasedId(digest=_badge_digest(write, badge)))


def was_lost(write: Write, badge: str) -> bool:
    """Whether someone who has since been erased reported this badge lost."""
    return write.db.get(ErasedId, _badge_digest(write, badge)) is not None


def _badge_digest(write: Write, badge: str) -> str:
    return write.secret.digest(b"lost badge", badge.casefold().encode(errors="replace"))

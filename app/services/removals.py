"""A file of the changes that took something away, so that a restore does not bring it back.

It lies outside the database, beside the audit checkpoints, and names people by uid alone.
"""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from app.db.tables import Event

BACKUP_MADE = "backup_made"  # noted too, so that a restore can tell whether the file covers it
NOTED = frozenset(
    {
        *("employee_erased", "consent_withdrawn", "face_expired", "face_replaced"),
        *("photo_deleted", "template_reverted", "badge_reported", "suspended_by_import"),
        *("employee_changed", "key_revoked", "key_rotated", "account_deleted", "account_changed"),
        *("password_reset", "password_set", "door_deleted", "door_changed", "schedule_changed"),
        *("group_deleted", "receiver_deleted", "lockdown_on", "settings_changed"),
        *("subject_deleted", "subject_faces_deleted", "subjects_wiped", BACKUP_MADE),
    }
)


class Removal(BaseModel, from_attributes=True):
    id: str
    time: datetime
    reason: str
    actor: str
    employee_uid: str | None
    door_id: str | None
    details: dict[str, Any]


def append_line(path: Path, line: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        # The line break comes first, so that a line torn by a power cut spoils no other.
        file.write(f"\n{line}")
        file.flush()
        os.fsync(file.fileno())


def note(path: Path, events: Sequence[Event]) -> None:
    """They are committed already, so a failure here must not read as theirs."""
    try:
        append_line(path, "\n".join(Removal.model_validate(e).model_dump_json() for e in events))
    except OSError:
        logging.getLogger("postern").exception("A restore would not know of the last removal.")


def read(path: Path) -> Iterator[Removal]:
    for line in path.read_bytes().splitlines():
        with suppress(ValidationError):
            yield Removal.model_validate_json(line)

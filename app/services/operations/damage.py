"""Finding damaged rows, for `postern doctor`. The server goes on without each of them."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Table, select
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED, Cipher
from app.db.tables.base import Base
from app.db.tables.column_types import is_unreadable
from app.db.tables.invitations import Submission
from app.db.tables.people import Embedding, Employee, Photo
from app.db.tables.site import SiteState
from app.db.tables.subjects import Subject
from app.policy.schedules import Hours
from app.services.doors import visits
from app.services.doors.doors import Rule
from app.services.people.privacy import Privacy
from app.services.storage.store import Store

_NEWEST_EVENTS = 100_000  # `postern audit verify` reads them all
_FAULTS = (*DAMAGED, KeyError, TypeError, AttributeError)
_ADVICE = {
    "employees": "Save their details again or, if their face fails, replace it.",
    "photos": "Delete that photo, or replace their face.",
    "embeddings": "The server embeds it again, if the photo opens.",
    "directory_users": "The directory's next update writes it again.",
    "submitted_photos": "Reject these photos, and invite the person again.",
    "subject_faces": "Delete this CompreFace image, and add it again.",
    "events": "Run `postern audit verify`.",
    **dict.fromkeys(("doors", "schedules", "site"), "Save its settings again."),
    **dict.fromkeys(("keys", "receivers", "subjects"), "Delete it, and add it again."),
}


def damaged_rows(store: Store) -> Iterator[str]:
    """A sentence for each."""
    with store.database.snapshot() as db:
        checks = _checks(store, db)
        for table in Base.metadata.sorted_tables:
            check = checks.get(table.name, lambda _: None)
            for row in db.execute(_rows(db, table)):
                if any(map(is_unreadable, row)) or not _passes(check, row):
                    advice = _ADVICE.get(table.name, "The server goes on without it.")
                    yield f"In {table.name}, {_name(db, table, row)} is damaged. {advice}"
        if store.database.is_sqlite:
            for name, number, parent, _ in db.connection().exec_driver_sql(
                "PRAGMA foreign_key_check"
            ):
                yield f"In {name}, row {number} is damaged: it points to nothing in {parent}."


def _rows(db: Session, table: Table) -> Any:
    query = select(*(one for one in table.columns if one.name != "model_file"))
    if table.name == "events":
        query = query.where(table.c.number > db.get_one(SiteState, 1).head_number - _NEWEST_EVENTS)
    return query.execution_options(yield_per=200)


def _passes(check: Callable[[Any], object], row: Any) -> bool:
    try:
        check(row)
    except _FAULTS:
        return False
    return True


def _checks(store: Store, db: Session) -> dict[str, Callable[[Any], object]]:
    """By table, a function that raises if a row is damaged in a way that its types cannot see."""
    secret, model_ids = store.secret, set(db.scalars(select(Embedding.model_id).distinct()))

    def one(column: Any, key: Any, uid: str) -> Any:
        return db.scalar(select(column).where(key == uid))

    @lru_cache(1000)
    def own(uid: str) -> Cipher:
        return store.vault.master.unwrap(one(Employee.wrapped_key, Employee.uid, uid), uid)

    def embedding(row: Any) -> object:
        uid = one(Photo.employee_uid, Photo.uid, row.photo_uid)
        return own(uid).open(row.sealed, "embedding", uid, row.photo_uid, row.model_id)

    def submitted(row: Any) -> object:
        uid = one(Submission.employee_uid, Submission.uid, row.submission_uid)
        return own(uid).open(row.sealed_crop, "submitted", uid, row.submission_uid, str(row.number))

    def confirmed(row: Any) -> None:
        context = ("frame", row.employee_uid, row.door_uid)
        if not any(
            _passes(lambda id: own(row.employee_uid).open(row.sealed, *context, id), id)
            for id in model_ids
        ):
            raise ValueError

    def subject_face(row: Any) -> object:
        key = secret.unwrap(one(Subject.wrapped_key, Subject.uid, row.subject_uid), row.subject_uid)
        return key.open(row.sealed, row.uid, row.model_id), key.open(row.sealed_crop, row.uid)

    return {
        "site": lambda row: Privacy.model_validate(row.privacy),
        "employees": lambda row: own(row.uid),
        "photos": lambda row: own(row.employee_uid).open(
            row.sealed_crop, "crop", row.employee_uid, row.uid
        ),
        "embeddings": embedding,
        "submitted_photos": submitted,
        "confirmed_frames": confirmed,
        "granted_frames": lambda row: own(row.employee_uid).open(
            row.sealed, "fingerprint", row.employee_uid
        ),
        "kept_frames": lambda row: secret.open(row.sealed, "kept", row.event_id),
        "visits": lambda row: visits.check_row(secret, row),
        "doors": lambda row: (ZoneInfo(row.time_zone), [Rule(**rule) for rule in row.rules]),
        "schedules": lambda row: Hours(periods=row.periods, holidays=row.holidays),
        "directory_users": lambda row: row.document["userName"].strip(),
        "accounts": lambda row: (
            row.sealed_refresh_token and secret.open(row.sealed_refresh_token, "refresh", row.uid)
        ),
        "receivers": lambda row: (
            secret.open(row.sealed_url, "url", row.uid),
            secret.open(row.sealed_secret, "secret", row.uid),
        ),
        "import_runs": lambda row: secret.open(row.sealed_columns, "import", row.uid),
        "import_rows": lambda row: (
            row.sealed and secret.open(row.sealed, "import", row.run_uid, str(row.number))
        ),
        "subjects": lambda row: secret.unwrap(row.wrapped_key, row.uid),
        "subject_faces": subject_face,
    }


def _name(db: Session, table: Table, row: Any) -> str:
    """By the id that an admin knows it by, and whose it is."""
    values = row._mapping
    key = "/".join(str(values[column.name]) for column in table.primary_key)
    owner = values.get("employee_uid")
    if photo := values.get("photo_uid"):
        owner = db.scalar(select(Photo.employee_uid).filter_by(uid=photo))
    id = owner and db.scalar(select(Employee.id).filter_by(uid=owner))
    return (
        f"the row {values.get('id') or values.get('username') or key}"
        + f" of employee {id}" * bool(id)
    )

"""Which rows and columns the journal holds. A new column is held unless it is listed here."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, LargeBinary, Table, select

from app.db.tables.base import Base
from app.db.tables.column_types import UtcTime, is_unreadable

Key = tuple[Any, ...]
Values = dict[str, Any]
Row = tuple[str, Key, Values | None]  # a table, a primary key, and None if the row is deleted

# By table, the columns that grant nothing. Most of them change by themselves.
_LEFT_OUT = {
    "site": "generation wrapped_secret revision subjects_revision journal_number model_file "
    "head_number head_link anchor_number anchor_link needs_scrub clock_trusted_at held_purge",
    "employees": "wrapped_key revision weak_match_rate last_granted_at caseless_id search_text "
    "consented_at consent_version notice_digest consent_recorded_by",
    "doors": "frames_revision carried_shift stranger_times "
    "last_heartbeat_at faults waiting_grant camera_check_at camera_sample",
    "accounts": "last_sign_in_at sealed_refresh_token asked_at confirmed_at",
    "keys": "refused_at",
    "kiosks": "last_seen_at has_camera",
    "invitations": "next_attempt_at failures last_error",
    **dict.fromkeys(("buildings", "schedules", "groups", "memberships", "directory_users"), ""),
    **dict.fromkeys(("directory_groups", "lost_badges", "erased_ids", "lookalikes"), ""),
}
# Of these it holds only that they exist, and whose they are. It holds no biometrics.
_ONLY = {
    "photos": "uid employee_uid",
    **dict.fromkeys(("submissions", "receivers", "subjects", "subject_faces"), "uid"),
}
JOURNALLED = frozenset(_LEFT_OUT | _ONLY)
# These grant nothing by themselves. A test checks that every table is in one of the two sets.
NOT_JOURNALLED = frozenset(
    {
        *("events", "kept_frames", "confirmed_frames", "granted_frames", "visits", "tickets"),
        *("embeddings", "erasures", "notices", "submitted_photos", "import_runs", "import_rows"),
        "templates",
    }
)


def journalled_tables() -> list[Table]:
    """Parents first."""
    return [table for table in Base.metadata.sorted_tables if table.name in JOURNALLED]


@cache
def columns_of(table: Table) -> dict[str, Column[Any]]:
    names = _ONLY.get(table.name, "").split() or table.columns.keys()
    left_out = _LEFT_OUT.get(table.name, "").split()
    return {name: table.columns[name] for name in names if name not in left_out}


def read_rows(db: Connection, table: Table, *where: ColumnElement[bool]) -> Iterator[Row]:
    query = select(*columns_of(table).values()).where(*where)
    for row in db.execute(query.execution_options(yield_per=1000)).mappings():
        # A damaged value is left out, so that a restore keeps the backup's.
        values = {name: _as_json(one) for name, one in row.items() if not is_unreadable(one)}
        yield table.name, tuple(row[column.name] for column in table.primary_key), values


def read_all(db: Connection) -> Iterable[Row]:
    return (row for table in journalled_tables() for row in read_rows(db, table))


def as_stored(table: Table, values: Values) -> Values:
    """From JSON, and without any column that has since been dropped."""
    columns = columns_of(table)
    return {name: _from_json(columns[name], one) for name, one in values.items() if name in columns}


def _as_json(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else value


def _from_json(column: Column[Any], value: Any) -> object:
    if value is not None and isinstance(column.type, UtcTime):
        return datetime.fromisoformat(value)
    return bytes.fromhex(value) if value and isinstance(column.type, LargeBinary) else value

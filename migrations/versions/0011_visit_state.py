"""One state for every visit, proof of life in place of learned cameras, and ways in without a face.

Visits under way end here. Each one's verdict is kept, so that it is still logged.
"""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0011", "0010"


def upgrade() -> None:
    op.execute("ALTER TABLE employees RENAME COLUMN struggle TO weak_match_rate")
    op.add_column("employees", sa.Column("face_exempt_until", sa.String))
    for column in ("liveness_threshold", "scene", "sealed_camera"):
        op.execute(f"ALTER TABLE doors DROP COLUMN {column}")
    allowed = sa.Column(
        "allow_badge_and_pin", sa.Boolean, nullable=False, server_default=sa.false()
    )
    op.add_column("doors", allowed)
    op.drop_table("challenges")
    visits = _read_visits()
    op.drop_table("visits")
    op.bulk_insert(_create_visits(), visits)


def _read_visits() -> list[dict[str, object]]:
    texts = (sa.column(name, sa.String) for name in ("key", "door_uid", "event_id", "stage"))
    times = (sa.column(name, sa.DateTime) for name in ("began_at", "heard_at"))
    old = sa.table("visits", *texts, *times, sa.column("frames"), sa.column("line", sa.JSON))
    return [
        {
            "key": row.key,
            "door_uid": row.door_uid,
            "version": 1,
            "event_id": row.event_id,
            "ended_at": row.heard_at if row.stage == "ended" else None,
            "state": json.dumps([_state(row)], default=_in_utc),
        }
        for row in op.get_bind().execute(sa.select(old))
    ]


def _state(row: sa.Row) -> dict[str, object]:
    return {
        "event_id": row.event_id,
        "began_at": row.began_at,
        "staged_at": row.heard_at,
        "heard_at": row.heard_at,
        "stage": "ended" if row.stage == "ended" else "judging",
        "evidence": None,
        "looks": row.frames,
        "pending_event": row.line,
    }


def _in_utc(time: datetime) -> str:
    return time.replace(tzinfo=UTC).isoformat()


def _create_visits() -> sa.Table:
    door = sa.ForeignKey("doors.uid", name="fk_visits_door_uid", ondelete="CASCADE")
    table = op.create_table(
        "visits",
        sa.Column("key", sa.String, nullable=False),
        sa.Column("door_uid", sa.String, door, nullable=False),
        sa.Column("version", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("event_id", sa.String, nullable=False),
        sa.Column("answered_id", sa.String),
        sa.Column("ended_at", sa.DateTime),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("sealed", sa.LargeBinary),
        sa.PrimaryKeyConstraint("key", name="pk_visits"),
    )
    for column in ("door_uid", "event_id", "answered_id", "ended_at"):
        op.create_index(f"ix_visits_{column}", "visits", [column])
    return table

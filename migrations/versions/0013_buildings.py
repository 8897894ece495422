"""Buildings, doors that are held open, the camera check, and alarms by email."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0013", "0012"


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def upgrade() -> None:
    op.create_table(
        "buildings",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("time_zone", sa.String, nullable=False),
        _flag("lockdown"),
    )
    for name in ("building", "open_schedule", "evacuation"):
        op.add_column("doors", sa.Column(name, sa.String))
    for name in ("open_after_entry", "evacuation_contact"):
        op.add_column("doors", _flag(name))
    for name in ("open_until", "camera_check_at"):
        op.add_column("doors", sa.Column(name, sa.DateTime))
    op.add_column("doors", sa.Column("camera_sample", sa.JSON))
    for table in ("keys", "accounts"):
        op.add_column(table, sa.Column("buildings", sa.JSON))
    op.add_column("events", sa.Column("building", sa.String))
    op.add_column("receivers", sa.Column("mailed_alarms", sa.JSON))

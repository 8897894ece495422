"""One state for every visit, and ways in without a face."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0011", "0010"


def upgrade() -> None:
    op.execute("ALTER TABLE employees RENAME COLUMN struggle TO weak_match_rate")
    op.add_column("employees", sa.Column("face_exempt_until", sa.String))

"""Stored templates, from which a large site starts."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0014", "0013"


def upgrade() -> None:
    owner = sa.ForeignKey("employees.uid", ondelete="CASCADE")
    op.create_table(
        "templates",
        sa.Column("employee_uid", sa.String, owner, primary_key=True),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
    )

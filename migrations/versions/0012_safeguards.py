"""Who saw a link, whose keys must be replaced, doubtful directory matches, and the journal."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0012", "0011"

_NULLABLE: dict[str, dict[str, type]] = {
    "employees": {
        "added_by": sa.String,
        "email_set_by": sa.JSON,
        "consent_recorded_by": sa.String,
        "face_expired_at": sa.DateTime,
    },
    "invitations": {"shown_to": sa.JSON, "renewed_at": sa.DateTime},
    "submissions": {"shown_to": sa.JSON, "pin_hash": sa.String},
    "keys": {"replace_by": sa.DateTime, "earlier_digest": sa.String, "refused_at": sa.DateTime},
    "directory_users": {"may_be_uid": sa.String},
}


def upgrade() -> None:
    for table, columns in _NULLABLE.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind()))
    op.execute("UPDATE invitations SET renewed_at = created_at")
    number = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.add_column("site", sa.Column("journal_number", number, nullable=False, server_default="0"))

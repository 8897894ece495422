"""The CompreFace collection."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    revisions = sa.Column("subjects_revision", _INTEGER, nullable=False, server_default="0")
    op.add_column("site", revisions)
    op.create_table(
        "subjects",
        sa.Column("uid", sa.String(), primary_key=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("folded_name", sa.String(), nullable=False, unique=True),
        sa.Column("wrapped_key", sa.LargeBinary(), nullable=False),
        sa.Column("revision", _INTEGER, nullable=False),
    )
    owner = sa.ForeignKey("subjects.uid", ondelete="CASCADE")
    op.create_table(
        "subject_faces",
        sa.Column("uid", sa.String(), primary_key=True),
        sa.Column("subject_uid", sa.String(), owner, nullable=False),
        sa.Column("number", _INTEGER, nullable=False, index=True),
        sa.Column("model_id", sa.String(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("sealed_crop", sa.LargeBinary(), nullable=False),
        sa.Index("ix_subject_faces_subject_uid_model_id", "subject_uid", "model_id"),
    )

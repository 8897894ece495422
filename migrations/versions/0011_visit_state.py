"""The next schema."""

revision, down_revision = "0011", "0010"


def upgrade() -> None:
    pass

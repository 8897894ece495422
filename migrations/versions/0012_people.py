"""The next schema."""

revision, down_revision = "0012", "0011"


def upgrade() -> None:
    pass

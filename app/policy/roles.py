"""What each kind of key or account may do."""

from dataclasses import dataclass, field
from enum import StrEnum


class Role(StrEnum):
    ADMIN = "admin"
    ENROLLER = "enroller"
    AUDITOR = "auditor"
    DOOR = "door"
    SCIM = "scim"  # the company's directory, which reaches only /scim/v2
    # CompreFace's three services. These keys reach nothing else.
    RECOGNITION = "recognition"
    DETECTION = "detection"
    VERIFICATION = "verification"


ADMINS = frozenset({Role.ADMIN})
ENROLLERS = frozenset({Role.ADMIN, Role.ENROLLER})
AUDITORS = frozenset({Role.ADMIN, Role.AUDITOR})
COMPREFACE = frozenset({Role.RECOGNITION, Role.DETECTION, Role.VERIFICATION})
STAFF = ENROLLERS | AUDITORS
LIMITABLE = frozenset({Role.ENROLLER, Role.AUDITOR})  # to some buildings


@dataclass(frozen=True)
class Caller:
    id: str  # the audit log's `actor`
    role: Role
    door_id: str | None = None
    buildings: tuple[str, ...] | None = field(default=None, kw_only=True)  # None for all


HOST = Caller("host", Role.ADMIN)  # a command on the server's machine, or a background job

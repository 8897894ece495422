"""The buildings that a key or an account is limited to. doors.building_limits enforces them."""

from sqlalchemy.orm import Session

from app.db.tables.doors import Building
from app.policy.roles import LIMITABLE
from app.services.core.errors import Invalid


def checked_limit(db: Session, role: str, buildings: list[str] | None) -> list[str] | None:
    if buildings is None:
        return None
    if role not in LIMITABLE:
        detail = "only an auditor or an enroller can be limited."
        raise Invalid("invalid_field", detail, field="buildings")
    for building in buildings:
        if not db.get(Building, building):
            raise Invalid("unknown_building", f"no building is '{building}'.", field="buildings")
    return sorted(set(buildings))


def as_limit(stored: list[str] | None) -> tuple[str, ...] | None:
    return None if stored is None else tuple(stored)

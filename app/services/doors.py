"""Creating, changing and removing doors."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables import Door
from app.policy.doors import DEFAULT_RATES, LivenessMode, Mode
from app.services.audit import record_change
from app.services.errors import Conflict, Invalid, NotFound
from app.services.keys import issue_door_key
from app.services.paging import Page, page_of, read_cursor
from app.services.site import Site, lock_state
from ml.models.downloads import MINIFASNETS

INSTALL_LIVENESS = (
    f"Put {' and '.join(file.name for file in MINIFASNETS)} in POSTERN_MODEL_DIR, and restart."
)


@dataclass(frozen=True)
class DoorChanges:
    """None leaves a setting as it is, or at its default."""

    name: str | None = None
    mode: Mode | None = None
    false_accept_rate: float | None = None
    liveness: LivenessMode | None = None
    lockout: bool | None = None
    learn_templates: bool | None = None


def find_door(db: Session, door_id: str) -> Door:
    if door := db.scalar(select(Door).where(Door.id == door_id)):
        return door
    raise NotFound("door_not_found", "No door has this id.")


def get_door(site: Site, door_id: str) -> Door:
    with site.database.reading() as db:
        return find_door(db, door_id)


def list_doors(site: Site, cursor: str | None, limit: int) -> Page[Door]:
    query = select(Door).order_by(Door.id).limit(limit + 1)
    if cursor:
        query = query.where(Door.id > read_cursor(cursor, str))
    with site.database.reading() as db:
        return page_of(db.scalars(query).all(), limit, lambda door: door.id)


def create_door(site: Site, actor: str, door_id: str, changes: DoorChanges) -> tuple[Door, str]:
    """Returns the door and its key, which is never available again."""
    door = Door(id=door_id, mode=Mode.FACE, false_accept_rate=DEFAULT_RATES[Mode.FACE])
    door.liveness = LivenessMode.ENFORCE if site.liveness else LivenessMode.OFF
    door.learn_templates = False
    _apply(site, door, changes)
    with site.database.writing() as db:
        lock_state(db)
        if db.scalar(select(Door.uid).where(Door.id == door_id)):
            raise Conflict("door_exists", "id: a door already has this id.", field="id")
        db.add(door)
        db.flush()
        record_change(db, site.now(), actor, "door_created", door_id=door_id)
        return door, issue_door_key(site, db, door)


def update_door(site: Site, actor: str, door_id: str, changes: DoorChanges) -> Door:
    with site.database.writing() as db:
        lock_state(db)
        door = find_door(db, door_id)
        _apply(site, door, changes)
        record_change(db, site.now(), actor, "door_changed", door_id=door_id)
        return door


def delete_door(site: Site, actor: str, door_id: str) -> None:
    with site.database.writing() as db:
        lock_state(db)
        db.delete(find_door(db, door_id))
        record_change(db, site.now(), actor, "door_deleted", door_id=door_id)


def warnings_for(site: Site, door: Door) -> list[str]:
    if site.liveness:
        return []
    if door.liveness == LivenessMode.ENFORCE:
        return [f"This door denies everyone: the liveness weights are missing. {INSTALL_LIVENESS}"]
    return [f"Liveness is not checked, so a printed photo can open this door. {INSTALL_LIVENESS}"]


def _apply(site: Site, door: Door, changes: DoorChanges) -> None:
    if changes.lockout:
        raise Invalid("unsupported", "lockout: this release has no lockout.", field="lockout")
    if changes.liveness not in (None, LivenessMode.OFF, door.liveness) and not site.liveness:
        detail = f"liveness: its weights are not installed. {INSTALL_LIVENESS}"
        raise Invalid("liveness_unavailable", detail, field="liveness")
    # A rate that nobody changed follows the mode.
    if changes.mode and door.false_accept_rate == DEFAULT_RATES[Mode(door.mode)]:
        door.false_accept_rate = DEFAULT_RATES[changes.mode]
    for name in ("name", "mode", "false_accept_rate", "liveness", "learn_templates"):
        if (value := getattr(changes, name)) is not None:
            setattr(door, name, value)
    if door.learn_templates and door.liveness == LivenessMode.OFF:
        detail = "learn_templates: templates learn only from live frames, so liveness must be on."
        raise Invalid("liveness_required", detail, field="learn_templates")

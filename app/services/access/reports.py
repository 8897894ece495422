"""What an auditor asks: who may enter where."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import or_, select
from sqlalchemy.orm import Session, selectinload

from app.db.tables.doors import Door
from app.db.tables.people import Employee, Membership
from app.db.tables.site import SiteState
from app.policy.rights import EVERYONE, DoorRules, lapse_of, rules_for
from app.services.access.dry_run import identity_refusal
from app.services.core.paging import Order, Page
from app.services.doors.doors import Rule, find_door
from app.services.doors.rights import cardholder, rules_of
from app.services.people.employees import find_employee
from app.services.storage.store import Store


class Right(BaseModel):
    """A person whom a door's rules name."""

    door_id: str
    door_name: str
    employee_id: str
    employee_name: str
    is_visitor: bool
    status: str = Field(description="active, no_way_in, suspended, not_yet_valid or expired.")
    rules: list[Rule]
    valid_from: str | None
    valid_until: str | None


def rights_at_door(store: Store, door_id: str, cursor: str | None, limit: int) -> Page[Right]:
    with store.database.reading() as db:
        door = find_door(db, door_id)
        rules = rules_of(db, db.get_one(SiteState, 1), door)
        groups = {group for group, _ in rules.rules}
        members = select(Membership.employee_uid).where(Membership.group_id.in_(groups))
        is_named = or_(Employee.uid.in_(members), *[~Employee.is_visitor] * (EVERYONE in groups))
        query = select(Employee).where(is_named).options(selectinload(Employee.memberships))
        page = Order(Employee.id).page(query, cursor, limit, lambda q: db.scalars(q).all())
        rights = [_right(db, door, rules, who, store.now()) for who in page.items]
    return Page(rights, page.next, page.previous)


def rights_of_person(store: Store, employee_id: str) -> list[Right]:
    with store.database.reading() as db:
        who, state = find_employee(db, employee_id), db.get_one(SiteState, 1)
        doors = db.scalars(select(Door).order_by(Door.id)).all()
        rights = (_right(db, door, rules_of(db, state, door), who, store.now()) for door in doors)
        return [right for right in rights if right.rules]


def _right(db: Session, door: Door, rules: DoorRules, who: Employee, now: datetime) -> Right:
    holder = cardholder(who, {one.group_id for one in who.memberships})
    lapse = lapse_of(holder, rules.zone, now)
    return Right(
        door_id=door.id,
        door_name=door.name,
        employee_id=who.id,
        employee_name=who.name,
        is_visitor=who.is_visitor,
        status=lapse.reason
        if lapse
        else "no_way_in"
        if identity_refusal(db, door, who, now)
        else "active",
        rules=[Rule(group=group, schedule=hours) for group, hours in rules_for(holder, rules)],
        valid_from=who.valid_from,
        valid_until=who.valid_until,
    )

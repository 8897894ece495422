"""Reading, changing and erasing people. Their photos are in app.services.enrolment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from app.db.tables import Employee, Erasure, Lookalike
from app.services.audit import record_change
from app.services.challenges import forget_all_challenges
from app.services.errors import Conflict, NotFound
from app.services.paging import Page, page_of, read_cursor
from app.services.site import Site, lock_state

_STRUGGLING = 0.5  # three weak matches in a row reach it


@dataclass(frozen=True)
class Profile:
    employee: Employee
    lookalikes: list[str]

    @property
    def needs_new_photos(self) -> bool:
        return self.employee.struggle > _STRUGGLING


def find_employee(db: Session, employee_id: str) -> Employee:
    if employee := db.scalar(select(Employee).where(Employee.id == employee_id)):
        return employee
    raise NotFound("employee_not_found", "No employee has this id.")


def require_free_badge(db: Session, badge: str | None, owner_uid: str | None = None) -> None:
    holder = badge and db.scalar(select(Employee.uid).where(Employee.badge == badge))
    if holder and holder != owner_uid:
        raise Conflict("badge_taken", "badge: another employee has this badge.", field="badge")


def profiles(db: Session, employees: Sequence[Employee]) -> list[Profile]:
    lookalikes: dict[str, list[str]] = {employee.uid: [] for employee in employees}
    for uid, other in db.execute(
        select(Lookalike.employee_uid, Employee.id)
        .join(Employee, Employee.uid == Lookalike.other_uid)
        .where(Lookalike.employee_uid.in_(lookalikes))
        .order_by(Employee.id)
    ):
        lookalikes[uid].append(other)
    # Load the photos while the session is open.
    with_photos = select(Employee).options(selectinload(Employee.photos))
    db.scalars(with_photos.where(Employee.uid.in_(lookalikes))).all()
    return [Profile(employee, lookalikes[employee.uid]) for employee in employees]


def get_employee(site: Site, employee_id: str) -> Profile:
    with site.database.reading() as db:
        return profiles(db, [find_employee(db, employee_id)])[0]


def list_employees(
    site: Site, cursor: str | None, limit: int, needs_new_photos: bool | None
) -> Page[Profile]:
    query = select(Employee).order_by(Employee.id).limit(limit + 1)
    if cursor:
        query = query.where(Employee.id > read_cursor(cursor, str))
    if needs_new_photos is not None:
        query = query.where((Employee.struggle > _STRUGGLING) == needs_new_photos)
    with site.database.reading() as db:
        return page_of(profiles(db, db.scalars(query).all()), limit, lambda one: one.employee.id)


def update_employee(
    site: Site, actor: str, employee_id: str, changes: Mapping[str, str | None]
) -> Profile:
    """`changes` may hold `name` and `badge`."""
    with site.database.writing() as db:
        lock_state(db)
        employee = find_employee(db, employee_id)
        require_free_badge(db, changes.get("badge"), employee.uid)
        employee.name = changes.get("name") or employee.name
        employee.badge = changes.get("badge", employee.badge)
        record_change(db, site.now(), actor, "employee_changed", employee_uid=employee.uid)
        return profiles(db, [employee])[0]


def erase_employee(site: Site, actor: str, employee_id: str) -> None:
    with site.database.writing() as db:
        state, employee = lock_state(db), find_employee(db, employee_id)
        state.revision += 1
        db.add(Erasure(employee_uid=employee.uid, revision=state.revision))
        forget_all_challenges(db)  # any waiting face may be theirs, whomever it resembled
        db.delete(employee)
        record_change(db, site.now(), actor, "employee_erased", employee_uid=employee.uid)
    site.database.scrub()
    site.in_transaction(lambda _: None)  # drops the template from this process's memory now

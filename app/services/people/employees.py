"""Finding people, and reading their records."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Select, and_, or_, select
from sqlalchemy.orm import Session, aliased, selectinload

from app.db.folding import caseless, searchable
from app.db.tables.directory import DirectoryUser
from app.db.tables.people import Employee, Lookalike, LostBadge, Membership, Notice
from app.db.visibility import visible_rows
from app.policy.rights import EVERYONE
from app.policy.roles import Caller, Role
from app.services.core.errors import Forbidden, NotFound
from app.services.core.fields import Id, Input
from app.services.core.paging import Order, Page
from app.services.people.directory_fields import owned_fields
from app.services.storage.store import Store
from ml.matching.templates import posterior_sd

STRUGGLING = Employee.weak_match_rate > 0.5  # three weak matches in a row reach it
# No way in: neither a face, nor a badge with a PIN.
MISSING = and_(
    Employee.consented_at.is_(None), or_(Employee.badge.is_(None), Employee.pin_hash.is_(None))
)

HAS_NAMESAKE = DirectoryUser.may_be_uid.in_(select(aliased(Employee).uid))


class EmployeeFilter(Input):
    search: str | None = Field(None, max_length=200, description="Parts of an id, name or badge.")
    group: Id | None = None
    suspended: bool | None = None
    needs_new_photos: bool | None = None
    has_lookalike: bool | None = None
    missing: bool | None = Field(None, description="Has neither a face, nor a badge with a PIN.")
    visitor: bool | None = None
    not_in_directory: bool | None = Field(None, description="Staff whom it does not provide.")
    has_namesake: bool | None = Field(None, description="Has a `may_be`, for an admin to decide.")


class PhotoInfo(BaseModel):
    id: str
    added_at: datetime
    learned: bool


class Profile(BaseModel):
    id: str = Field(examples=["e17"])
    name: str = Field(examples=["Employee 17"])
    email: str | None
    is_visitor: bool
    host: str | None = Field(description="The id of a visitor's host.")
    badge: str | None = Field(examples=["40112"])
    lost_badges: list[str]
    has_pin: bool
    groups: list[str]
    suspended: bool
    valid_from: str | None
    valid_until: str | None
    face_exempt_until: str | None
    failures: int = Field(description="In a row, on their badge or PIN.")
    face_locked: bool
    last_granted_at: datetime | None = Field(description="Only its day, in UTC.")
    consented_at: datetime | None = Field(description="Null for someone with no face stored.")
    consent_version: str | None = Field(description="Null if an import attested the consent.")
    consent_recorded_by: str | None = Field(description="Who attested it, if staff did.")
    consent_given_by: Literal["self", "staff"] | None = Field(description="Who recorded it.")
    consent_notice: str | None = Field(description="The text that they agreed to themselves.")
    withdrawn_at: datetime | None
    declined_at: datetime | None
    photos: list[PhotoInfo]
    template_sd: float | None = Field(description="1 for one photo, and less with each one more.")
    needs_new_photos: bool
    lookalikes: list[str]
    directory_fields: list[str] = Field(description="Those that the company's directory owns.")
    may_be: str | None = Field(description="An earlier person whom the directory's may be.")


def find_employee(db: Session, employee_id: str) -> Employee:
    if employee := db.scalar(select(Employee).where(Employee.id == employee_id)):
        return employee
    raise NotFound("employee_not_found", "No employee has this id.")


def profiles(db: Session, employees: Sequence[Employee]) -> list[Profile]:
    uids = [employee.uid for employee in employees]
    others = select(Lookalike.employee_uid, Employee.id).where(Lookalike.other_uid == Employee.uid)
    lookalikes = _grouped(db, others.where(Lookalike.employee_uid.in_(uids)))
    badges = select(LostBadge.employee_uid, LostBadge.badge)
    lost = _grouped(db, badges.where(LostBadge.employee_uid.in_(uids)))
    loaded = select(Employee, STRUGGLING).where(Employee.uid.in_(uids))
    loaded = loaded.options(selectinload(Employee.photos), selectinload(Employee.memberships))
    struggling = {who.uid for who, is_struggling in db.execute(loaded) if is_struggling}
    digests = {who.notice_digest for who in employees} - {None}
    host_uids = {who.host_uid for who in employees} - {None}
    texts = select(Notice.digest, Notice.text).where(Notice.digest.in_(digests))
    ids = select(Employee.uid, Employee.id).where(Employee.uid.in_(host_uids))
    notices = dict(db.execute(texts).all()) if digests else {}
    hosts = dict(db.execute(ids).all()) if host_uids else {}
    owned = owned_fields(db, uids)
    doubts = select(DirectoryUser.employee_uid, Employee.id).where(
        DirectoryUser.may_be_uid == Employee.uid
    )
    may_be = dict(db.execute(doubts.where(DirectoryUser.employee_uid.in_(uids))).all())
    stored = [name for name in Profile.model_fields if name in Employee.__table__.columns]
    stored.remove("last_granted_at")
    return [
        Profile(
            **{name: getattr(who, name) for name in stored},
            last_granted_at=_day_of(who.last_granted_at),
            host=hosts.get(who.host_uid or ""),
            consent_given_by="self" if who.notice_digest else "staff" if who.consented_at else None,
            consent_notice=notices.get(who.notice_digest or ""),
            lost_badges=lost[who.uid],
            has_pin=who.pin_hash is not None,
            groups=[one.group_id for one in who.memberships],
            photos=[
                PhotoInfo(id=one.uid, added_at=one.added_at, learned=one.is_learned)
                for one in who.photos
            ],
            template_sd=posterior_sd(len(who.photos)) if who.photos else None,
            needs_new_photos=who.uid in struggling,
            lookalikes=lookalikes[who.uid],
            may_be=may_be.get(who.uid),
            directory_fields=owned.get(who.uid, []),
        )
        for who in employees
    ]


def _day_of(entry: datetime | None) -> datetime | None:
    """Reading an exact time would track someone, with no event to show it."""
    if not entry or visible_rows.get():  # it may be another building's
        return None
    return entry.replace(hour=0, minute=0, second=0, microsecond=0)


def _grouped(db: Session, pairs: Select[str, str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for uid, value in sorted(db.execute(pairs)):
        found[uid].append(value)
    return found


def get_employee(store: Store, employee_id: str) -> Profile:
    with store.database.reading() as db:
        return profiles(db, [find_employee(db, employee_id)])[0]


def as_enrolled(store: Store, typed_id: str) -> str:
    """The id that someone meant, if only its letter case is off."""
    with store.database.reading() as db:
        ids = db.scalars(select(Employee.id).filter_by(caseless_id=caseless(typed_id))).all()
    return ids[0] if len(ids) == 1 else typed_id


def list_hosts(store: Store, typed: str) -> dict[str, str]:
    """The names, by id, of the first few staff who fit what reception has typed."""
    wanted = EmployeeFilter(search=typed[:200], visitor=False, suspended=False)
    return {one.id: one.name for one in list_employees(store, wanted, None, 10).items}


def list_employees(
    store: Store, wanted: EmployeeFilter, cursor: str | None, limit: int
) -> Page[Profile]:
    words = searchable(wanted.search).split()
    query = select(Employee).where(
        *(Employee.search_text.contains(word, autoescape=True) for word in words)
    )
    if wanted.group == EVERYONE:
        query = query.where(~Employee.is_visitor)
    elif wanted.group:
        query = query.join(Membership).where(Membership.group_id == wanted.group)
    linked = select(DirectoryUser.employee_uid)
    for value, test in (
        (wanted.suspended, Employee.suspended.is_(True)),
        (wanted.missing, and_(MISSING, ~Employee.is_visitor)),
        (wanted.visitor, Employee.is_visitor.is_(True)),
        (wanted.not_in_directory, and_(Employee.uid.not_in(linked), ~Employee.is_visitor)),
        (wanted.has_namesake, Employee.uid.in_(linked.where(HAS_NAMESAKE))),
        (wanted.needs_new_photos, STRUGGLING),
        (wanted.has_lookalike, Employee.uid.in_(select(Lookalike.employee_uid))),
    ):
        query = query if value is None else query.where(test if value else ~test)
    with store.database.reading() as db:
        return Order(Employee.id).page(
            query, cursor, limit, lambda page: profiles(db, db.scalars(page).all())
        )


def require_admin(caller: Caller, what: str) -> None:
    if caller.role is not Role.ADMIN:
        raise Forbidden("forbidden", f"Only an admin may {what}.")

"""Groups of people, which door rules admit."""

from typing import Any, Self

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import func, select

from app.db.folding import caseless
from app.db.tables.people import Employee, Group, Membership
from app.policy.rights import EVERYONE
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.core.edits import FormDigests, merge
from app.services.core.errors import Conflict, Invalid, NotFound
from app.services.core.fields import Id, Input, Name
from app.services.doors.rights import require_unused
from app.services.people.directory_fields import owned_groups, require_own_group
from app.services.storage.store import Store, Write


class GroupChanges(Input):
    name: Name = Field("", examples=["Night shift"])
    for_visitors: bool = Field(False, description="An enroller may put visitors in it.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give a name, or for_visitors")
        return self


class NewGroup(GroupChanges):
    name: Name = Field(examples=["Night shift"])
    id: Id = Field(examples=["nights"])


class GroupInfo(BaseModel):
    id: str
    name: str
    members: int
    from_directory: bool = False
    for_visitors: bool = False


def list_groups(store: Store) -> list[GroupInfo]:
    counted = select(
        Group.id, Group.name, Group.for_visitors, func.count(Membership.group_id).label("members")
    )
    with store.database.reading() as db:
        rows = db.execute(counted.outerjoin(Membership).group_by(Group.id).order_by(Group.id))
        owned = owned_groups(db)
        groups = [GroupInfo(**row, from_directory=row["id"] in owned) for row in rows.mappings()]
        people = db.scalars(select(func.count(Employee.uid)).where(~Employee.is_visitor)).one()
    return [GroupInfo(id=EVERYONE, name="Everyone", members=people), *groups]


def create_group(store: Store, caller: Caller, wanted: NewGroup) -> GroupInfo:
    with store.writing() as write:
        _require_free(write, "id", wanted.id)
        _require_free(write, "name", wanted.name)
        opened: dict[str, Any] = {"for_visitors": True} if wanted.for_visitors else {}
        write.db.add(Group(**dict(wanted)))
        record_change(write, caller, "group_created", group=wanted.id, **opened)
    return GroupInfo(**dict(wanted), members=0)


def change_group(
    store: Store,
    caller: Caller,
    group_id: str,
    changes: GroupChanges,
    seen: FormDigests | None = None,
) -> GroupInfo:
    with store.writing() as write:
        group = _find(write, group_id)
        was = {name: getattr(group, name) for name in changes.model_fields_set}
        to = merge(changes, seen, was).model_dump(exclude_unset=True)
        name = to.get("name", group.name)
        if name != group.name:
            require_own_group(write.db, group_id)
        if caseless(name) != caseless(group.name):  # older sites may have two of one name
            _require_free(write, "name", name)
        group.name, group.for_visitors = name, to.get("for_visitors", group.for_visitors)
        record_change(write, caller, "group_changed", group=group_id, to=to, was=was)
        members = select(func.count()).where(Membership.group_id == group_id)
        return GroupInfo(
            id=group_id,
            name=name,
            members=write.db.scalars(members).one(),
            from_directory=group_id in owned_groups(write.db),
            for_visitors=group.for_visitors,
        )


def delete_group(store: Store, caller: Caller, group_id: str) -> None:
    with store.writing() as write:
        group = _find(write, group_id)
        require_own_group(write.db, group_id)
        require_unused(write.db, "group", group_id)
        write.db.delete(group)
        write.next_revision()
        record_change(write, caller, "group_deleted", group=group_id)


def set_groups(write: Write, employee: Employee, group_ids: list[str]) -> None:
    wanted = set(group_ids) - {EVERYONE}
    if unknown := wanted - set(write.db.scalars(select(Group.id).where(Group.id.in_(wanted)))):
        detail = f"no group is '{min(unknown)}'. Create it first."
        raise Invalid("unknown_group", detail, field="groups")
    held = {one.group_id: one for one in employee.memberships}
    employee.memberships = [held.get(id) or Membership(group_id=id) for id in sorted(wanted)]
    write.next_revision()


def _require_free(write: Write, field: str, text: str) -> None:
    taken = [EVERYONE, *write.db.scalars(select(getattr(Group, field)))]
    if caseless(text) in map(caseless, taken):
        raise Conflict("group_exists", f"a group already has this {field}.", field=field)


def _find(write: Write, group_id: str) -> Group:
    if group_id == EVERYONE:
        raise Conflict("built_in", "The group 'everyone' is built in, and cannot be changed.")
    if group := write.db.get(Group, group_id):
        return group
    raise NotFound("group_not_found", "No group has this id.")

"""The storage that scim2-server reads and writes, for one request."""

from typing import Any

from scim2_models import (
    PatchOp,
    Resource,
    ResourceType,
    ResponseParameters,
    ScimFilter,
    SearchRequest,
    TooManyException,
)
from scim2_server.conditions import Conditions
from scim2_server.handler import ScimHandler
from scim2_server.storage import ScimStorage, SearchPage
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.policy.roles import Caller
from app.scim import groups, users
from app.scim.filters import equalities
from app.scim.schemas import PAGE, Group
from app.services.core.errors import NotFound
from app.services.directory import groups as directory_groups
from app.services.directory import users as directory_users
from app.services.recognition.engine import Engine

_MOST_SCANNED = 1000
_NO_MEMBERS = ResponseParameters[Group].model_validate({"excludedAttributes": "members"})


class Storage(ScimStorage):
    def __init__(self, engine: Engine, caller: Caller) -> None:
        self.engine, self.store, self.caller = engine, engine.store, caller
        self.members_read: set[str] = set()

    def get(
        self,
        resource_type: ResourceType,
        resource_id: str,
        *,
        response_parameters: ResponseParameters[Any] | None = None,
    ) -> Resource[Any]:
        with self.store.database.reading() as db:
            row = db.execute(_candidates(db, resource_type, {"id": resource_id})).first()
            if not row:
                raise NotFound("not_found", f"No {str(resource_type.name).lower()} has this id.")
            found = _as_resource(db, resource_type, row, among := _members_for(response_parameters))
        if isinstance(found, Group) and among is None:
            self.members_read = set(groups.member_ids(found))
        return found

    def search(
        self,
        resource_types: list[ResourceType],
        search_request: SearchRequest[Any],
        *,
        position: Any = None,
    ) -> SearchPage:
        skip, room = search_request.start_index_0 or 0, search_request.count
        page, room = SearchPage(0, []), PAGE if room is None else room
        among = _members_for(search_request)
        with self.store.database.reading() as db:
            for kind in resource_types:
                total, rows = _matching(db, kind, search_request.filter, skip, room)
                page.resources += [_as_resource(db, kind, row, among) for row in rows]
                page.total = (page.total or 0) + total
                skip, room = max(skip - total, 0), room - len(rows)
        return page

    def create(self, resource_type: ResourceType, resource: Any) -> Resource[Any]:
        who = (self.store, self.caller)
        if not isinstance(resource, Group):
            return users.as_resource(directory_users.create_user(*who, users.as_sent(resource)))
        uid = directory_groups.create_group(*who, resource.display_name or "", resource.external_id)
        directory_groups.set_members(*who, uid, groups.member_ids(resource))
        return self.get(resource_type, uid)

    def update(
        self, resource_type: ResourceType, resource: Any, *, expected_version: str | None = None
    ) -> Resource[Any]:
        whose = (self.store, self.caller, resource.id)
        if not isinstance(resource, Group):
            version, sent = int(expected_version or 0), users.as_sent(resource)
            return users.as_resource(directory_users.update_user(*whose, version, sent))
        directory_groups.update_group(*whose, resource.display_name or "", resource.external_id)
        # Only what this request changed, or it would undo another replica's change since its read.
        wanted = set(groups.member_ids(resource))
        directory_groups.move_members(
            *whose, wanted - self.members_read, self.members_read - wanted
        )
        return self.get(resource_type, str(resource.id))

    def delete(
        self, resource_type: ResourceType, resource_id: str, *, expected_version: str | None = None
    ) -> None:
        if resource_type.name == "Group":
            directory_groups.delete_group(self.store, self.caller, resource_id)
        else:
            directory_users.delete_user(self.engine, self.caller, resource_id)


class Handler(ScimHandler):
    """Patches a group without loading its members, where it can.

    Directories add and remove members a few at a time, and the library would take time for
    each of those in step with the group's size. `shown` is what the reply must hold.
    """

    storage: Storage
    shown: ResponseParameters[Any] = _NO_MEMBERS

    def patch(self, request: Any) -> Any:
        if request.query.keys() & {"attributes", "excludedAttributes"}:
            with self.service.provider:
                kind = self.service.resource_type_at(str(self.service.match(request).endpoint))
                self.shown = self.service.read_response_parameters(kind, request.query)
        return super().patch(request)

    def patch_resource(
        self,
        resource_type: ResourceType,
        resource_id: str,
        patch_op: "PatchOp[Any]",
        conditions: Conditions,
    ) -> Resource[Any]:
        of_members, others = groups.split(patch_op.operations or [])
        if resource_type.name != "Group" or (moves := groups.moves(of_members)) is None:
            return super().patch_resource(resource_type, resource_id, patch_op, conditions)
        whose = (self.storage.store, self.storage.caller, resource_id)
        group: Any = self.storage.get(resource_type, resource_id, response_parameters=_NO_MEMBERS)
        if others and patch_op.model_copy(update={"operations": others}).patch(group):
            directory_groups.update_group(*whose, group.display_name or "", group.external_id)
        joining = {id for id, is_member in moves.items() if is_member}
        directory_groups.move_members(*whose, joining, moves.keys() - joining)
        return self.storage.get(resource_type, resource_id, response_parameters=self.shown)


def _candidates(db: Session, kind: ResourceType, wanted: dict[str, str]) -> Any:
    return groups.candidates(db, wanted) if kind.name == "Group" else users.candidates(wanted)


def _as_resource(db: Session, kind: ResourceType, row: Any, among: list[str] | None) -> Any:
    if kind.name == "Group":
        return groups.as_resource(db, row[0], row[1], among)
    return users.as_resource(*row)


def _members_for(asked: ResponseParameters[Any] | None) -> list[str] | None:
    """None for all of a group's members, or [] if the reply will leave them out."""
    if asked and asked.attributes:
        return None if any("members" in path.lower() for path in asked.attributes) else []
    excluded = (asked and asked.excluded_attributes) or []
    return [] if "members" in (path.lower() for path in excluded) else None


def _matching(
    db: Session, kind: ResourceType, test: ScimFilter[Any] | None, skip: int, room: int
) -> tuple[int, list[Any]]:
    """How many match, and the rows of one page of them."""
    query = _candidates(db, kind, wanted := equalities(test.ast) if test else {})
    if not test:
        total = db.scalars(select(func.count()).select_from(query.order_by(None).subquery())).one()
        return total, list(db.execute(query.offset(min(skip, total)).limit(room)))
    if len(rows := db.execute(query.limit(_MOST_SCANNED + 1)).all()) > _MOST_SCANNED:
        raise TooManyException(detail="This filter is too wide. Use `eq` on an id or a name.")
    member, mentions = (
        wanted.get("members", wanted.get("members.value")),
        test.lower().count("members"),
    )
    among = [] if not mentions else [member] if member and mentions == 1 else None
    found = [row for row in rows if test.match(_as_resource(db, kind, row, among))]
    return len(found), found[skip : skip + room]

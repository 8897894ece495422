"""Groups of people."""

from fastapi import APIRouter, Request, Response

from app.console.forms import Form, SentDigests
from app.console.guards import Admin, Staff
from app.console.rendering import PageRoute, render
from app.services.people import groups
from app.services.people.groups import GroupChanges, NewGroup
from app.web.dependencies import TheStore

router = APIRouter(prefix="/groups", route_class=PageRoute)


@router.get("")
def groups_page(request: Request, store: TheStore, _: Staff) -> Response:
    return render(request, "people/groups.html", groups=groups.list_groups(store))


@router.post("")
def create_group(store: TheStore, user: Admin, group: Form[NewGroup]) -> None:
    groups.create_group(store, user, group)


@router.post("/{group_id}")
def change_group(
    store: TheStore, user: Admin, group_id: str, changes: Form[GroupChanges], seen: SentDigests
) -> None:
    groups.change_group(store, user, group_id, changes, seen)


@router.delete("/{group_id}")
def delete_group(store: TheStore, user: Admin, group_id: str) -> None:
    groups.delete_group(store, user, group_id)

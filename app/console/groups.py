"""Groups of people."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from app.api.callers import TheSite
from app.console.forms import form_of
from app.console.guards import Admin, Staff
from app.console.pages import render, saved
from app.services import groups
from app.services.groups import GroupChanges, NewGroup

router = APIRouter(prefix="/groups")


@router.get("")
def groups_page(request: Request, site: TheSite, _: Staff) -> Response:
    return render(request, "groups.html", groups=groups.list_groups(site))


@router.post("")
def create_group(
    request: Request, site: TheSite, user: Admin, group: Annotated[NewGroup, form_of(NewGroup)]
) -> Response:
    groups.create_group(site, user, group)
    return saved(request)


@router.post("/{group_id}")
def rename_group(
    request: Request,
    site: TheSite,
    user: Admin,
    group_id: str,
    changes: Annotated[GroupChanges, form_of(GroupChanges)],
) -> Response:
    groups.rename_group(site, user, group_id, changes)
    return saved(request)


@router.delete("/{group_id}")
def delete_group(request: Request, site: TheSite, user: Admin, group_id: str) -> Response:
    groups.delete_group(site, user, group_id)
    return saved(request)

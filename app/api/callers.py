"""Who may call a route. These run before any of the body is read."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.services import keys
from app.services.errors import Busy
from app.services.site import Site

MAX_WAITING = 64
_bearer = HTTPBearer(auto_error=False, description="An admin key, or a door's own key.")
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


async def _site(request: Request) -> Site:
    return request.app.state.site


TheSite = Annotated[Site, Depends(_site)]


def _admin(site: TheSite, credentials: _Credentials) -> str:
    caller = keys.authenticate(site, credentials.credentials if credentials else None)
    keys.require_admin(caller)
    return caller.key_id


def _this_door(site: TheSite, credentials: _Credentials, door_id: str) -> str:
    caller = keys.authenticate(site, credentials.credentials if credentials else None)
    keys.require_door(caller, door_id)
    return caller.key_id


async def _place_in_queue(request: Request) -> AsyncIterator[None]:
    """Photos wait in memory, so only so many requests may hold them."""
    state = request.app.state
    if state.waiting >= MAX_WAITING:
        raise Busy("busy", "Too many photos are waiting. Try again in a second.")
    state.waiting += 1
    try:
        yield
    finally:
        state.waiting -= 1


Admin = Annotated[str, Depends(_admin)]
ThisDoor = Annotated[str, Depends(_this_door)]
Queued = Annotated[None, Depends(_place_in_queue)]

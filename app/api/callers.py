"""Who may call a route. These run before any of the body is read."""

from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.policy import roles
from app.policy.roles import Caller, Role
from app.services import keys
from app.services.errors import Forbidden
from app.services.site import Site

_bearer = HTTPBearer(auto_error=False, description="A key of the right role.")
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


async def _site(request: Request) -> Site:
    return request.app.state.site


TheSite = Annotated[Site, Depends(_site)]


async def _key(credentials: _Credentials) -> str | None:
    return credentials.credentials if credentials else None


BearerKey = Annotated[str | None, Depends(_key)]


def _caller(request: Request, sent: _Credentials) -> Caller:
    caller = keys.authenticate(request.app.state.site, sent.credentials if sent else None)
    request.app.state.throttle.count(caller.id)
    return caller


_AnyKey = Annotated[Caller, Depends(_caller)]


def _one_of(allowed: frozenset[Role]) -> Any:
    async def check(caller: _AnyKey) -> Caller:
        if caller.role not in allowed:
            raise Forbidden("forbidden", f"This needs the role {' or '.join(sorted(allowed))}.")
        return caller

    return Depends(check)


async def _this_door(caller: _AnyKey, door_id: str) -> Caller:
    if caller.role is not Role.ADMIN and caller.door_id != door_id:
        raise Forbidden("forbidden", "This needs this door's own key.")
    return caller


Admin = Annotated[Caller, _one_of(roles.ADMINS)]
Enroller = Annotated[Caller, _one_of(roles.ENROLLERS)]
Auditor = Annotated[Caller, _one_of(roles.AUDITORS)]
Staff = Annotated[Caller, _one_of(roles.STAFF)]
ThisDoor = Annotated[Caller, Depends(_this_door)]

"""The API's authentication and role checks. They run before any of the body is read."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.policy import roles
from app.services.auth import keys
from app.services.core.errors import Forbidden
from app.web.dependencies import one_of
from app.web.throttle import admit

_bearer = HTTPBearer(auto_error=False, description="A key of the right role.")
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


async def _key(credentials: _Credentials) -> str | None:
    return credentials.credentials if credentials else None


BearerKey = Annotated[str | None, Depends(_key)]


def _caller(request: Request, sent: _Credentials) -> roles.Caller:
    caller = keys.authenticate(request.app.state.store, sent.credentials if sent else None)
    admit(request, caller)
    return caller


def _this_door(request: Request, sent: _Credentials, door_id: str) -> roles.Caller:
    caller = _caller(request, sent)
    if caller.role is not roles.Role.ADMIN and caller.door_id != door_id:
        raise Forbidden("forbidden", "This needs this door's own key.")
    return caller


async def door_caller(request: Request) -> roles.Caller:
    """`ThisDoor`, for a route that reads its own request."""
    sent, door_id = await _bearer(request), request.path_params["door_id"]
    return await run_in_threadpool(_this_door, request, sent, door_id)


Admin = Annotated[roles.Caller, one_of(roles.ADMINS, _caller)]
Enroller = Annotated[roles.Caller, one_of(roles.ENROLLERS, _caller)]
Auditor = Annotated[roles.Caller, one_of(roles.AUDITORS, _caller)]
Staff = Annotated[roles.Caller, one_of(roles.STAFF, _caller)]
ThisDoor = Annotated[roles.Caller, Depends(_this_door)]

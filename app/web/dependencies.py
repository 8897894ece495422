"""How a route asks for the objects that the services take."""

import re
from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from app.db.visibility import visible_rows
from app.policy.roles import Caller, Role
from app.services.core.errors import Forbidden
from app.services.core.hashing import SecretHasher
from app.services.doors.building_limits import criteria_for, is_limited, require_visible
from app.services.recognition.engine import Engine
from app.services.storage.store import Store

# These belong to no building, or reach all of them.
_SITE_WIDE = re.compile(
    r"GET /(v1/(keys|receivers|retention)|console/settings/.*)"
    r"|POST /(v1|console)/invitations"
    r"|\w+ /(v1|console)/evacuation"
)


def _from_state(path: str) -> Any:
    read = attrgetter(path)

    async def provide(request: Request) -> object:
        return read(request.app.state)

    return Depends(provide)


TheStore = Annotated[Store, _from_state("store")]
TheEngine = Annotated[Engine, _from_state("engine")]
Hasher = Annotated[SecretHasher, _from_state("engine.hasher")]


async def _origin(request: Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc}"


Origin = Annotated[str, Depends(_origin)]


def one_of(allowed: frozenset[Role], authenticate: Callable[..., Caller]) -> Any:
    """The caller that `authenticate` finds, who must have one of these roles."""

    async def check(request: Request, caller: Annotated[Caller, Depends(authenticate)]) -> Caller:
        if caller.role not in allowed:
            raise Forbidden("forbidden", f"This needs the role {' or '.join(sorted(allowed))}.")
        if is_limited(caller):
            await _confine(request, caller)
        return caller

    return Depends(check)


async def _confine(request: Request, caller: Caller) -> None:
    """Keep the rest of this request to the caller's buildings."""
    if _SITE_WIDE.fullmatch(f"{request.method} {request.scope['path']}"):
        raise Forbidden("forbidden", "This is about the whole site, and you are limited to a part.")
    store = request.app.state.store
    visible_rows.set(await run_in_threadpool(criteria_for, store, caller))
    await run_in_threadpool(require_visible, store, caller, request.path_params)

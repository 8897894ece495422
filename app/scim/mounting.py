"""/scim/v2 as its own application, with SCIM's errors."""

from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from scim2_models import Error, SCIMException
from scim2_server.requests import ScimRequest
from scim2_server.responses import SCIM_MEDIA_TYPE, ScimResponse
from scim2_server.service import ScimService

from app.policy.roles import Caller, Role
from app.scim import filters, patches
from app.scim.schemas import PROVIDER
from app.scim.storage import Handler, Storage
from app.services.auth import key_alarms
from app.services.core.errors import Busy, Conflict, Invalid, NotFound, Refusal
from app.services.directory.groups import move_members
from app.services.directory.users import Outdated, deactivate_user
from app.services.recognition.engine import Engine
from app.services.storage.store import Store
from app.web.backlogs import Backlogs
from app.web.bodies import FIELD_BYTES, read_bytes
from app.web.dependencies import Origin, TheEngine, one_of
from app.web.errors import STATUS_HEADERS, UNEXPECTED, Failure, handle_errors
from app.web.throttle import admit

_ROOT = "/scim/v2"
_GROUP_BYTES = 8 * 2**20  # some 50,000 members
_TRIES = 5
_SERVICE = ScimService(PROVIDER)
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_router = APIRouter()


def mount_scim(outer: FastAPI) -> None:
    app = FastAPI(openapi_url=None)
    app.state = outer.state
    app.state.directory_backlog = Backlogs(outer.state.queues["doors"])
    app.include_router(_router)
    handle_errors(app, _render_error)
    outer.mount(_ROOT, app)


def _caller(request: Request, sent: _Credentials) -> Caller:
    caller = key_alarms.authenticate_directory(
        request.app.state.store, sent.credentials if sent else None
    )
    admit(request, caller)
    return caller


_Directory = Annotated[Caller, one_of(frozenset({Role.SCIM}), _caller)]


@_router.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
async def _serve(
    request: Request, engine: TheEngine, caller: _Directory, origin: Origin, path: str
) -> Response:
    limit = _GROUP_BYTES if path.lstrip("/").lower().startswith("groups") else FIELD_BYTES
    base, body = (
        (engine.store.settings.public_url or origin) + _ROOT,
        await read_bytes(request, limit),
    )
    query, headers = dict(request.query_params), request.headers.items()
    sent = ScimRequest(request.method, base, f"/{path.strip('/')}", query, headers, body)
    reply = await request.app.state.directory_backlog.read(partial(_answer, engine, caller, sent))
    if reply.body is None:
        return Response(None, reply.status, reply.headers)
    return JSONResponse(reply.body, reply.status, reply.headers)


def _answer(engine: Engine, caller: Caller, sent: ScimRequest) -> ScimResponse:
    if sent.method == "PATCH":
        sent.body = patches.standard(sent.body)
    reply = None
    try:
        return (reply := _handle(engine, caller, sent))
    finally:
        if sent.method in ("PUT", "PATCH") and (not reply or reply.status >= 400):
            _take_access_away(engine.store, caller, sent)


def _take_access_away(store: Store, caller: Caller, refused: ScimRequest) -> None:
    """A request is all or nothing, but a fault elsewhere in it must not keep a leaver in."""
    kind, _, uid = refused.path.strip("/").partition("/")
    document = patches.parsed(refused.body)
    if kind.lower() == "users" and patches.deactivates(document):
        deactivate_user(store, caller, uid)
    elif kind.lower() == "groups":
        with suppress(NotFound):
            move_members(store, caller, uid, (), patches.removed_members(document))


def _handle(engine: Engine, caller: Caller, sent: ScimRequest) -> ScimResponse:
    try:
        if "filter" in sent.query:
            sent.query = {**sent.query, "filter": filters.standard(sent.query["filter"])}
        for _ in range(_TRIES):
            with suppress(Outdated):  # another replica was quicker, so read the user again
                return Handler(_SERVICE, Storage(engine, caller)).handle(sent)
    except SCIMException as error:
        return _SERVICE.error_response(error)
    raise Busy("busy", "Other requests keep changing this user. Try again.")


async def _render_error(request: Request, failure: Failure) -> Response:
    refusal, status, kind = failure.refusal, failure.status, None
    if refusal.code == UNEXPECTED:
        refusal = Refusal(UNEXPECTED, "Postern failed. Try again.")
    elif isinstance(refusal, Conflict):
        kind = "uniqueness"
    elif isinstance(refusal, Invalid) and status == 422:
        status, kind = 400, "invalidValue"
    body = Error(status=status, scim_type=kind, detail=str(refusal)).model_dump()
    return JSONResponse(body, status, STATUS_HEADERS.get(status), SCIM_MEDIA_TYPE)

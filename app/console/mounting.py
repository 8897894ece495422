"""The console and the kiosk as applications of their own, whose errors are pages."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.api.problems import status_of
from app.console import (
    doors,
    enrolment,
    events,
    groups,
    imports,
    kiosk,
    overview,
    people,
    schedules,
    settings,
    sign_in,
)
from app.console.pages import go, is_htmx, render
from app.services.errors import Conflict, Invalid, NotFound, Refusal, Unauthenticated
from app.services.fields import invalid_fields
from app.services.throttle import Throttle

PAGES = (sign_in, overview, people, enrolment, imports, groups, doors, schedules, events, settings)


def mount_console(app: FastAPI) -> None:
    app.state.guesses_by_address, app.state.guesses_by_name = Throttle(30), Throttle(10)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.mount("/console", _application(app, *(module.router for module in PAGES)))
    app.mount("/kiosk", _application(app, kiosk.router))
    for path, target in (("/", "/console/"), ("/favicon.ico", "/static/icon.svg")):
        app.add_route(path, lambda _, to=target: RedirectResponse(to), include_in_schema=False)  # type: ignore[misc]


def _application(outer: FastAPI, *routers: APIRouter) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state = outer.state
    for router in routers:
        app.include_router(router)
    for kind in (Refusal, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _show_error)
    return app


def _show_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid_fields(error.errors())
    if isinstance(error, HTTPException):
        error = NotFound("not_found", "There is no such page.")
    if isinstance(error, ClientDisconnect):
        error = Invalid("bad_body", "The connection closed before the body ended.")
    if isinstance(error, Unauthenticated) and error.code == "signed_out":
        return go(request, "/console/sign-in")
    is_ours = not isinstance(error, Refusal)
    refusal = error if isinstance(error, Refusal) else Refusal("", "Postern failed. Try again.")
    status = 503 if is_ours else status_of(refusal)
    if not is_htmx(request):
        response = render(request, "error.html", status, refusal=refusal)
    else:
        # A form that needs correcting is an ordinary answer, and no error for the browser to log.
        status = 200 if isinstance(error, Invalid | Conflict) else status
        response = render(request, "parts/refusal.html", status, refusal=refusal)
    if wait := refusal.extra.get("retry_after"):
        response.headers["Retry-After"] = str(wait)
    if is_ours:
        response.headers["Connection"] = "close"  # as the server is about to
    return response

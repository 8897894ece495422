"""The console, the kiosk and invitations as applications of their own, whose errors are pages."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from app.console import invitee, kiosk
from app.console.rendering import go, is_htmx, render
from app.console.routes import (
    buildings,
    camera_check,
    doors,
    enrolment,
    events,
    groups,
    imports,
    invitations,
    kiosks,
    overview,
    people,
    reports,
    schedules,
    settings,
    sign_in,
    visitors,
)
from app.services.core.errors import Conflict, Invalid, NotFound, Refusal
from app.web.errors import UNEXPECTED, Failure, handle_errors
from app.web.throttle import Throttle

PAGES = (
    *(sign_in, overview, people, enrolment, imports, groups),
    *(invitations, visitors, reports),
    *(buildings, camera_check, doors, kiosks, schedules, events, settings),
)


def mount_console(app: FastAPI) -> None:
    app.state.guesses_by_address, app.state.guesses_by_name = Throttle(30), Throttle(10)
    app.state.dead_links, app.state.link_requests = Throttle(30), Throttle(30)
    app.state.link_frames = Throttle(150)  # the camera's hints ask twice a second
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.mount("/console", _application(app, *(module.router for module in PAGES)))
    app.mount("/kiosk", _application(app, kiosk.router))
    app.mount("/enrol", _application(app, invitee.router))
    for path, target in (("/", "/console/"), ("/favicon.ico", "/static/icon.svg")):
        app.add_route(path, lambda _, to=target: RedirectResponse(to), include_in_schema=False)  # type: ignore[misc]


def _application(outer: FastAPI, *routers: APIRouter) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state = outer.state
    for router in routers:
        app.include_router(router)
    handle_errors(app, lambda request, failure: run_in_threadpool(_render_error, request, failure))
    return app


def _render_error(request: Request, failure: Failure) -> Response:
    refusal, status = failure.refusal, failure.status
    # A step that was not taken must say so. A redirect would look as if it had been.
    is_a_step = is_htmx(request) and request.method != "GET" and "sign-out" not in request.url.path
    if refusal.code == "signed_out" and not is_a_step:
        return go(request, "/console/sign-in")
    if refusal.code == UNEXPECTED:
        refusal = Refusal(UNEXPECTED, "Postern failed. Try again.")
    if isinstance(failure.error, HTTPException):
        refusal, status = NotFound("not_found", "There is no such page."), 404
    if not is_htmx(request):
        return render(request, "error.html", status, refusal=refusal)
    # A form that needs correcting gets a 200, so that the browser logs no error.
    status = 200 if isinstance(refusal, Invalid | Conflict) else status
    return render(request, "parts/refusal.html", status, refusal=refusal)

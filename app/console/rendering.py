"""Rendering, with the headers that every page carries."""

import json
import re
from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from app.console import charts, labels, wording
from app.console.forms import digests
from app.console.guards import csrf_token, set_cookie
from app.policy import roles
from app.services.audit.descriptions import Describer
from app.services.core.edits import digest
from app.services.core.paging import Page
from app.services.doors.building_limits import is_limited
from app.services.doors.buildings import list_buildings
from app.services.doors.doors import door_names
from app.services.doors.lockdown import get_lockdown

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_NOTICE_COOKIE = "postern_saved"
_LOOPBACK = re.compile(r"(.*\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|::1")


@cache
def _templates() -> Environment:
    loader = PackageLoader("app.console")
    found = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    found.filters |= wording.FILTERS | labels.FILTERS | {"digest": digest, "digests": digests}
    found.globals |= {"charts": charts, "url": url}
    return found


def url(*parts: str) -> str:
    return "/console/" + "/".join(quote(part, safe="") for part in parts)


def is_htmx(request: Request) -> bool:
    return "hx-request" in request.headers


def html(request: Request, template: str, **context: object) -> str:
    user = getattr(request.state, "user", None)
    role = user and user.role
    rights = {
        "is_admin": role in roles.ADMINS,
        "may_enrol": role in roles.ENROLLERS,
        "may_audit": role in roles.AUDITORS,
    }
    store = request.app.state.store
    usual = {
        "request": request,
        "user": user,
        "csrf": csrf_token(request),
        "answers": lambda name: dict.fromkeys(getattr(request.state, "sent", {}).get(name, [])),
        "is_loopback": bool(_LOOPBACK.fullmatch(request.url.hostname or "")),
        "settings": store.settings,
        "was_saved": _NOTICE_COOKIE in request.cookies,
        "lockdown": lambda: get_lockdown(store),
        "describer": Describer(store),
        "door_names": cache(lambda: labels.choices(door_names(store))),
        "buildings": cache(lambda: list_buildings(store)),
        "is_limited": bool(user and is_limited(user)),
    }
    return _templates().get_template(template).render(usual | rights | context)


def render(request: Request, template: str, status: int = 200, **context: object) -> Response:
    response = HTMLResponse(html(request, template, **context), status, HEADERS)
    if _NOTICE_COOKIE in request.cookies:
        response.delete_cookie(_NOTICE_COOKIE, "/console")
    return response


def go(request: Request, to: str) -> Response:
    return Response(headers={"HX-Redirect": to}) if is_htmx(request) else RedirectResponse(to, 303)


def saved(request: Request, to: str | None = None) -> Response:
    """Redirect to `to`, or have forms.js refresh the page, and show a notice of the save."""
    response = go(request, to) if to else Response(headers={"HX-Reswap": "none"})
    response.headers["HX-Trigger"] = json.dumps({"saved": {"leaves": bool(to)}})
    return set_cookie(request, response, _NOTICE_COOKIE, "1", "/console", 10)


def neighbours(request: Request, page: Page[Any]) -> list[str | None]:
    """The links to the previous page and the next."""
    cursors = (page.previous, page.next)
    return [one and "?" + request.url.include_query_params(cursor=one).query for one in cursors]


class PageRoute(APIRoute):
    """A route that returns None has saved a form, so the browser refreshes the page."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_and_reload(request: Request) -> Response:
            await handle(request)
            return saved(request)

        return handle_and_reload if self.endpoint.__annotations__["return"] is None else handle

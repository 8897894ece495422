"""Reception's pages: registering a visitor, and ending a visit."""

from fastapi import APIRouter, Request, Response

from app.console.forms import filled_in, typed
from app.console.guards import Enroller
from app.console.lookup import person_meant
from app.console.moments import on_clock, with_zone
from app.console.rendering import PageRoute, render, saved, url
from app.console.routes.enrolment import WithPhotos
from app.services.core.errors import Invalid
from app.services.people import employees, enrolment, groups, privacy, visitors
from app.web.bodies import parse_form
from app.web.dependencies import TheEngine, TheStore

router = APIRouter(route_class=PageRoute)


@router.get("/new-visitor")
def visitor_page(request: Request, store: TheStore, user: Enroller) -> Response:
    returning = filled_in(request).get("id")
    return render(
        request,
        "people/new_visitor.html",
        person=employees.get_employee(store, returning) if returning else None,
        groups=[group for group in groups.list_groups(store) if group.for_visitors],
        privacy=privacy.get_privacy(store),
        now=on_clock(store.now().isoformat(), user.zone),
        most=enrolment.MAX_PHOTOS,
    )


@router.get("/hosts")
def hosts(request: Request, store: TheStore, _: Enroller, host: str = "") -> Response:
    return render(request, "people/hosts.html", hosts=employees.list_hosts(store, host))


@router.post("/new-visitor")
def register(request: Request, engine: TheEngine, user: Enroller, form: WithPhotos) -> Response:
    visitor = parse_form(typed(form[0]), visitors.NewVisitor)
    visitor.valid_from = with_zone(visitor.valid_from, user.zone)
    visitor.valid_until = with_zone(visitor.valid_until, user.zone)
    visitor.host = person_meant(engine.store, visitor.host, "host")
    try:
        done = visitors.register(engine, user, visitor, form[1])
    except Invalid as refusal:
        refusal.label = {"valid_until": "visit ends"}.get(refusal.label, refusal.label)
        raise
    return saved(request, url("people", done.id))


@router.post("/people/{employee_id}/end-visit")
def end_visit(engine: TheEngine, user: Enroller, employee_id: str) -> None:
    visitors.end_visit(engine, user, employee_id)

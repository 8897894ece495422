"""Importing a roster, and the reports of earlier imports."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.console.forms import typed
from app.console.guards import Admin
from app.console.questions import is_agreed
from app.console.rendering import PageRoute, render
from app.services.core.errors import Invalid
from app.services.imports.options import ImportOptions
from app.services.imports.running import reports
from app.services.imports.running.run import Import
from app.services.people import suspensions
from app.services.storage.store import Store
from app.web.bodies import parse_form, read_parts
from app.web.dependencies import TheEngine, TheStore
from app.web.imports import FILE_BYTES, FILES, TheRunner, make_plan
from app.web.queues import Queued

router = APIRouter(prefix="/import", route_class=PageRoute)
_SHOWN = 2000  # rows of a report
_PATIENCE = 2  # seconds; an import that takes longer is answered with its progress


@router.get("")
def import_page(request: Request, store: TheStore, _: Admin) -> Response:
    return render(request, "imports/import.html", imports=reports.list_imports(store))


@router.post("")
async def import_people(
    request: Request, engine: TheEngine, runner: TheRunner, user: Admin, _: Queued
) -> Response:
    fields, uploads = await read_parts(request, FILES, FILE_BYTES)
    # Only the Import button says otherwise, so a request that lost its button changes nothing.
    sent = {"dry_run": ["true"]} | {name: each for name, each in typed(fields).items() if any(each)}
    options, store = parse_form(sent, ImportOptions), engine.store

    def answer() -> Response:
        try:
            plan = make_plan(store, options, uploads)
        except Invalid as refusal:
            files = uploads.get(refusal.extra.get("field", ""), [])
            refusal.extra["filenames"] = [one.filename for one in files if one.filename]
            columns = refusal.extra.get("columns")
            return render(request, "imports/refused.html", refusal=refusal, columns=columns)
        if options.dry_run:
            plan.limit = plan.suspensions  # as it will be once the question is answered
        elif plan.suspensions > (options.suspend_limit or 0) or (
            plan.ending and not is_agreed(fields, plan.ending)
        ):
            return render(request, "imports/question.html", plan=plan)
        job = Import(engine, user, plan)
        runner.start(job, alone=not options.dry_run).wait(_PATIENCE)
        return _report(request, store, job.id, "imports/started.html")

    return await run_in_threadpool(answer)


@router.get("/{import_id}")
def report_page(request: Request, import_id: str, store: TheStore, _: Admin) -> Response:
    return _report(request, store, import_id, "imports/report_page.html")


@router.get("/{import_id}/progress")
def progress(request: Request, import_id: str, store: TheStore, _: Admin) -> Response:
    return _report(request, store, import_id, "imports/report.html")


@router.post("/{import_id}/reinstate")
def reinstate(import_id: str, store: TheStore, user: Admin) -> None:
    suspensions.reinstate(store, user, reports.get_summary(store, import_id).id)


def _report(request: Request, store: Store, import_id: str, template: str) -> Response:
    report, suspended = reports.get_summary(store, import_id), 0
    if report.state != "running":
        report = reports.get_report(store, import_id, _SHOWN)
        suspended = reports.count_reinstatable(store, import_id)
    return render(request, template, report=report, suspended=suspended)

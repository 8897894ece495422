"""`postern import` and `postern imports`"""

import json
import sys
from contextlib import ExitStack, closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from app.cli.common import printable
from app.cli.host import open_store
from app.policy.roles import HOST
from ml.progress import track
from ml.types import InputError

if TYPE_CHECKING:
    from app.services.imports.running.plan import Plan
    from app.services.imports.running.reports import Summary
    from app.services.imports.running.verdicts import RowVerdict

ImportId = Annotated[str, Argument(help="From `postern imports list`.")]
AsJson = Annotated[bool, Option("--json", help="Print a JSON object a row.")]


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


def import_people(
    source: Annotated[
        Path, Argument(exists=True, help="A roster (CSV or xlsx), or a folder or zip of folders.")
    ],
    photos: Annotated[
        Path | None, Option(exists=True, help="A roster's photos: a folder or a zip.")
    ] = None,
    consent: Annotated[bool, Option("--consent", help="They have all agreed.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Change nothing.")] = False,
    suspend_missing: Annotated[
        bool, Option("--suspend-missing", help="Suspend everyone who is not in the import.")
    ] = False,
    suspend_limit: Annotated[
        int | None, Option(min=0, help="Suspend up to this many people, without asking.")
    ] = None,
    enrol_erased: Annotated[
        bool, Option("--enrol-erased", help="Enrol people again who were erased.")
    ] = False,
    column: Annotated[
        list[str] | None, Option(help="What a column holds: 'id=Emp ID', or 'ignore=Status'.")
    ] = None,
    date_order: Annotated[DateOrder | None, Option(help="For dates such as 01/02/2027.")] = None,
    encoding: Annotated[str, Option(help="Of a CSV file, such as cp1252.")] = "utf-8",
    as_json: AsJson = False,
) -> None:
    """Enrol many people. It is safe to run again. Exits 1 if any row was refused."""
    from app.services.core.fields import parse_fields
    from app.services.imports.albums import Album
    from app.services.imports.options import ImportOptions
    from app.services.imports.rosters import tables
    from app.services.imports.running import reports
    from app.services.imports.running.plan import Plan
    from app.services.imports.running.run import Import
    from app.services.recognition.engine import Engine

    roster, album = None, Album.empty()
    given = {
        "consent": consent,
        "dry_run": dry_run,
        "suspend_missing": suspend_missing,
        "suspend_limit": suspend_limit,
        "enrol_erased": enrol_erased,
        "columns": column or [],
        "date_order": date_order and date_order.value,
        "encoding": encoding,
    }
    options = parse_fields(given, ImportOptions)
    with ExitStack() as stack:
        if source.is_dir() or source.suffix.lower() == ".zip":
            if photos:
                raise InputError("--photos goes with a roster.")
            photos = source
        else:
            roster = stack.enter_context(source.open("rb")).read(tables.MAX_BYTES + 1)
        if photos and photos.is_dir():
            album = Album.of_folder(photos)
        elif photos:
            album = Album.of_zip(stack.enter_context(photos.open("rb")))
        store = stack.enter_context(open_store(may_create=True))
        _announce(plan := Plan(store, options, roster, album))
        reports.begin(job := Import(stack.enter_context(closing(Engine(store))), HOST, plan))
        verdicts = stack.enter_context(closing(reports.recorded(job)))
        for one in track(verdicts, "Importing", plan.total):
            _print(one, as_json)
        summary = reports.get_summary(store, job.id)
    typer.echo(_totals(summary), err=as_json)
    if "suspended" in summary.counts and not dry_run:
        typer.echo(f"To lift these suspensions: postern imports reinstate {job.id}", err=True)
    raise typer.Exit("refused" in summary.counts)


def list_imports() -> None:
    """The latest imports, newest first."""
    from app.services.imports.running import reports

    with open_store() as store:
        for one in reports.list_imports(store):
            typer.echo(
                f"{one.id}  {one.started_at:%Y-%m-%d %H:%M} UTC  {one.state}  {_totals(one)}"
            )


def show_report(import_id: ImportId, as_json: AsJson = False) -> None:
    """An import's verdicts."""
    from app.services.imports.running import reports

    with open_store() as store:
        report = reports.get_report(store, import_id)
    for one in report.rows:
        _print(one, as_json)
    typer.echo(_totals(report), err=as_json)


def reinstate(import_id: ImportId) -> None:
    """Lift the suspensions that an import made."""
    from app.services.imports.running import reports
    from app.services.people import suspensions

    with open_store() as store:
        count = suspensions.reinstate(store, HOST, reports.get_summary(store, import_id).id)
    typer.echo(f"{count} reinstated.")


def _announce(plan: "Plan") -> None:
    columns = plan.roster.columns
    taken = [f"{one.field}={one.heading}" for one in columns if one.field]
    ignored = [one.heading for one in columns if not one.field]
    for title, texts in (("Columns", taken), ("Ignored columns", ignored)):
        if texts:
            typer.echo(f"{title}: {printable(', '.join(texts))}", err=True)
    is_settled = plan.options.dry_run or plan.options.suspend_limit is not None
    if 0 < plan.suspensions <= plan.limit and not is_settled and sys.stdin.isatty():
        question = f"This suspends {plan.suspensions:,} of {plan.active:,} people. Go on?"
        typer.confirm(question, abort=True, err=True)


def _print(one: "RowVerdict", as_json: bool) -> None:
    place = f"row {one.row}, " if one.row else ""
    line = f"{place}{one.id}: {one.result}. {one.detail or ''}".strip()
    typer.echo(json.dumps(one.model_dump()) if as_json else printable(line))


def _totals(summary: "Summary") -> str:
    totals = ", ".join(f"{count} {result}" for result, count in summary.counts.items())
    return f"{totals or 'No rows'}.{' Dry run: nothing was changed.' * summary.dry_run}"

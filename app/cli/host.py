"""Commands that work on the site's own database. The server may stay up meanwhile."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from app.cli.common import model_path, printable
from app.policy.roles import HOST
from app.settings import read_settings
from ml.progress import track
from ml.types import InputError

if TYPE_CHECKING:
    from app.services.site import Site


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


@contextmanager
def open_site(*, may_create: bool = False) -> Iterator["Site"]:
    from app.services.site import Site

    settings = read_settings()
    # Never in the default folder, where it would mean that the command was run in the wrong place.
    may_create &= "data_dir" in settings.model_fields_set
    if not (may_create or settings.database_url or settings.database_file.exists()):
        raise InputError(
            f"{settings.data_dir} holds no site. Set POSTERN_DATA_DIR as the server has."
        )
    with closing(Site(settings)) as site:
        yield site


def use(file: Annotated[str, Argument(help="A model file, or 'shipped'.")]) -> None:
    """Embed everyone again from their stored crops, then switch. The server may stay up."""
    from app.services.switching import use_model

    chosen, path = read_settings().model, model_path(file)
    if chosen and chosen.resolve() != path.resolve():
        raise InputError(f"POSTERN_MODEL would switch back to {chosen} at the next start.")
    with open_site() as site:
        typer.echo(f"The site now uses model {use_model(site, path)}.")


def list_keys() -> None:
    """Every key, without its secret."""
    from app.services import keys

    with open_site() as site:
        for key in keys.list_keys(site):
            ends = f"expires {key.expires_at:%Y-%m-%d}" if key.expires_at else "live"
            state = "revoked" if key.revoked_at else ends
            typer.echo(f"{key.id:32}  {key.role:12}  {state:18}  {key.name!r}")


def recover() -> None:
    """Replace the first admin key, and print the new one."""
    from app.services.keys import recover_admin_key

    with open_site() as site:
        typer.echo(recover_admin_key(site, HOST))
        typer.echo(f"It is also in {site.settings.admin_key_file}.", err=True)


def rotate_encryption() -> None:
    """Move the site to a new encryption key, in the same file."""
    from app.services.key_rotation import rotate_encryption_key

    with open_site() as site:
        rotate_encryption_key(site)
        typer.echo(f"{site.settings.key_file} holds a new key. Back it up.")


def verify_audit(
    checkpoints: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A copy kept elsewhere.")
    ] = None,
) -> None:
    """Check that no event was altered, removed or put in. Exits 1 if one was."""
    from app.services.audit_check import verify

    with open_site() as site:
        found = verify(site, checkpoints or site.settings.checkpoints)
    if found.fault:
        typer.echo(f"Tampered. {found.fault}")
        raise typer.Exit(1)
    typer.echo(f"Intact: {found.events:,} events, which meet {found.checkpoints:,} checkpoints.")
    if not found.checkpoints:
        typer.echo("With no checkpoint, a database that was put back in time would pass.")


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
    date_order: Annotated[DateOrder | None, Option(help="For dates such as 01/02/2027.")] = None,
    encoding: Annotated[str, Option(help="Of a CSV file, such as cp1252.")] = "utf-8",
    as_json: Annotated[bool, Option("--json", help="Print a JSON object a row.")] = False,
) -> None:
    """Enrol many people. It is safe to run again. Exits 1 if any row was refused."""
    from app.services.imports import tables
    from app.services.imports.albums import Album
    from app.services.imports.run import Import, ImportOptions

    roster, album = None, Album.empty()
    options = ImportOptions(
        consent=consent,
        dry_run=dry_run,
        suspend_missing=suspend_missing,
        date_order=date_order and date_order.value,
        encoding=encoding,
    )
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
        job = Import(stack.enter_context(open_site(may_create=True)), HOST, options, roster, album)
        if ignored := job.roster.ignored_columns:
            typer.echo(f"Ignored columns: {printable(', '.join(ignored))}", err=True)
        counts: Counter[str] = Counter()
        for one in track(job, "Importing", len(job.roster.rows)):
            counts[one.result] += 1
            place = f"row {one.row}, " if one.row else ""
            line = f"{place}{one.id}: {one.result}. {one.detail or ''}".strip()
            typer.echo(json.dumps(one.model_dump()) if as_json else printable(line))
    totals = ", ".join(f"{count} {result}" for result, count in counts.items())
    typer.echo(f"{totals}.{' Dry run: nothing was changed.' * dry_run}", err=as_json)
    raise typer.Exit("refused" in counts)

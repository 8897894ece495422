"""`postern backup`, `restore`, `doctor`, `model use` and `audit verify`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from app.cli.common import MODEL_HELP, printable
from app.cli.host import open_store
from app.policy.roles import HOST
from app.settings import read_settings
from ml.models.shipped import model_path
from ml.types import InputError


def backup(file: Path) -> None:
    """Copy the site into one new file, without its encryption key. The server may stay up."""
    from app.services.operations.backups import back_up

    with open_store() as store:
        back_up(store, file)
        typer.echo(f"Wrote {file}. A restore also needs {store.settings.key_file}: keep it apart.")


def restore(
    file: Annotated[Path, Argument(exists=True, dir_okay=False)],
    replace: Annotated[bool, Option("--replace", help="Overwrite the site that is there.")] = False,
    removals: Annotated[
        list[Path] | None,
        Option(exists=True, dir_okay=False, help="Another host's removals.jsonl. Repeatable."),
    ] = None,
) -> None:
    """Put a backup into this site's database. Nobody gets back a right that they have lost."""
    from app.services.operations import backups

    settings = read_settings()
    done = backups.restore(settings, file, [settings.removals, *(removals or [])], replace=replace)
    typer.echo(f"Restored the site as it was after event {done.events:,}. Start its servers.")
    found = done.reconciled
    if not found.known_until:
        typer.echo(
            f"Warning: {settings.removals} does not reach back to this backup, so people erased "
            "and keys revoked since may be back. Restore again with --replace and --removals.",
            err=True,
        )
    else:
        kept = ", ".join(f"{table.replace('_', ' ')} ({n:,})" for table, n in found.kept.items())
        typer.echo(f"Rights are as they were at {found.known_until:%Y-%m-%d %H:%M} UTC.")
        typer.echo(f"Changes kept: {kept or 'none'}.")
    if found.has_gap:
        typer.echo(
            "Warning: the journal lacks some changes. So everyone is suspended, and every key and "
            "password is void. Begin with `postern keys recover` or `postern accounts reset`.",
            err=True,
        )
    suspended = "Suspended, as their rights are in doubt. Check them, then run `postern reinstate`"
    for title, lines in (("Lost", found.lost), (suspended, found.suspended)):
        if lines:
            typer.echo("\n  ".join([f"{title}:", *map(printable, lines)]))


def reinstate() -> None:
    """Lift the suspensions that a restore made, except of people suspended again since."""
    from app.services.people import suspensions

    with open_store() as store:
        typer.echo(f"{suspensions.reinstate(store, HOST, suspensions.BY_RESTORE)} reinstated.")


def doctor() -> None:
    """Check the database, keys, model, disk, doors and receivers. Exits 1 on a fault."""
    from app.services.operations.doctor import diagnose

    levels = set()
    for finding in diagnose(read_settings()):
        typer.echo(printable(f"{finding.level:8} {finding.text}"))
        levels.add(finding.level)
    raise typer.Exit("fault" in levels)


def use(
    file: Annotated[str, Argument(help=MODEL_HELP)],
    force: Annotated[
        bool, Option("--force", help="Accept a model that was calibrated on under 100 people.")
    ] = False,
) -> None:
    """Embed everyone again from their stored crops, then switch. The server may stay up."""
    from app.services.operations.model_switch import model_at_start, use_model
    from app.services.recognition.engine import Engine
    from app.services.storage.models import checksum_of

    path = model_path(file)
    if chosen := model_at_start(read_settings(), checksum_of(path.read_bytes())):
        raise InputError(f"POSTERN_MODEL would switch back to {chosen} at the next start.")
    with open_store() as store, closing(Engine(store)) as engine:
        done = use_model(engine, path, force=force)
    typer.echo(f"The site now uses model {done.model_id}.")
    for pair in done.lookalikes:
        typer.echo(printable(f"{' and '.join(pair)} look alike, so each now needs their badge."))
    if done.need_photos:
        ids = printable(", ".join(done.need_photos))
        typer.echo(f"Replace the masked or unreadable photos of: {ids}.")


def verify_audit(
    checkpoints: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A copy kept elsewhere.")
    ] = None,
) -> None:
    """Check that no event was altered, removed or put in. Exits 1 if one was."""
    from app.services.audit.integrity import verify

    with open_store() as store:
        found = verify(store, checkpoints or store.settings.checkpoints)
    if found.fault:
        typer.echo(f"Tampered. {found.fault}")
        raise typer.Exit(1)
    typer.echo(f"Intact: {found.events:,} events, which meet {found.checkpoints:,} checkpoints.")
    if not found.checkpoints:
        typer.echo("With no checkpoint, a database that was put back in time would pass.")

"""`postern backup`, `restore` and `doctor`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from app.cli.host import open_site
from app.settings import read_settings


def backup(file: Path) -> None:
    """Copy the site into one new file, without its encryption key. The server may stay up."""
    from app.services.backups import back_up

    with open_site() as site:
        back_up(site, file)
        typer.echo(f"Wrote {file}. A restore also needs {site.settings.key_file}: keep it apart.")


def restore(
    file: Annotated[Path, Argument(exists=True, dir_okay=False)],
    replace: Annotated[bool, Option("--replace", help="Overwrite the site that is there.")] = False,
    removals: Annotated[
        list[Path] | None,
        Option(exists=True, dir_okay=False, help="Another host's removals.jsonl. Repeatable."),
    ] = None,
) -> None:
    """Put a backup into this site's database, less what was erased or revoked since."""
    from app.services import backups

    settings = read_settings()
    later = [path for path in (settings.removals, *(removals or [])) if path.exists()]
    done = backups.restore(settings, file, later, replace=replace)
    typer.echo(f"Restored the site as it was after event {done.events:,}. Start its servers.")
    if done.reapplied.done:
        typer.echo(f"Applied again: {_listed(done.reapplied.done)}.")
    if done.reapplied.lost:
        typer.echo(f"Warning: redo these later changes: {_listed(done.reapplied.lost)}.", err=True)
    if not done.reapplied.is_complete:
        typer.echo(
            f"Warning: {settings.removals} does not reach back to this backup, so people erased "
            "and keys revoked since may be back. Redo those, or restore again with --removals.",
            err=True,
        )


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {reason}" for reason, count in counts.items())


def doctor() -> None:
    """Check the database, keys, model, disk, doors and receivers. Exits 1 on a fault."""
    from app.services.diagnosis import diagnose

    for sign in diagnose(read_settings()):
        typer.echo(f"{sign.level:8} {sign.text}")
        if sign.level == "fault":
            raise typer.Exit(1)

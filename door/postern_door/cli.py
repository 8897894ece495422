"""The `postern-door` command."""

import logging
import signal
import sys
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

from postern_door.assembly import assemble
from postern_door.faults import SetupError, log
from postern_door.options import Options


@wraps(Options, assigned=("__annotations__",), updated=())  # so that Typer reads its fields
def door(**chosen: Any) -> None:
    """Run a door: a camera, a badge reader, and a relay or an access panel."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    try:
        _run(Options(**chosen))
    except (SetupError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None


def _run(options: Options) -> None:
    # Stop only between steps: an interrupt in the middle of a pulse could leave the relay on.
    stops: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: stops.append(received))
    with assemble(options) as controller:
        threading.Thread(target=_read_lines, args=(controller.present,), daemon=True).start()
        has_lock = controller.entrance.relay or controller.entrance.panels
        log.info("Watching." if has_lock else "Watching. No lock is set.")
        while not stops:
            controller.step()


def _read_lines(present: Callable[[str], None]) -> None:
    """Standard input is a keyboard-style reader. Line noise must not end the reading."""
    with open(sys.stdin.fileno(), errors="replace", closefd=False) as lines:
        for line in lines:
            present(line)


def command() -> typer.Typer:
    # Pretty exceptions can print local variables, such as keys.
    cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    cli.command(no_args_is_help=True)(door)
    return cli


def main() -> None:
    command()(prog_name="postern-door")

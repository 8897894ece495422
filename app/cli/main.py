"""The command line's entry point."""

import sys

import typer

from app.cli import train
from ml.types import InputError


def build_cli() -> typer.Typer:
    cli = typer.Typer(
        help="Face verification for doors.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they can print local variables, such as keys
    )
    cli.callback()(lambda: None)
    cli.command()(train.train)
    return cli


def main() -> None:
    try:
        build_cli()(prog_name="postern")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)

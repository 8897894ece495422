"""The command line's entry point."""

import sys

import typer

from app.cli import client, demo, evaluate, serve, train, verify
from ml.types import InputError


def build_cli() -> typer.Typer:
    cli = typer.Typer(
        help="Face verification for doors.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they can print local variables, such as keys
    )
    for command in (
        *(serve.serve, demo.demo, client.enroll, client.knock, client.calibration),
        *(verify.verify, train.train, evaluate.evaluate),
    ):
        cli.command()(command)
    model = typer.Typer(help="The site's model.", no_args_is_help=True)
    model.command()(serve.use)
    cli.add_typer(model, name="model")
    return cli


def main() -> None:
    try:
        build_cli()(prog_name="postern")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)

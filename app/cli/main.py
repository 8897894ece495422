"""The command line's entry point."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from app.cli import client, demo, evaluate, serve, train, verify
from app.cli.host import accounts, imports, keys, operations
from app.services.core.errors import Refusal
from ml.types import InputError


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"postern {version('postern')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def build_cli() -> typer.Typer:
    cli = typer.Typer(
        help="Face verification for doors.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they can print local variables, such as keys
    )
    cli.callback()(_options)
    for command in (
        *(serve.serve, demo.demo, client.enroll, client.knock, client.calibration),
        *(verify.verify, train.train, evaluate.evaluate),
        *(operations.backup, operations.restore, operations.reinstate, operations.doctor),
    ):
        cli.command()(command)
    cli.command("import")(imports.import_people)

    def add_group(name: str, text: str, **commands: Callable[..., None]) -> None:
        cli.add_typer(group := typer.Typer(help=text, no_args_is_help=True), name=name)
        for word, action in commands.items():
            group.command(word)(action)

    add_group("model", "The site's model.", use=operations.use)
    rotate = {"rotate-encryption": keys.rotate_encryption}
    add_group("keys", "The site's keys.", list=keys.list_keys, recover=keys.recover, **rotate)
    text = "The console's accounts."
    add_group("accounts", text, list=accounts.list_accounts, add=accounts.add, reset=accounts.reset)
    earlier = {"report": imports.show_report, "reinstate": imports.reinstate}
    add_group("imports", "Earlier imports.", list=imports.list_imports, **earlier)
    add_group("audit", "The audit log.", verify=operations.verify_audit)
    return cli


def main() -> None:
    try:
        build_cli()(prog_name="postern")
    except (InputError, Refusal, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)

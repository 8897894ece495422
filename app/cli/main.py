"""The command line's entry point."""

import sys
from collections.abc import Callable

import typer

from app.cli import accounts, client, demo, door, evaluate, host, operations, serve, train, verify
from app.services.errors import Refusal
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
        *(door.door, verify.verify, train.train, evaluate.evaluate),
        *(operations.backup, operations.restore, operations.doctor),
    ):
        cli.command()(command)
    cli.command("import")(host.import_people)
    keys = {"list": host.list_keys, "recover": host.recover}
    groups: dict[str, tuple[str, dict[str, Callable[..., None]]]] = {
        "model": ("The site's model.", {"use": host.use}),
        "keys": ("The site's keys.", {**keys, "rotate-encryption": host.rotate_encryption}),
        "accounts": (
            "The console's accounts.",
            {"list": accounts.list_accounts, "add": accounts.add, "reset": accounts.reset},
        ),
        "audit": ("The audit log.", {"verify": host.verify_audit}),
    }
    for name, (text, commands) in groups.items():
        cli.add_typer(group := typer.Typer(help=text, no_args_is_help=True), name=name)
        for word, action in commands.items():
            group.command(word)(action)
    return cli


def main() -> None:
    try:
        build_cli()(prog_name="postern")
    except (InputError, Refusal, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)

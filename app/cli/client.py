"""Commands that call a running server: `enroll`, `knock` and `calibration`."""

import json
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer
from typer import Argument, Option

from app.cli.common import printable
from app.settings import read_settings
from ml.folders import list_photos
from ml.types import InputError, PhotoError
from ml.vision.decode import read_photo

LOCAL = "http://127.0.0.1:8000"
Url = Annotated[str, Option(envvar="POSTERN_URL", help="The server.")]
Key = Annotated[
    str | None,
    Option(envvar="POSTERN_KEY", help="By default the admin key of the settings or data folder."),
]
AsJson = Annotated[bool, Option("--json", help="Print the server's reply as it is.")]


def call(url: str, key: str | None, method: str, path: str, **content: Any) -> Any:
    import httpx

    address = url.rstrip("/") + path
    headers = {b"Authorization": f"Bearer {key or _admin_key()}".encode()}
    try:
        reply = httpx.request(method, address, headers=headers, timeout=120, **content)
        body = reply.json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise InputError(f"No Postern server answers at {url} ({type(error).__name__}).") from None
    if reply.is_error:
        raise InputError(f"{body.get('detail')} ({body.get('code')})")
    return body


def _admin_key() -> str:
    settings = read_settings()
    if settings.admin_key:
        return settings.admin_key.get_secret_value().strip()
    if not settings.admin_key_file.exists():
        raise InputError(f"No key: pass --key, or run this beside {settings.admin_key_file}.")
    return settings.admin_key_file.read_text().strip()


def files(field: str, paths: list[Path]) -> list[tuple[str, tuple[str, bytes]]]:
    parts = []
    for path in paths:
        try:
            parts.append((field, (path.name.encode(errors="replace").decode(), read_photo(path))))
        except PhotoError as error:
            raise InputError(f"{path}: {error}") from None
    return parts


def describe_belief(reply: dict[str, Any]) -> str:
    if not (uncertainty := reply["uncertainty"]):
        return ""
    low, high = uncertainty["interval"]
    return (
        f"probability {reply['probability']:.6g} (90% interval {low:.6g} to {high:.6g} "
        "for another photo like this; "
        f"epistemic {uncertainty['epistemic']:.2g} bits)"
    )


def describe_decision(reply: dict[str, Any]) -> str:
    who = f" {printable(reply['employee']['name'])}" if reply["employee"] else ""
    return f"{reply['decision']}{who} ({reply['reason']}) {describe_belief(reply)}".strip()


def enroll(
    employee_id: Annotated[str, Argument(metavar="ID")],
    photos: Annotated[list[Path], Argument(help="1 to 10 photos, or a folder of them.")],
    name: Annotated[str | None, Option(help="By default the id.")] = None,
    badge: str | None = None,
    consent: Annotated[bool, Option("--consent", help="The person has agreed.")] = False,
    confirm_lookalike: Annotated[
        bool, Option("--confirm-lookalike", help="Enrol a face that resembles another's.")
    ] = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Enrol an employee."""
    if not consent:
        raise InputError("Pass --consent to record that the person has agreed.")
    paths = [one for path in photos for one in (list_photos(path) if path.is_dir() else [path])]
    if not 1 <= len(paths) <= 10:
        raise InputError(f"Give 1 to 10 photos, not {len(paths)}.")
    fields = {"id": employee_id, "name": name or employee_id, "badge": badge or ""}
    data = {**fields, "consent": True, "confirm_lookalike": confirm_lookalike}
    reply = call(url, key, "POST", "/v1/employees", data=data, files=files("photos", paths))
    for path, verdict in zip(paths, reply["verdicts"], strict=True):
        result = "accepted" if verdict["accepted"] else f"skipped, {verdict['detail']}"
        typer.echo(f"{path}: {result}")
    typer.echo(f"Enrolled {reply['id']}.")


def knock(
    door: str,
    frames: Annotated[list[Path], Argument(help="1 to 5 frames of one attempt.")],
    badge: str | None = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Send a photo as a door would. Exits 0 for a grant, and 1 for any other decision."""
    path, data = f"/v1/doors/{quote(door, safe='')}/access", {"badge": badge or ""}
    reply = call(url, key, "POST", path, data=data, files=files("frames", frames))
    typer.echo(json.dumps(reply, indent=2) if as_json else describe_decision(reply))
    raise typer.Exit(reply["decision"] != "grant")


def calibration(as_json: AsJson = False, url: Url = LOCAL, key: Key = None) -> None:
    """Each door's estimated shares of strangers admitted and of staff not granted."""
    reply = call(url, key, "GET", "/v1/calibration")
    if as_json or not reply["items"]:
        typer.echo(json.dumps(reply, indent=2) if as_json else "There are no doors yet.")
        return
    for door in reply["items"]:
        typer.echo(f"{door['door']} ({door['mode']}, {door['people']} admitted)")
        rates = {"strangers admitted": door["stranger_rate"], "staff stopped": door["refusal_rate"]}
        for title, rate in rates.items():
            estimate, low, high = (round(100 * x, 8) for x in (rate["estimate"], *rate["interval"]))
            typer.echo(f"  {title}: {estimate:.3g}% (90% interval {low:.3g}% to {high:.3g}%)")
        for warning in door["warnings"]:
            typer.echo(f"  Warning: {warning}")

"""Template filters that format values for people."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from jinja2 import pass_context
from jinja2.runtime import Context

from app.console.moments import on_clock
from app.policy.explanations import explain
from app.policy.outcomes import REMOTE_UNLOCK
from app.services.audit.events import Entry

_DECISIONS = {"grant": "Granted", "challenge": "Challenged", "retry": "Retry", "deny": "Denied"}


@pass_context
def _when(context: Context, moment: datetime | None, seconds: bool = False) -> str:
    if moment is None:
        return "Never"
    local = moment.astimezone(context["user"].zone)
    return f"{local.day} {local:%b %Y, %H:%M}" + f":{local:%S}" * seconds


def _percent(share: float) -> str:
    """A percentage that is never rounded to 0% or 100%."""
    if 0.999 < share < 1 or 0 < share < 0.001:
        return "over 99.9%" if share > 0.5 else "under 0.1%"
    return f"{share:.1%}".replace(".0%", "%")


def _result(entry: Entry) -> str:
    """A remote unlock counts as granted only once a controller has collected it."""
    if entry.reason == REMOTE_UNLOCK.reason and not entry.collected:
        return "Unlock sent"
    return _DECISIONS.get(entry.decision or "", "Change")


@pass_context
def _door(context: Context, entry: Entry) -> str:
    if entry.door_deleted:
        return f"{entry.door_name or entry.door_id} (deleted)"
    return context["door_names"]().get(entry.door_id, "–")


@pass_context
def _plain(context: Context, value: object, name: str = "") -> str:
    return context["describer"].value(name, value)


FILTERS: dict[str, Callable[..., Any]] = {
    "when": _when,
    "on_clock": on_clock,
    "percent": _percent,
    "plain": _plain,
    "explain": explain,
    "decision": lambda decision: _DECISIONS.get(decision, "Change"),
    "result": _result,
    "door": _door,
    "one_in": lambda rate: f"1 stranger in {1 / rate:,.0f}",
    "number": lambda count: f"{count:,}",
}

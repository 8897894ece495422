"""What every kind of receiver is handed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

TIMEOUT = 5.0


class Undelivered(Exception):
    """Its message is shown to admins, so it must not hold the address's password."""


@dataclass(frozen=True)
class DoorState:
    id: str
    name: str
    lockdown: bool


Message = Mapping[str, Any]

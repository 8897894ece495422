"""An alarm is something that is wrong now, and that someone has to put right."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, kw_only=True)
class Alarm:
    kind: str  # a stable code, such as camera_dead
    text: str
    link: str  # the console's page for it
    since: datetime | None = None
    door_id: str | None = None
    subject: str = ""  # the name of the door, receiver or key that it is about

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}" if self.subject else self.text

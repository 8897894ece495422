"""The evacuation contact opens this door by itself, whether or not the server can be reached."""

from postern_door.outages import OutageJournal
from postern_door.wiring.entrance import Entrance
from postern_door.worker import Worker

_HOLD_LASTS = 2.0


class EvacuationWatch(Worker):
    def __init__(self, entrance: Entrance, journal: OutageJournal) -> None:
        super().__init__("The evacuation contact", pause=0.1)
        self._entrance, self._journal = entrance, journal

    def work(self) -> None:
        switch = self._entrance.evacuation_switch
        opens = switch and switch.is_active and not self._journal.is_locked_down
        self._entrance.hold_open(_HOLD_LASTS if opens else 0, "contact")

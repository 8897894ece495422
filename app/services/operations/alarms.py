"""Everything that is wrong now. The console, email, `postern doctor` and /metrics all read this."""

from collections.abc import Callable, Iterable

from app.policy.alarms import Alarm
from app.services.auth.key_alarms import key_alarms
from app.services.doors.alarms import door_alarms, kiosk_alarms
from app.services.notifications.receivers import receiver_alarms
from app.services.storage.store import Store

_DOOR_SOURCES: tuple[Callable[[Store], Iterable[Alarm]], ...] = (door_alarms, kiosk_alarms)
_SITE_SOURCES: tuple[Callable[[Store], Iterable[Alarm]], ...] = (receiver_alarms, key_alarms)


def current_alarms(store: Store, *, doors_only: bool = False) -> list[Alarm]:
    sources = _DOOR_SOURCES if doors_only else _DOOR_SOURCES + _SITE_SOURCES
    return [alarm for source in sources for alarm in source(store)]

"""The audit log as a CSV file."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from zoneinfo import ZoneInfo

from app.policy.outcomes import REMOTE_UNLOCK
from app.services.audit.descriptions import Describer
from app.services.audit.events import Entry, EventFilter, all_events, zone_of
from app.services.storage.store import Store

COLUMNS = (
    *("number", "time", "kind", "door_id", "decision", "reason", "employee_id", "employee_name"),
    *("actor", "probability", "score", "threshold", "liveness", "model_id", "id"),
    *("identified", "actor_name", "door_name", "door_deleted", "collected"),
    *("local_time", "time_zone", "details", "explanation", "badge_owner"),
)
# The start of a formula. Some locales also split cells at semicolons or tabs.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@＝＋－＠])")


def as_csv(store: Store, wanted: EventFilter, columns: Sequence[str]) -> Iterator[str]:
    yield "\ufeff" + ",".join(columns) + "\r\n"  # Excel reads UTF-8 only after this mark
    zone, words = zone_of(store, wanted), Describer(store)
    for entries in all_events(store, wanted):
        buffer = io.StringIO()
        csv.writer(buffer).writerows(_row(entry, zone, words, columns) for entry in entries)
        yield buffer.getvalue()


def _row(entry: Entry, zone: ZoneInfo, words: Describer, columns: Sequence[str]) -> list[object]:
    cells = entry.model_dump(mode="json")
    # Without an offset, which would stop a spreadsheet from reading it as a time.
    cells |= {
        "local_time": f"{entry.time.astimezone(zone):%Y-%m-%d %H:%M:%S}",
        "time_zone": zone.key,
    }
    is_described = entry.kind == "change" and entry.details
    cells["details"] = json.dumps(entry.details, ensure_ascii=False) if is_described else None
    cells["explanation"] = words.describe(entry)
    if entry.reason == REMOTE_UNLOCK.reason and not entry.collected:
        cells["decision"] = "unlock_sent"
    if entry.badge_only:
        owner = entry.employee and f"{entry.employee.name} ({entry.employee.id})"
        cells |= {"identified": False, "badge_owner": owner}
    elif entry.identified and entry.employee:
        cells |= {"employee_id": entry.employee.id, "employee_name": entry.employee.name}
    return as_text(cells.get(name) for name in columns)


def as_text(values: Iterable[object]) -> list[object]:
    """Cells that no spreadsheet takes for a formula."""
    return [_FORMULA.sub(r"\1'", value) if isinstance(value, str) else value for value in values]

"""Events in words: what happened, and for a change, what changed from what."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from sqlalchemy import select

from app.db.tables.auth import Account, Key
from app.db.tables.doors import Building, Schedule
from app.db.tables.people import Group
from app.policy.explanations import explain
from app.policy.field_names import label
from app.services.audit.events import Entry
from app.services.storage.store import Store

_SENTENCES = {
    "hold_began": "An admin held the door open.",
    "hold_ended": "An admin ended the hold.",
    "hold_impossible": "The door should stand open, but its controller has no relay.",
    "evacuation_began": "An evacuation began.",
    "evacuation_ended": "The evacuation ended.",
    "events_viewed": "The log was read.",
    "events_followed": "The live log was opened.",
    "events_exported": "The log was exported.",
    "event_viewed": "One of their events was opened.",
    "history_viewed": "Their history was read.",
    "stopped_list_viewed": "The list of those who are stopped was read.",
    "roll_call_viewed": "The list of who entered today was read.",
}
_SUBJECTS = ("building", "group", "schedule", "account", "key")
_KINDS = {"groups": "group", "buildings": "building", "open_schedule": "schedule"}
_NAMES = {
    "building": select(Building.id, Building.name),
    "group": select(Group.id, Group.name),
    "schedule": select(Schedule.id, Schedule.name),
    "account": select(Account.uid, Account.username),
    "key": select(Key.uid, Key.name),
}
_VALUES = {
    "mode": {"face": "a face", "badge_and_face": "a badge and a face"},
    "group": {"everyone": "Everyone"},
}


class Describer:
    """It loads today's names once, when it first needs one."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def _names(self) -> dict[str, dict[str, str]]:
        with self._store.database.reading() as db:
            return {kind: dict(db.execute(query).all()) for kind, query in _NAMES.items()}

    def headline(self, entry: Entry) -> str:
        details = entry.details | ({"building": entry.building} if entry.building else {})
        if entry.reason in ("lockdown_on", "lockdown_off"):
            what = "The door’s" if entry.door_id else "The whole site’s"
            if "building" in details:
                what = f"{self.value('building', details['building'])}: the building’s"
            return f"{what} lockdown {'began' if entry.reason == 'lockdown_on' else 'ended'}."
        text = _SENTENCES.get(entry.reason) or explain(entry.reason)
        subjects = [self.value(kind, details[kind]) for kind in _SUBJECTS if details.get(kind)]
        return f"{text.rstrip('.')}: {subjects[0]}." if subjects else text

    def changes(self, entry: Entry) -> list[str]:
        """A sentence for each field that now differs."""
        details = entry.details
        was = details.get("was", {})
        to = {name: details[name] for name in was if name in details} | details.get("to", {})
        if "was" not in details:  # it is new, and its page lists its settings
            return []
        changed = [name for name in to if name not in was or was[name] != to[name]]
        found = [self._change(name, to[name], was) for name in changed]
        if unlogged := [name for name in details.get("fields", ()) if name not in to]:
            found.append(f"Saved: {', '.join(map(label, unlogged))}.")
        return found

    def describe(self, entry: Entry) -> str:
        return " ".join([self.headline(entry), *self.changes(entry)])

    def _change(self, name: str, new: object, was: Mapping[str, object]) -> str:
        if name == "suspended":
            return "Suspended." if new else "Suspension lifted."
        before = f" (was {self.value(name, was[name])})" if name in was else ""
        words = label(name)
        return f"{words[:1].upper()}{words[1:]}: {self.value(name, new)}{before}."

    def value(self, name: str, value: Any) -> str:
        """A logged value, with names for ids and without JSON's punctuation."""
        kind = _KINDS.get(name, name)
        if isinstance(value, list):
            return ", ".join(self.value(name, one) for one in value) or "none"
        if isinstance(value, dict):
            return self._mapping(name, value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        if value is None:
            return "all" if name == "buildings" else "none"
        if name == "false_accept_rate":
            return f"1 in {1 / value:,.0f}"
        names = self._names[kind] if kind in _NAMES else {}
        return _VALUES.get(kind, {}).get(value) or names.get(value) or str(value)

    def _mapping(self, name: str, value: Mapping[str, Any]) -> str:
        if name in ("rules", "rule"):
            hours = self.value("schedule", value["schedule"]) if value["schedule"] else "all hours"
            return f"{self.value('group', value['group'])} ({hours})"
        if name == "periods":
            return f"{' '.join(value['days']).title()} {value['start']}–{value['end']}"
        if name == "keys":
            return ", ".join(value.values())
        return ", ".join(f"{label(key)} {self.value(key, one)}" for key, one in value.items())

"""An import, worked out before anything is written: who is new, who is suspended, in what order.

A dry run and a run follow the same plan.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC

from sqlalchemy import select

from app.db.folding import caseless
from app.db.tables.people import Employee, Group
from app.policy.rights import EVERYONE, end_of
from app.services.audit.local_time import site_zone
from app.services.core.errors import Invalid
from app.services.core.fields import parse_fields
from app.services.imports.albums import Album, folded
from app.services.imports.options import ImportOptions
from app.services.imports.rosters.roster import Roster, Row, read_roster
from app.services.imports.running.group_names import GroupNames
from app.services.people.enrolment import ImportedEmployee, NewEmployee
from app.services.people.erased_ids import loosely
from app.services.storage.store import Store

_LEAST_CEILING = 5
_LONGEST_SWAP = 100  # people in one transaction, for which doors wait


@dataclass(frozen=True)
class Entry:
    """A row that could be read."""

    row: Row
    person: NewEmployee


class Plan:
    """The constructor refuses an import that is wrong as a whole."""

    def __init__(
        self, store: Store, options: ImportOptions, table: bytes | None, album: Album
    ) -> None:
        self.options, self.album, self.has_roster = options, album, table is not None
        if table is None:
            rows = [Row(None, name, {"id": name, "name": name}) for name in album.folders()]
            self.roster = Roster(rows, [])
        else:
            self.roster = read_roster(table, options.encoding, options.date_order, options.columns)
        if not (rows := [row for row in self.roster.rows if not row.is_total]):
            raise Invalid("empty_import", "Nobody is in it. Give a roster, or a folder per person.")
        if album and not (options.consent or self.roster.has_consent):
            detail = "say that they have all agreed, or give the roster a consent column."
            raise Invalid("consent_required", detail, field="consent")
        with store.database.reading() as db:
            people = select(Employee.id, Employee.badge, Employee.suspended)
            staff = db.execute(people.where(~Employee.is_visitor)).all()
            with_faces = select(Employee.id, Employee.valid_until).where(
                Employee.consented_at.is_not(None)
            )
            last_days = dict(db.execute(with_faces).all())
            groups = [(EVERYONE, EVERYONE), *db.execute(select(Group.id, Group.name))]
        listed = {row.id for row in self.roster.rows}
        self.badges = {id: badge for id, badge, _ in staff}  # of everyone enrolled
        self._unlisted = {loosely(id): id for id in self.badges.keys() - listed}
        self._spellings = Counter(map(caseless, listed))
        self.groups, self.zone = GroupNames(groups), site_zone(store) or UTC
        self._keys = {folded(row.id) for row in rows}
        self._name_counts = Counter(folded(str(row.fields.get("name"))) for row in rows)
        self._entries = {one.row.id: one for one in map(self._entry, rows) if one}
        # After such a row, we cannot tell who is really missing from the roster.
        doubts = ("similar_id", "invalid_field")
        self.is_whole = not any(row.fault and row.fault.code in doubts for row in rows)
        active = {id for id, _, is_suspended in staff if not is_suspended}
        self.missing = sorted(active - listed) if options.suspend_missing else []
        inactive = sum(row.is_inactive and row.id in active for row in rows)
        self.active, self.suspensions = len(active), inactive + len(self.missing) * self.is_whole
        # People with a face who are given a last day that has passed. Retention will erase it.
        self.ending = sum(
            day not in (None, last_days[id]) and end_of(str(day), self.zone) < store.now()
            for id, day in ((row.id, row.last_day) for row in rows)
            if id in last_days
        )
        self.ceiling = max(_LEAST_CEILING, len(active) // 10)
        self.limit = self.ceiling if options.suspend_limit is None else options.suspend_limit

    @property
    def total(self) -> int:
        """How many verdicts there will be."""
        return len(self.roster.rows) + len(self.missing)

    def steps(self) -> Iterator[list[Entry]]:
        """Whoever gives up a badge goes before its next holder. A swap is one step."""
        holders = {badge: id for id, badge in self.badges.items() if badge}
        waiting = dict(self._entries)
        for id in self._entries:
            chain: list[Entry] = []
            holder: str | None = id
            while holder and (entry := waiting.pop(holder, None)):
                chain.append(entry)
                holder = holders.get(entry.person.badge or "")
            if holder == id and 1 < len(chain) <= _LONGEST_SWAP:
                yield chain
            else:
                yield from ([entry] for entry in reversed(chain))

    def photos(self, row: Row) -> list[str]:
        if row.photos:
            return [name for cell in row.photos for name in self.album.named(cell)]
        name = folded(str(row.fields["name"]))
        is_usable = self._name_counts[name] == 1 and name not in self._keys
        by_id = self.album.of(row.id, self._keys)
        return by_id or (self.album.of(name, self._keys) if is_usable else [])

    def _entry(self, row: Row) -> Entry | None:
        """None for a row with a fault, which is left on the row."""
        try:
            return None if row.fault else Entry(row, self._person(row))
        except Invalid as fault:
            row.fault = fault.with_traceback(None)
            return None

    def _person(self, row: Row) -> NewEmployee:
        fields = {"consent": self.options.consent} | row.fields
        if row.groups is not None:
            fields["groups"] = self.groups.read(row.groups)
        person = parse_fields(fields, ImportedEmployee)
        if person.id not in self.badges and (other := self._unlisted.get(loosely(person.id))):
            raise Invalid("similar_id", f"id: is this '{other}', with its case or zeros changed?")
        if person.id not in self.badges and self._spellings[caseless(person.id)] > 1:
            raise Invalid("similar_id", "id: another row has it too, in another letter case.")
        if (held := self.badges.get(person.id)) and held != person.badge == held.lstrip("0"):
            detail = f"badge: it has lost the leading zeros of {held}. Format it as text."
            raise Invalid("invalid_field", detail)
        return person

"""Running an import. Each step is one transaction, and running it again changes nothing."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from functools import partial
from typing import Any

from sqlalchemy import select

from app.db.tables.base import new_uid
from app.db.tables.people import Employee
from app.policy.rights import EVERYONE, end_of, start_of
from app.policy.roles import Caller
from app.services.core.errors import Conflict, Invalid, Refusal
from app.services.imports.rosters.roster import Row
from app.services.imports.running.dry_run import DryRun
from app.services.imports.running.plan import Entry, Plan
from app.services.imports.running.verdicts import (
    ERASED,
    Result,
    RowVerdict,
    explained,
    refused,
    verdict,
)
from app.services.imports.running.withheld import withheld
from app.services.people.changes import EmployeeChanges, apply_changes
from app.services.people.directory_fields import owned_groups
from app.services.people.employees import find_employee
from app.services.people.enrolment import MAX_PHOTOS, enrol
from app.services.people.erased_ids import were_erased
from app.services.people.suspensions import suspend
from app.services.recognition.engine import Engine
from app.services.storage.store import Write

_UPDATED = {"name", "email", "badge", "groups", "valid_from", "valid_until"}


class Import:
    """Iterating imports the plan's rows, and yields their verdicts."""

    def __init__(self, engine: Engine, caller: Caller, plan: Plan) -> None:
        self.id, self.store, self.caller, self.plan = new_uid(), engine.store, caller, plan
        self._engine, self._is_dry = engine, plan.options.dry_run
        self._dry_run = DryRun()  # stays empty unless this is a dry run

    def __iter__(self) -> Iterator[RowVerdict]:
        for row in self.plan.roster.rows:
            if row.is_total:
                yield verdict(row, "skipped", "It is a total, not a person.", code="totals_row")
            elif row.fault:
                yield self._refuse(row, row.fault)
        for step in self.plan.steps():
            yield from self._take(step)
        for id in self.plan.missing:
            yield self._suspend_missing(Row(None, id))

    def _take(self, step: list[Entry]) -> list[RowVerdict]:
        try:
            if step[0].person.id in self.plan.badges:
                return self._update(step)
            return [self._enrol(step[0])]
        except Refusal as refusal:
            culprit = refusal.extra.get("entry", step[0])
            broken = Conflict("badge_taken", f"badge: the swap needs row {culprit.row.number} too.")
            return [self._refuse(one.row, refusal if one is culprit else broken) for one in step]

    def _refuse(self, row: Row, fault: Refusal) -> RowVerdict:
        """What a row takes away applies all the same, or a slip would keep a leaver in."""
        if row.is_inactive and self.plan.suspensions > self.plan.limit:
            return refused(row, fault)
        if row.id not in self.plan.badges or not (
            row.is_inactive or row.last_day or row.groups is not None
        ):
            return refused(row, fault)
        with self.store.writing() as write:
            if not (who := write.db.scalar(select(Employee).filter_by(id=row.id))):
                return refused(row, fault)
            if changes := self._narrowed(write, row, who):
                apply_changes(
                    write, self.caller, who, EmployeeChanges(**changes), None, "employee_changed"
                )
            if suspends := row.is_inactive and not who.suspended:
                suspend(write, self.caller, who, self.id)
            if self._is_dry:
                write.db.rollback()
        notes = [f"Changed all the same: {', '.join(sorted(changes))}."] if changes else []
        if suspends:
            rest = f"The rest of the row was refused: {explained(fault)}"
            return verdict(row, "suspended", "They are not active.", rest, *notes, code=fault.code)
        return verdict(row, "refused", explained(fault), *notes, code=fault.code)

    def _narrowed(self, write: Write, row: Row, who: Employee) -> dict[str, Any]:
        """An earlier last day, and fewer groups. An unknown group may be theirs, misspelt."""
        changes: dict[str, Any] = {}
        if row.last_day and row.last_day >= "1970":
            end = end_of(row.last_day, UTC)
            if not who.valid_until or end < end_of(who.valid_until, UTC):
                changes["valid_until"] = row.last_day
                if who.valid_from and start_of(who.valid_from, UTC) >= end:
                    # It ends before it begins, so it must be over already.
                    changes = {"valid_from": None, **changes} if self._is_over(row.last_day) else {}
        with suppress(Invalid):
            if row.groups is not None and self.plan.groups.are_known(
                named := self.plan.groups.read(row.groups)
            ):
                held = {one.group_id for one in who.memberships}
                if (kept := held & {*named, *owned_groups(write.db)}) != held:
                    changes["groups"] = sorted(kept)
        return changes

    def _enrol(self, entry: Entry) -> RowVerdict:
        row, person, plan = entry.row, entry.person, self.plan
        if row.is_inactive:
            return verdict(row, "skipped", "They are not active.", code="inactive")
        with self.store.database.reading() as db:
            if were_erased(db, self.store.secret, [person.id]) and not plan.options.enrol_erased:
                return verdict(row, "skipped", ERASED, code="erased")
        names = plan.photos(row) if person.consent else []
        if not names and not (person.badge and person.pin and not person.consent):
            if self._is_over(person.valid_until):
                return verdict(row, "skipped", "Their last day has passed.", code="inactive")
            if person.consent:
                raise Invalid("missing_photo", "No folder or photo is named after them.")
            if plan.album and plan.photos(row):
                detail = (
                    "They have photos but no consent. Leave those out, or give a badge and a PIN."
                )
                raise Invalid("consent_required", detail)
        if person.badge in self._dry_run.freed_badges:
            person = person.model_copy(update={"badge": new_uid()})  # its holder still has it
        photos = [plan.album.upload(name) for name in names[:MAX_PHOTOS]]
        dry_run = partial(self._dry_run.enrol, person.id) if self._is_dry else None
        try:
            done = enrol(self._engine, self.caller, person, photos, dry_run)
        except Invalid as fault:
            if fault.code != "several_faces":
                raise
            # Nothing says which face is theirs, but with a record they can be invited.
            enrol(
                self._engine, self.caller, person.model_copy(update={"consent": False}), [], dry_run
            )
            advice = "They were added without a face, ready to be invited."
            return verdict(row, "enrolled", f"{explained(fault)}.", advice, code=fault.code)
        notes = [f"Skipped {v.filename}: {v.detail}." for v in done.verdicts if not v.accepted]
        notes += ["They have no way in yet."] * (not names and not (person.badge and person.pin))
        notes += [f"Only the first {MAX_PHOTOS} photos were read."] * (len(names) > MAX_PHOTOS)
        notes += ["Their last day has passed."] * self._is_over(person.valid_until)
        return verdict(row, "enrolled", *notes)

    def _update(self, step: list[Entry]) -> list[RowVerdict]:
        left_out = [withheld(self._engine, self.plan, entry) for entry in step]
        with self.store.writing() as write:
            people = [find_employee(write.db, entry.person.id) for entry in step]
            badges = [who.badge for who in people]
            if len(step) > 1:  # a swap
                for who in people:
                    who.badge = None
                write.db.flush()
            verdicts = []
            for entry, who, notes in zip(step, people, left_out, strict=True):
                try:
                    verdicts.append(self._change(write, entry, who, notes))
                except Refusal as refusal:
                    refusal.extra["entry"] = entry
                    raise
            if self._is_dry:
                for entry, badge in zip(step, badges, strict=True):
                    if badge and entry.person.badge not in (None, badge):
                        self._dry_run.freed_badges.add(badge)
                write.db.rollback()
        return verdicts

    def _change(
        self, write: Write, entry: Entry, who: Employee, left_out: dict[str, str]
    ) -> RowVerdict:
        """Update a record, but lift no suspension: the roster may be out of date."""
        row, person = entry.row, entry.person
        columns = _UPDATED if self.plan.has_roster else ()
        wanted = person.model_dump(include=person.model_fields_set.intersection(columns))
        if "groups" in wanted:
            wanted["groups"] = sorted(set(person.groups) - {EVERYONE})
        held = {"groups": sorted(one.group_id for one in who.memberships), **vars(who)}
        changes = {name: value for name, value in wanted.items() if value != held[name]}
        notes = [f"Changed: {', '.join(sorted(changes))}."] if changes else []
        if self._is_over(changes.get("valid_until")):
            notes.append("Their last day has passed, so retention will erase their face.")
        notes += ["They stay suspended."] * who.suspended + [*left_out.values()]
        if who.consented_at and row.fields.get("consent") is False:
            notes.append("Their face stays enrolled until their consent is withdrawn.")
        if who.withdrawn_at and person.consent and self.plan.album:
            notes.append("They withdrew their consent, so no photo was read.")
        result: Result = "updated" if changes else "skipped" if left_out else "unchanged"
        if changes:
            if changes.get("badge") in self._dry_run.freed_badges:
                del changes["badge"]  # its holder still has it
            new = EmployeeChanges(**changes)
            apply_changes(write, self.caller, who, new, None, "employee_changed")
        if row.is_inactive and not who.suspended:
            self._require_within_limit()
            suspend(write, self.caller, who, self.id)
            result, notes = "suspended", ["They are not active.", *notes]
        return verdict(row, result, *notes, code=next(iter(left_out), None))

    def _suspend_missing(self, row: Row) -> RowVerdict:
        try:
            if not self.plan.is_whole:
                detail = "Missing, but not suspended while some rows cannot be read."
                raise Invalid("roster_incomplete", detail)
            self._require_within_limit()
        except Invalid as refusal:
            return refused(row, refusal)
        if not self._is_dry:
            with self.store.writing() as write:
                if who := write.db.scalar(select(Employee).filter_by(id=row.id, suspended=False)):
                    suspend(write, self.caller, who, self.id)
        return verdict(row, "suspended", "Not in the import.")

    def _require_within_limit(self) -> None:
        if (count := self.plan.suspensions) > self.plan.limit:
            detail = f"Not suspended: {count:,} people would be, and the limit is"
            advice = f"If that is meant, set the suspend limit to {count}."
            raise Invalid("too_many_suspensions", f"{detail} {self.plan.limit:,}. {advice}")

    def _is_over(self, last_day: str | None) -> bool:
        return last_day is not None and end_of(last_day, self.plan.zone) < self.store.now()

"""Bringing a backup's rights up to the present.

A row that has changed since takes its present values, and one that was deleted is deleted. One
that was added is lost, unless it restricts someone or a door's rules may name it. Whoever cannot
be accounted for is suspended.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import Table, delete, insert, select, tuple_, update

from app.db.tables.auth import Account, Key
from app.db.tables.base import Base
from app.db.tables.invitations import Invitation
from app.db.tables.people import Employee
from app.policy.roles import HOST
from app.services.audit.chain import record_change
from app.services.operations.restoring.present import Present, Rows, rows_of
from app.services.people.erased_ids import id_digest, retire_badge
from app.services.people.erasure import remove_face, remove_person
from app.services.people.suspensions import BY_RESTORE, suspend
from app.services.recognition.stored_templates import template_changed
from app.services.storage.journal.tables import Values, as_stored, journalled_tables, read_all
from app.services.storage.store import Write

_CARRIED = {"buildings", "schedules", "groups", "directory_groups", "directory_users"}
_CARRIED |= {"lost_badges", "erased_ids", "lookalikes"}
_AS_IN_THE_BACKUP = {"name", "model_checksum"}  # they grant nothing
_LISTED_IF_LOST = {"employees": "Person", "doors": "Door", "keys": "Key", "accounts": "Account"}
_CLOCK_SKEW = timedelta(minutes=5)  # between replicas


@dataclass
class Reconciled:
    known_until: datetime | None
    has_gap: bool
    kept: Counter[str] = field(default_factory=Counter)  # later changes that still hold, by table
    suspended: list[str] = field(default_factory=list)  # people, by name
    lost: list[str] = field(default_factory=list)


def reconcile(write: Write, present: Present) -> Reconciled:
    db, done = write.db, Reconciled(present.known_until, present.has_gap)
    old, new = rows_of(read_all(db.connection())), present.rows
    _account_for_people(write, present, old, done)
    for table in reversed(journalled_tables()):
        for key in old[table.name].keys() - new[table.name].keys():
            db.execute(delete(table).where(tuple_(*table.primary_key).in_([key])))
            done.kept[table.name] += 1
    _remove_emptied_faces(write, old, new, done)
    old = rows_of(read_all(db.connection()))
    for table in journalled_tables():
        _update(write, table, old, new, done)
        _add(write, table, old, new, done)
    if new["site"][1,]["model_checksum"] != write.state.model_checksum:
        done.lost.append("The switch to another model. Run `postern model use` again.")
    db.expire_all()
    _shut_out_the_doubtful(write, present, done)
    write.mark_for_scrub()
    return done


def _account_for_people(write: Write, present: Present, old: Rows, done: Reconciled) -> None:
    new, photos = present.rows, _photos_by_person(old)
    for (uid,), person in old["employees"].items():
        was_erased = (id_digest(write.secret, person["id"]),) in new["erased_ids"]
        if uid in present.erased or ((uid,) not in new["employees"] and was_erased):
            remove_person(write, HOST, write.db.get_one(Employee, uid))
            new["employees"].pop((uid,), None)
            continue
        # They may be absent only because an older backup was restored before this one.
        expiry = new["employees"].get((uid,), {}).get("face_expired_at")
        is_early = expiry and datetime.fromisoformat(expiry) > write.now + _CLOCK_SKEW
        if (uid,) not in new["employees"] or (is_early and photos[uid]):  # the clock was ahead
            new["employees"].setdefault((uid,), person)
            new["photos"] |= {key: old["photos"][key] for key in photos[uid]}
            present.in_doubt.add(uid)
    write.db.flush()


def _photos_by_person(rows: Rows) -> defaultdict[str, set[tuple[str]]]:
    found = defaultdict(set)
    for key, photo in rows["photos"].items():
        found[photo["employee_uid"]].add(key)
    return found


def _remove_emptied_faces(write: Write, old: Rows, new: Rows, done: Reconciled) -> None:
    before, after = _photos_by_person(old), _photos_by_person(new)
    for uid in (uid for uid in {*before, *after} if before[uid] != after[uid]):
        if not (who := write.db.get(Employee, uid)):
            continue
        write.db.expire(who, ["photos"])
        template_changed(write, who)
        if all(photo.is_learned for photo in who.photos):
            remove_face(write, who)
            done.lost += [f"The face of {_name(who)}. Enrol it again."] * bool(after[uid])
    write.db.flush()


def _update(write: Write, table: Table, old: Rows, new: Rows, done: Reconciled) -> None:
    changed = {}
    for key in old[table.name].keys() & new[table.name].keys():
        was, values = old[table.name][key], new[table.name][key]
        differing = {name: one for name, one in values.items() if was.get(name, ...) != one}
        if stored := as_stored(
            table, {k: differing[k] for k in differing.keys() - _AS_IN_THE_BACKUP}
        ):
            changed[key] = stored
    done.kept += Counter({table.name: len(changed)})
    for key in changed:
        its_own = tuple_(*table.primary_key).in_([key])
        if table.name == "directory_users":  # two may have swapped names, so each is added afresh
            write.db.execute(delete(table).where(its_own))
            del old[table.name][key]
        elif "badge" in changed[key]:  # or badges
            write.db.execute(update(table).where(its_own).values(badge=None))
    write.db.expire_all()
    model = next(one.class_ for one in Base.registry.mappers if one.local_table is table)
    for key in changed.keys() & old[table.name].keys():
        row = write.db.get_one(model, key)
        for name, value in changed[key].items():
            setattr(row, name, value)
        if isinstance(row, Employee):
            record_change(
                write, HOST, "kept_after_restore", employee=row, fields=sorted(changed[key])
            )
    write.db.flush()


def _add(write: Write, table: Table, old: Rows, new: Rows, done: Reconciled) -> None:
    directory_groups = {one["group_id"] for one in new["directory_groups"].values()}
    for key in sorted(new[table.name].keys() - old[table.name].keys()):
        values = new[table.name][key]
        # The directory would never send its members again.
        is_carried = table.name in _CARRIED or values.get("group_id") in directory_groups
        parents = (
            (link.column.table.name, values.get(link.parent.name)) for link in table.foreign_keys
        )
        has_parents = all(id is None or (id,) in old[parent] for parent, id in parents)
        if is_carried and has_parents:
            write.db.execute(insert(table).values(as_stored(table, values)))
            old[table.name][key] = values
        elif table.name == "lost_badges":
            retire_badge(write, values["badge"])
        elif table.name == "memberships" and has_parents:
            who = _name(write.db.get_one(Employee, values["employee_uid"]))
            done.lost.append(f"The place of {who} in the group {values['group_id']}.")
        elif table.name in _LISTED_IF_LOST and has_parents and not values.get("revoked_at"):
            done.lost.append(f"{_LISTED_IF_LOST[table.name]} {_label(values)}, added since.")


def _shut_out_the_doubtful(write: Write, present: Present, done: Reconciled) -> None:
    db = write.db
    for who in db.scalars(select(Employee).filter_by(suspended=False).order_by(Employee.id)).all():
        if present.has_gap or who.uid in present.in_doubt:
            suspend(write, HOST, who, BY_RESTORE)
            done.suspended.append(_name(who))
    if present.has_gap or not present.known_until:
        db.execute(update(Invitation).filter_by(closed_as=None).values(closed_as="revoked"))
    if present.has_gap:
        db.execute(update(Key).filter_by(revoked_at=None).values(revoked_at=write.now))
        db.execute(update(Account).values(password_hash=None))


def _name(who: Employee) -> str:
    return f"{who.name} ({who.id})"


def _label(values: Values) -> str:
    name = values.get("name") or values["username"]
    return f"{name} ({values['id']})" if "id" in values else name

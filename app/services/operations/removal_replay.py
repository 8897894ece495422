"""After a restore, replay the erasures and revocations made since the backup."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain, dropwhile

from sqlalchemy import delete, select, update

from app.db.tables.audit import Event
from app.db.tables.auth import Account, Key
from app.db.tables.doors import Door
from app.db.tables.invitations import Invitation, Submission
from app.db.tables.people import Employee, LostBadge, Photo
from app.db.tables.subjects import Subject, SubjectFace
from app.policy.roles import HOST
from app.services.audit.chain import record_change
from app.services.auth.accounts import remove_account
from app.services.doors.doors import remove_door
from app.services.people.changes import close_invitations
from app.services.people.erased_ids import forget_id
from app.services.people.erasure import remove_face
from app.services.people.visitors import close_visit
from app.services.storage.removals import BACKUP_MADE, Removal
from app.services.storage.store import Write

_CLOCK_SKEW = timedelta(minutes=5)  # between replicas


@dataclass(frozen=True)
class Replayed:
    is_complete: bool  # whether the removal log reaches back to the backup
    # Counts, by the name of the change.
    done: Counter[str] = field(default_factory=Counter)
    lost: Counter[str] = field(default_factory=Counter)


def replay_removals(write: Write, logs: Sequence[Sequence[Removal]]) -> Replayed:
    db, by_id = write.db, {one.id: one for one in sorted(chain(*logs), key=lambda one: one.time)}
    latest = select(Event).order_by(Event.number.desc()).limit(1)
    newest, mark = db.scalar(latest), db.scalar(latest.filter_by(reason=BACKUP_MADE))
    found = Replayed(is_complete=mark is not None and mark.id in by_id)
    # What a log lists after the backup came after it, whatever the clock said.
    mark_id = mark and mark.id
    later = {one.id for log in logs for one in dropwhile(lambda one: one.id != mark_id, log)}
    for one in (one for one in by_id.values() if one.reason != BACKUP_MADE):
        if one.reason == "face_expired" and one.time > write.now + _CLOCK_SKEW:
            continue  # it expired only by a clock that was ahead
        is_old = one.id not in later and newest and one.time < newest.time - _CLOCK_SKEW
        if is_old or db.scalar(select(Event.number).filter_by(id=one.id)):
            continue
        who = db.get(Employee, one.employee_uid) if one.employee_uid else None
        if one.employee_uid and not who:
            continue
        is_done = _to_person(write, one, who) if who else _to_site(write, one)
        (found.done if is_done else found.lost)[one.reason] += 1
        if is_done:
            record_change(write, HOST, "removal_reapplied", employee=who, change=one.reason)
        db.flush()
    if not found.is_complete:  # any link may have been revoked or used since
        db.execute(update(Invitation).filter_by(closed_as=None).values(closed_as="revoked"))
    return found


def _to_person(write: Write, removal: Removal, who: Employee) -> bool:
    match removal.reason:
        case "employee_erased":
            remove_face(write, who)
            forget_id(write, who.id)
            write.db.delete(who)
        case "consent_withdrawn":
            remove_face(write, who)
            who.withdrawn_at = removal.time
        case "face_expired" | "face_replaced":
            remove_face(write, who)
        case "photo_deleted" | "template_reverted":
            write.db.execute(delete(Photo).where(Photo.uid.in_(removal.details["photos"])))
            write.db.expire(who, ["photos"])
            if all(photo.is_learned for photo in who.photos):
                remove_face(write, who)
        case "badge_reported":
            if who.badge:
                write.db.add(LostBadge(badge=who.badge, employee_uid=who.uid))
            who.badge = None
        case "suspended_by_import":
            who.set_suspended(True, removal.time)
        case "invitation_revoked":
            one = removal.details.get("invitation")
            close_invitations(write, who, "revoked", *([Invitation.uid == one] if one else []))
        case "invitation_used" | "photos_rejected":
            close_invitations(write, who, "used")
            write.db.execute(delete(Submission).filter_by(employee_uid=who.uid))
        case "visitor_left":
            close_visit(write, who, removal.time)
        case _:
            suspends = removal.details["to"].get("suspended", False)
            who.set_suspended(who.suspended or suspends, removal.time)
            return suspends and removal.details["fields"] == ["suspended"]
    return True


def _to_site(write: Write, removal: Removal) -> bool:
    db, details = write.db, removal.details
    match removal.reason:
        case "key_revoked" | "key_rotated":
            if key := db.get(Key, details["key"]):
                key.revoked_at = key.revoked_at or removal.time
        case "account_deleted":
            if account := db.get(Account, details["account"]):
                remove_account(write, HOST, account)
        case "password_reset" | "password_set":
            if account := db.get(Account, details.get("account", removal.actor)):
                account.password_hash = None
        case "door_deleted":
            if door := db.scalar(select(Door).filter_by(id=removal.door_id)):
                remove_door(write, HOST, door)
        case "subject_deleted" | "subject_faces_deleted":
            db.execute(delete(SubjectFace).where(SubjectFace.uid.in_(details["faces"])))
            db.execute(delete(Subject).filter_by(uid=details.get("subject")))
        case "subjects_wiped":
            db.execute(delete(Subject))
        case _:
            return False
    return True

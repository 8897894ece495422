"""Asking before a step that destroys something, or does less than it seems to."""

from datetime import timedelta, tzinfo

from app.policy.rights import end_of, start_of
from app.services.core.edits import digest
from app.services.core.errors import Conflict
from app.services.operations.retention import preview_purge
from app.services.people.enrolment import NewEmployee
from app.services.people.privacy import Privacy, get_privacy
from app.services.storage.store import Store
from app.web.bodies import Fields

_PERIODS = ("event_days", "frame_days", "expired_days", "inactive_days", "suspended_days")


class Question(Conflict):
    """It is shown with a checkbox, whose value is a digest of what it is `about`.

    So an answer does not carry over to other values.
    """

    def __init__(self, text: str, answer: str, about: object) -> None:
        super().__init__("question", text)
        self.answer, self.token = answer, digest(about)


def is_agreed(sent: Fields, about: object) -> bool:
    return digest(about) in sent.get("agreed", [])


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def ask_if_past(
    store: Store,
    sent: Fields,
    last_day: str | None,
    zone: tzinfo,
    *,
    has_face: bool,
    is_visitor: bool = False,
) -> None:
    if not last_day or end_of(last_day, zone) > store.now() or is_agreed(sent, last_day):
        return
    day = start_of(last_day, zone).astimezone(zone)
    written = f"{day.day} {day:%b %Y}" + f" at {day:%H:%M}" * ("T" in last_day)
    text = f"The last day, {written}, has passed. This 1 person will be denied at every door"
    if has_face and is_visitor:
        text += ", and their face will be erased at once"
    elif has_face and (days := get_privacy(store).expired_days):
        due = (end_of(last_day, zone) + timedelta(days)).astimezone(zone)
        when = "within the hour" if due <= store.now() else f"on {due.day} {due:%b %Y}"
        text += f", and their face will be erased {when}"
    raise Question(text, "That date is right", last_day)


def ask_if_no_way_in(sent: Fields, person: NewEmployee, *, has_face: bool) -> None:
    if not (
        has_face
        or person.email
        or person.consent
        or (person.badge and person.pin)
        or is_agreed(sent, person.id)
    ):
        text = "They would have no way in: no photo, no badge with a PIN, and no email to invite"
        raise Question(text, "Add them, and finish this later", person.id)


def ask_if_shorter(store: Store, sent: Fields, wanted: Privacy) -> None:
    before = get_privacy(store)
    periods = [(getattr(before, name), getattr(wanted, name)) for name in _PERIODS]
    is_shorter = any(new is not None and (old is None or new < old) for old, new in periods)
    if is_shorter and not is_agreed(sent, periods):
        due = preview_purge(store, wanted)
        text = (
            f"That is shorter than before. It deletes {counted(due.faces, 'face')}, "
            f"{counted(due.events, 'event')} and {counted(due.frames, 'kept frame')} that are "
            "stored now, and cannot be undone"
        )
        raise Question(text, "Shorten it", periods)

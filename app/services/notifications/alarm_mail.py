"""Telling a mailbox when alarms begin and end."""

from collections.abc import Sequence

from app.notify import mail
from app.notify.messages import Undelivered
from app.policy.alarms import Alarm
from app.settings import Settings

SCHEME = "mailto:"


def mail_changes(
    settings: Settings, url: str, alarms: Sequence[Alarm], told: Sequence[str], *, is_test: bool
) -> list[str]:
    """Send one email, if anything differs from what it was `told`. Returns what it now knows."""
    now = {_key(alarm): alarm for alarm in alarms}
    new = [alarm for key, alarm in now.items() if key not in told]
    ended = [key.partition(" ")[2] for key in told if key not in now]
    if not (new or ended or is_test):
        return list(told)
    lines = ["This is a test."] * is_test
    lines += [f"ALARM {one}\n{(settings.public_url or '').rstrip('/')}{one.link}" for one in new]
    lines += [f"Ended: {text}" for text in ended]
    subject = "Postern: " + ("alarm" if new else "an alarm has ended" if ended else "test")
    try:
        with mail.connected(settings) as server:
            server.send(url.removeprefix(SCHEME), subject, "\n\n".join(lines) + "\n")
    except mail.Bounced as bounce:
        raise Undelivered(str(bounce)) from None
    return list(now)


def _key(alarm: Alarm) -> str:
    """Not its text, which may hold an error message that differs on each attempt."""
    return f"{alarm.link} {alarm.subject or 'Postern'} ({alarm.kind.replace('_', ' ')})"

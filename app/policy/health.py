"""What can be wrong at a door, and the events that say when it begins and ends."""

from datetime import datetime, timedelta

SILENT_AFTER = timedelta(minutes=2)

SILENT, FORCED = "door_silent", "door_forced"
EVACUATION_BEGAN, EVACUATION_ENDED = "evacuation_began", "evacuation_ended"
EVACUATION_IGNORED = "evacuation_contact_ignored"
# By a part and its state. Each fault is also the reason of the event that raises it.
FAULTS = {
    ("camera", "dead"): "camera_dead",
    ("panel", "lost"): "panel_lost",
    ("contact", "forced"): "door_forced",
    ("contact", "held"): "door_held_open",
    ("relay", "missing"): "hold_impossible",
    ("evacuation", "active"): EVACUATION_BEGAN,
}
RECOVERIES = {
    SILENT: "door_back",
    "camera_dead": "camera_back",
    "panel_lost": "panel_back",
    "door_forced": "door_closed",
    "door_held_open": "door_closed",
    "hold_impossible": "hold_settled",
    EVACUATION_BEGAN: EVACUATION_ENDED,
    EVACUATION_IGNORED: "evacuation_contact_settled",
}
BADGE_PASSED, SERVER_UNREACHABLE = "badge_passed", "server_unreachable"


def has_gone_silent(last_heartbeat_at: datetime | None, now: datetime) -> bool:
    """Whether its heartbeats have stopped. Some controllers never send any, which is fine."""
    return last_heartbeat_at is not None and abs(now - last_heartbeat_at) > SILENT_AFTER

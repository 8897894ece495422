"""Fields under the names that people know them by."""

LABELS = {
    "valid_from": "first day",
    "valid_until": "last day",
    "expires_at": "last day",
    "pin": "PIN",
    "url": "address",
    "at": "when",
    "door_id": "door",
    "decision": "result",
    "from_time": "from the hour",
    "to_time": "to the hour",
    "false_accept_rate": "strangers let in",
    "learn_templates": "templates learn here",
    "allow_badge_and_pin": "badge and PIN for a face that fails",
    "mode": "asks for",
    "open_schedule": "stands open",
    "open_after_entry": "waits for the first employee",
    "employee_id": "person",
    "periods": "hours",
    "face_exempt_until": "no face check until",
    "near": "responds from",
    "event_days": "days to keep events",
    "frame_days": "days to keep door frames",
    "expired_days": "days to keep a face after its owner’s last day",
    "inactive_days": "days to keep a face that is not used",
    "suspended_days": "days to keep a suspended person’s face",
    "invitation_days": "days that a link works",
    "consent_notice": "privacy notice",
    "pin_again": "PIN",
    "consent_version": "version of your privacy notice",
    **{day[:3].lower(): day for day in ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")},
    **{"sat": "Saturday", "sun": "Sunday"},
}


def label(field: str) -> str:
    """Also for a place in a list, such as holidays.0."""
    field = field.partition(".")[0]
    return LABELS.get(field, field.replace("_", " "))

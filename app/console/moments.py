"""A person's dates and times in a form, which knows no zones. They are on the site's clock."""

from datetime import tzinfo

from app.policy.rights import start_of


def on_clock(moment: str | None, zone: tzinfo) -> str | None:
    """A stored date or time, as a form's field holds it."""
    if not moment or "T" not in moment:
        return moment
    return f"{start_of(moment, zone).astimezone(zone):%Y-%m-%dT%H:%M}"


def with_zone(moment: str | None, zone: tzinfo) -> str | None:
    """A typed time with its offset, so that it also holds at a door whose zone was never set."""
    if not moment or "T" not in moment:
        return moment
    return start_of(moment, zone).astimezone(zone).isoformat()

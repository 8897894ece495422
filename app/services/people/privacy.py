"""A site's privacy settings: the consent notice, invitations, and retention periods."""

import re
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationError

from app.db.tables.column_types import is_unreadable
from app.db.tables.site import SiteState
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.core.edits import FormDigests, merge
from app.services.core.fields import Id, Input, Text
from app.services.storage.store import Store

_Days = Annotated[int, Field(ge=1, le=36500)]
# Browsers send line breaks as CRLF, which must not count as a change.
_Notice = Annotated[Text, AfterValidator(lambda text: "\n".join(text.strip().splitlines()))]
STOCK_NOTICE = (
    "We would like to use your face to open our doors for you. We store your photos and a "
    "template made from them, both encrypted, and record when you enter. Photos taken at our "
    "doors may be added to your template.\n\n"
    "You are free to decline, and to use a badge and a PIN instead. You can withdraw your consent "
    "at any time by telling us, and your photos and template are then erased."
)


class Privacy(Input):
    consent_version: Id = Field("1", description="Of the notice. A new text changes it.")
    consent_notice: _Notice = Field(STOCK_NOTICE, max_length=10_000, description="Its text.")
    invitation_days: int = Field(14, ge=1, le=90, description="How long a link works.")
    approve_photos: bool = Field(True, description="A first face from a link waits for approval.")
    event_days: _Days | None = Field(365, description="Keep events this long; null for ever.")
    frame_days: int = Field(0, ge=0, le=365, description="Keep door frames this long.")
    expired_days: _Days | None = Field(30, description="Keep a face after `valid_until`.")
    inactive_days: _Days | None = Field(1095, description="Keep a face after its last grant.")
    suspended_days: _Days | None = Field(None, description="Keep a face after a suspension.")


def privacy_of(state: SiteState) -> Privacy:
    """Damaged settings delete nothing that has a period, and keep no frames."""
    with suppress(ValidationError):
        if not is_unreadable(state.privacy):
            return Privacy.model_validate(state.privacy)
    return Privacy(event_days=None, expired_days=None, inactive_days=None)


def get_privacy(store: Store) -> Privacy:
    with store.database.reading() as db:
        return privacy_of(db.get_one(SiteState, 1))


def update_privacy(
    store: Store, caller: Caller, changes: Privacy, seen: FormDigests | None = None
) -> Privacy:
    with store.writing() as write:
        changes = merge(changes, seen, privacy_of(write.state).model_dump())
        given = changes.model_dump(exclude_unset=True)
        before = privacy_of(write.state)
        is_new_text = given.get("consent_notice", before.consent_notice) != before.consent_notice
        if is_new_text and given.get("consent_version") in (None, before.consent_version):
            given["consent_version"] = _next_version(before.consent_version)
        was = before.model_dump(include=set(given))
        write.state.privacy = before.model_dump(exclude_unset=True) | given
        record_change(write, caller, "settings_changed", to=given, was=was)
        return privacy_of(write.state)


def _next_version(version: str) -> str:
    """7 becomes 8, and v2.9 becomes v2.10. A name or a date gets a number after it."""
    if numbered := re.fullmatch(r"([vV]?(?:\d+\.)*|.* r)(\d{1,3})", version):
        return f"{numbered[1]}{int(numbered[2]) + 1}"
    return f"{version[:120]} r2"

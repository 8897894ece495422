"""A site's privacy settings: the consent notice, invitations, and retention periods."""

from typing import Annotated

from pydantic import AfterValidator, Field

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
    consent_version: Id = Field("1", description="Of the notice that people now agree to.")
    consent_notice: _Notice = Field(STOCK_NOTICE, max_length=10_000, description="Its text.")
    invitation_days: int = Field(14, ge=1, le=90, description="How long a link works.")
    approve_photos: bool = Field(True, description="A first face from a link waits for approval.")
    event_days: _Days | None = Field(365, description="Keep events this long; null for ever.")
    frame_days: int = Field(0, ge=0, le=365, description="Keep door frames this long.")
    expired_days: _Days | None = Field(30, description="Keep a face after `valid_until`.")
    inactive_days: _Days | None = Field(1095, description="Keep a face after its last grant.")
    suspended_days: _Days | None = Field(None, description="Keep a face after a suspension.")


def privacy_of(state: SiteState) -> Privacy:
    return Privacy.model_validate(state.privacy)


def get_privacy(store: Store) -> Privacy:
    with store.database.reading() as db:
        return privacy_of(db.get_one(SiteState, 1))


def update_privacy(
    store: Store, caller: Caller, changes: Privacy, seen: FormDigests | None = None
) -> Privacy:
    with store.writing() as write:
        changes = merge(changes, seen, privacy_of(write.state).model_dump())
        given = changes.model_dump(exclude_unset=True)
        was = privacy_of(write.state).model_dump(include=set(given))
        write.state.privacy = write.state.privacy | given
        record_change(write, caller, "settings_changed", to=given, was=was)
        return privacy_of(write.state)

"""Managing the webhooks and MQTT brokers that receive events, and the mailboxes for alarms."""

import base64
import os
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AnyUrl, BaseModel, Field, UrlConstraints, ValidationError
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED
from app.db.tables.base import new_uid
from app.db.tables.doors import Door
from app.db.tables.notifications import Receiver
from app.db.tables.site import SiteState
from app.policy.alarms import Alarm
from app.policy.outcomes import Decision
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.core.errors import Conflict, Invalid, NotFound
from app.services.core.fields import Id, Input, email_address
from app.services.storage.store import Store

MAX_RECEIVERS = 20
TESTED = "receiver_tested"
_TEST_PATIENCE = 25  # seconds; it outlasts one delivery
_SCHEMES = ["http", "https", "mqtt", "mqtts", "mailto"]


class Wants(Input):
    kind: Literal["decision", "change", "all"] = "decision"
    door_id: Id | None = Field(None, examples=[None])
    decision: Decision | None = Field(None, examples=[None])


def _has_destination(url: AnyUrl) -> AnyUrl:
    if url.scheme == "mailto":
        return AnyUrl(f"mailto:{email_address(str(url))}")
    if not url.host:
        raise ValueError("it needs a host, as in https://example.com/postern")
    return url


class NewReceiver(Wants):
    url: Annotated[
        AnyUrl,
        UrlConstraints(max_length=2000, allowed_schemes=_SCHEMES),
        AfterValidator(_has_destination),
    ] = Field(examples=["https://example.com/postern"])


class ReceiverInfo(BaseModel):
    id: str
    address: str = Field(description="Without its password or path, which may be secret.")
    wants: Wants
    behind: int = Field(description="Events that it has yet to be offered.")
    last_error: str | None
    next_attempt_at: datetime | None
    disabled: bool = Field(description="It answered 410 Gone, and is sent nothing more.")
    warning: str | None = Field(description="Why no event can match its filter, if none can.")

    @property
    def label(self) -> str:
        """Two webhooks may differ only in their secret paths."""
        return f"{self.address} #{self.id[:4]}"


class Delivery(BaseModel):
    delivered: bool
    error: str | None


class CreatedReceiver(ReceiverInfo):
    secret: str | None = Field(description="A webhook's signing secret. Shown only here.")


def url_of(store: Store, receiver: Receiver) -> str:
    return store.secret.open(receiver.sealed_url, "url", receiver.uid).decode()


def list_receivers(store: Store) -> list[ReceiverInfo]:
    with store.database.reading() as db:
        receivers = db.scalars(select(Receiver).order_by(Receiver.uid)).all()
        return [_info(store, db, receiver) for receiver in receivers]


def receiver_alarms(store: Store) -> Iterator[Alarm]:
    for one in list_receivers(store):
        if one.last_error:
            text, link = f"It gets no messages. {one.last_error}", "/console/settings/receivers"
            yield Alarm(kind="receiver_failing", text=text, link=link, subject=one.label)


def create_receiver(store: Store, caller: Caller, wanted: NewReceiver) -> CreatedReceiver:
    if wanted.url.scheme == "mailto" and not store.settings.smtp_host:
        raise Invalid("mail_not_set_up", "email needs POSTERN_SMTP_HOST.", field="url")
    secret, receiver = os.urandom(32), Receiver(uid=new_uid(), failures=0, disabled=False)
    receiver.wants = wanted.model_dump(mode="json", exclude={"url"})
    receiver.sealed_url = store.secret.seal(str(wanted.url).encode(), "url", receiver.uid)
    receiver.sealed_secret = store.secret.seal(secret, "secret", receiver.uid)
    with store.writing() as write:
        if write.db.scalars(select(func.count(Receiver.uid))).one() >= MAX_RECEIVERS:
            raise Conflict("too_many_receivers", f"A site has at most {MAX_RECEIVERS} receivers.")
        if fault := _why_unmatched(write.db, wanted):
            raise fault
        receiver.delivered_through, receiver.next_attempt_at = write.state.head_number, write.now
        receiver.scheduled_at = write.now
        write.db.add(receiver)
        info = _info(store, write.db, receiver)
        record_change(write, caller, "receiver_created", receiver=info.id, address=info.address)
    shown = f"whsec_{base64.b64encode(secret).decode()}" if "http" in wanted.url.scheme else None
    return CreatedReceiver(**dict(info), secret=shown)


def delete_receiver(store: Store, caller: Caller, receiver_id: str) -> None:
    with store.writing() as write:
        write.db.delete(_find(write.db, receiver_id))
        record_change(write, caller, "receiver_deleted", receiver=receiver_id)


def send_test(store: Store, caller: Caller, receiver_id: str) -> Delivery:
    """Record an event that this receiver gets whatever its filter, and wait for the outbox."""
    with store.writing() as write:
        if (receiver := _find(write.db, receiver_id)).disabled:
            return Delivery(delivered=False, error=receiver.last_error)
        number = record_change(write, caller, TESTED, receiver=receiver_id).number
        # Do not wait for a retry, or for a mailbox's next turn.
        if (failures := receiver.failures) or _info(store, write.db, receiver).address.startswith(
            "mailto:"
        ):
            receiver.scheduled_at = receiver.next_attempt_at = write.now
    deadline = time.monotonic() + _TEST_PATIENCE
    while time.monotonic() < deadline:
        time.sleep(0.1)
        with store.database.reading() as db:
            receiver = _find(db, receiver_id)
        if receiver.delivered_through >= number:
            return Delivery(delivered=True, error=None)
        if receiver.failures > failures:
            return Delivery(delivered=False, error=receiver.last_error)
    return Delivery(delivered=False, error="It is waiting behind earlier messages.")


def _find(db: Session, receiver_id: str) -> Receiver:
    if receiver := db.get(Receiver, receiver_id):
        return receiver
    raise NotFound("receiver_not_found", "No receiver has this id.")


def _why_unmatched(db: Session, wants: Wants) -> Invalid | None:
    if wants.kind == "change" and wants.decision:
        detail = "a change has no result. Leave this open, or send decisions."
        return Invalid("never_matches", detail, field="decision")
    if wants.door_id and not db.scalar(select(Door.uid).filter_by(id=wants.door_id)):
        return Invalid("never_matches", f"no door is '{wants.door_id}'.", field="door_id")
    return None


def _address(secret_url: str) -> str:
    if not (url := AnyUrl(secret_url)).host:
        return secret_url  # a mailbox
    return f"{url.scheme}://{url.host}" + (f":{url.port}" if url.port else "")


def _info(store: Store, db: Session, receiver: Receiver) -> ReceiverInfo:
    state, error = db.get_one(SiteState, 1), receiver.last_error
    try:
        wants, address = Wants.model_validate(receiver.wants), _address(url_of(store, receiver))
        store.secret.open(receiver.sealed_secret, "secret", receiver.uid)
    except (*DAMAGED, ValidationError):
        wants, address, error = Wants(), "(damaged)", "It is damaged. Delete it, and add it again."
    fault = _why_unmatched(db, wants)
    is_retrying = receiver.failures and not receiver.disabled
    return ReceiverInfo(
        id=receiver.uid,
        address=address,
        wants=wants,
        behind=state.head_number - receiver.delivered_through,
        last_error=error,
        next_attempt_at=receiver.next_attempt_at if is_retrying else None,
        disabled=receiver.disabled,
        warning=f"No event can match: {fault.problem}" if fault else None,
    )

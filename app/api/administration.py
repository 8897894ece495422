"""/v1/keys, /v1/receivers and /v1/settings"""

from typing import Annotated

from fastapi import APIRouter

from app.api.bodies import Route, json_of
from app.api.callers import Admin, Auditor, Staff, TheSite
from app.api.lists import Listing
from app.services import keys, privacy, receivers
from app.services.keys import IssuedKey, KeyInfo, NewKey
from app.services.privacy import Privacy
from app.services.receivers import CreatedReceiver, NewReceiver, ReceiverInfo

router = APIRouter(prefix="/v1", tags=["Administration"], route_class=Route)


@router.get("/keys")
def list_keys(site: TheSite, _: Auditor) -> Listing[KeyInfo]:
    return Listing(items=keys.list_keys(site))


@router.post("/keys", status_code=201)
def create_key(site: TheSite, caller: Admin, key: Annotated[NewKey, json_of(NewKey)]) -> IssuedKey:
    return keys.create_key(site, caller, key)


@router.post("/keys/{key_id}/rotate")
def rotate_key(site: TheSite, caller: Admin, key_id: str) -> IssuedKey:
    """The old secret stops working at once."""
    return keys.rotate_key(site, caller, key_id)


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(site: TheSite, caller: Admin, key_id: str) -> None:
    keys.revoke_key(site, caller, key_id)


@router.get("/receivers")
def list_receivers(site: TheSite, _: Auditor) -> Listing[ReceiverInfo]:
    return Listing(items=receivers.list_receivers(site))


@router.post("/receivers", status_code=201)
def create_receiver(
    site: TheSite, caller: Admin, receiver: Annotated[NewReceiver, json_of(NewReceiver)]
) -> CreatedReceiver:
    """A webhook (http, https) or an MQTT broker (mqtt, mqtts)."""
    return receivers.create_receiver(site, caller, receiver)


@router.delete("/receivers/{receiver_id}", status_code=204)
def delete_receiver(site: TheSite, caller: Admin, receiver_id: str) -> None:
    receivers.delete_receiver(site, caller, receiver_id)


@router.get("/settings")
def get_settings(site: TheSite, _: Staff) -> Privacy:
    return privacy.get_privacy(site)


@router.patch("/settings")
def change_settings(
    site: TheSite, caller: Admin, changes: Annotated[Privacy, json_of(Privacy)]
) -> Privacy:
    """A field that is left out stays as it is."""
    return privacy.update_privacy(site, caller, changes)

"""/v1/keys, /v1/receivers, /v1/settings and /v1/retention"""

from fastapi import APIRouter

from app.api.callers import Admin, Auditor, Staff
from app.api.lists import Listing
from app.services.auth import keys
from app.services.notifications import receivers
from app.services.notifications.receivers import CreatedReceiver, NewReceiver, ReceiverInfo
from app.services.operations import retention
from app.services.people import privacy
from app.services.people.privacy import Privacy
from app.web.bodies import Json, Route
from app.web.dependencies import TheEngine, TheStore

router = APIRouter(prefix="/v1", tags=["Administration"], route_class=Route)


@router.get("/keys")
def list_keys(store: TheStore, _: Auditor) -> Listing[keys.KeyInfo]:
    return Listing(items=keys.list_keys(store))


@router.post("/keys", status_code=201)
def create_key(store: TheStore, caller: Admin, key: Json[keys.NewKey]) -> keys.IssuedKey:
    return keys.create_key(store, caller, key)


@router.post("/keys/{key_id}/rotate")
def rotate_key(store: TheStore, caller: Admin, key_id: str) -> keys.IssuedKey:
    """The old secret stops working at once."""
    return keys.rotate_key(store, caller, key_id)


@router.post("/keys/{key_id}/keep", status_code=204)
def keep_kiosk(store: TheStore, caller: Admin, key_id: str) -> None:
    """Vouch for a kiosk that a former admin paired, so that it does not stop."""
    keys.keep_kiosk(store, caller, key_id)


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(store: TheStore, caller: Admin, key_id: str) -> None:
    keys.revoke_key(store, caller, key_id)


@router.get("/receivers")
def list_receivers(store: TheStore, _: Auditor) -> Listing[ReceiverInfo]:
    return Listing(items=receivers.list_receivers(store))


@router.post("/receivers", status_code=201)
def create_receiver(store: TheStore, caller: Admin, receiver: Json[NewReceiver]) -> CreatedReceiver:
    """A webhook (http, https) or an MQTT broker (mqtt, mqtts)."""
    return receivers.create_receiver(store, caller, receiver)


@router.post("/receivers/{receiver_id}/test")
def test_receiver(store: TheStore, caller: Admin, receiver_id: str) -> receivers.Delivery:
    """Send it a `receiver_tested` event, whatever its filter, and wait up to 25 seconds."""
    return receivers.send_test(store, caller, receiver_id)


@router.delete("/receivers/{receiver_id}", status_code=204)
def delete_receiver(store: TheStore, caller: Admin, receiver_id: str) -> None:
    receivers.delete_receiver(store, caller, receiver_id)


@router.get("/settings")
def get_settings(store: TheStore, _: Staff) -> Privacy:
    return privacy.get_privacy(store)


@router.patch("/settings")
def change_settings(store: TheStore, caller: Admin, changes: Json[Privacy]) -> Privacy:
    """A field that is left out stays as it is."""
    return privacy.update_privacy(store, caller, changes)


@router.get("/retention")
def get_retention(store: TheStore, _: Auditor) -> retention.Retention:
    return retention.get_retention(store)


@router.post("/retention/confirm", status_code=204)
def confirm_purge(engine: TheEngine, caller: Admin) -> None:
    """Let a held purge go ahead. Check the server's clock first: this cannot be undone."""
    retention.confirm_purge(engine, caller)

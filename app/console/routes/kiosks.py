"""Pairing kiosks, and their settings. app.console.kiosk is the tablet's own side."""

from fastapi import APIRouter, Request, Response

from app.console.forms import Form, SentDigests
from app.console.guards import Admin
from app.console.rendering import PageRoute, render
from app.services.doors import kiosks
from app.services.doors.kiosks import KioskSettings, NewKiosk
from app.web.dependencies import TheStore

router = APIRouter(route_class=PageRoute)


@router.post("/doors/{door_id}/kiosk")
def pairing_code(
    request: Request, store: TheStore, user: Admin, door_id: str, kiosk: Form[NewKiosk]
) -> Response:
    code = kiosks.pairing_code(store, user, door_id, kiosk)
    return render(request, "parts/kiosk_code.html", code=code)


@router.post("/kiosks/{kiosk_id}")
def change_kiosk(
    store: TheStore, user: Admin, kiosk_id: str, wanted: Form[KioskSettings], seen: SentDigests
) -> None:
    kiosks.update_kiosk(store, user, kiosk_id, wanted, seen)

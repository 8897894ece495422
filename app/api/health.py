"""Metrics and alarms."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from app.api.callers import Auditor
from app.api.lists import Listing
from app.policy.alarms import Alarm
from app.services.doors.building_limits import is_limited
from app.services.operations.alarms import current_alarms
from app.services.operations.site_metrics import SiteMetrics
from app.web.dependencies import TheEngine, TheStore

router = APIRouter(tags=["Health"])


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(engine: TheEngine, caller: Auditor) -> bytes:
    """In Prometheus's format. A caller who is limited to some buildings gets only their doors'."""
    own = b"" if is_limited(caller) else generate_latest(engine.metrics.registry)
    return own + generate_latest(SiteMetrics(engine.store, doors_only=is_limited(caller)))


@router.get("/v1/alarms")
def alarms(store: TheStore, caller: Auditor) -> Listing[Alarm]:
    """Everything that is wrong now."""
    return Listing(items=current_alarms(store, doors_only=is_limited(caller)))

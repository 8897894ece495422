"""Probes for a proxy or an orchestrator, and metrics."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from pydantic import BaseModel

from app.api.callers import Auditor, TheSite

router = APIRouter(tags=["Health"])


class Readiness(BaseModel):
    model: str
    device: str
    liveness: bool


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
def ready(site: TheSite) -> Readiness:
    """200 once the model is warm, and while the database takes writes."""
    recogniser = site.in_transaction(lambda tx: tx.memory.recogniser)
    return Readiness(
        model=recogniser.model.id, device=recogniser.device, liveness=bool(site.liveness)
    )


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(site: TheSite, _: Auditor) -> bytes:
    """This process's, for Prometheus."""
    return generate_latest(site.metrics.registry)

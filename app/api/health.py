"""Probes for a proxy or an orchestrator. They need no key."""

from fastapi import APIRouter
from pydantic import BaseModel

from app.api.callers import TheSite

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

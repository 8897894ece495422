"""Probes for a proxy or an orchestrator."""

from fastapi import APIRouter
from pydantic import BaseModel

from app.services.operations.readiness import require_ready
from app.web.dependencies import TheEngine

router = APIRouter(tags=["Health"])


class Readiness(BaseModel):
    model: str
    device: str
    liveness: bool


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
def ready(engine: TheEngine) -> Readiness:
    """200 once the model is warm, and while the database takes writes and is not damaged."""
    require_ready(engine.store)
    recogniser, liveness = engine.refresh().recogniser, bool(engine.face_mesh)
    return Readiness(model=recogniser.model.id, device=recogniser.device, liveness=liveness)

"""The weights that a door's liveness check needs, and what to say when they are missing."""

from app.db.tables.doors import Door
from app.policy.doors import LivenessMode
from app.services.core.errors import Invalid
from app.services.storage.store import Store
from ml.runtime.downloads import FACE_MESH, MINIFASNETS, Download, find_weights

_RISKS = {
    LivenessMode.OFF: "Liveness is not checked, so a photo can open this door.",
    LivenessMode.LOG: "Liveness is only logged, so a photo can open this door.",
    LivenessMode.TEXTURE_ONLY: "It does not wait for a blink, so a photo on a screen can open it.",
}


def missing_weights(store: Store) -> list[str]:
    """What each missing file costs, and how to install it."""
    costs = {
        (FACE_MESH,): "No blink can be seen, so a face alone opens no door that enforces liveness.",
        MINIFASNETS: "Texture is not checked, so a print with holes for the eyes can pass.",
    }
    return [f"{cost} {how}" for files, cost in costs.items() if (how := _to_install(store, files))]


def warnings_for(store: Store, door: Door) -> list[str]:
    if door.liveness == LivenessMode.ENFORCE:
        return (
            [f"A face alone cannot open it. {how}"]
            if (how := _to_install(store, (FACE_MESH,)))
            else []
        )
    if door.liveness == LivenessMode.TEXTURE_ONLY and (how := _to_install(store, MINIFASNETS)):
        return [f"A face alone cannot open it. {how}"]
    return [_RISKS[LivenessMode(door.liveness)]]


def require_weights(store: Store, level: LivenessMode) -> None:
    """`enforce` is never refused: without its weights, it asks everyone for a badge."""
    needs_texture = level in (LivenessMode.LOG, LivenessMode.TEXTURE_ONLY)
    if needs_texture and (how := _to_install(store, MINIFASNETS)):
        detail = f"its weights are not installed. {how}"
        raise Invalid("liveness_unavailable", detail, field="liveness")


def _to_install(store: Store, files: tuple[Download, ...]) -> str | None:
    names = [file.name for file in files if not find_weights(file, store.settings.model_dir)]
    return f"Put {' and '.join(names)} in POSTERN_MODEL_DIR, and restart." if names else None

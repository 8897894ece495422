"""The models that ship with Postern, by the names that commands and settings accept."""

from pathlib import Path

_HERE = Path(__file__).parent
# A site that stores no model file of its own uses one of these, so none may change or go.
BUILT_IN = {
    "sface2": _HERE / "sface2.safetensors",
    "sface": _HERE / "sface.safetensors",
    "resnet29": _HERE / "postern.safetensors",
}
SHIPPED_MODEL = BUILT_IN["sface2"]  # for new sites


def model_path(name: str | Path | None) -> Path:
    """A built-in model's name, `shipped` or None for the newest of them, or a file."""
    if name is None or str(name) == "shipped":
        return SHIPPED_MODEL
    return BUILT_IN.get(str(name), Path(name))

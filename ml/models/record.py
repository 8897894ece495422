"""What a model file says about itself. A default is what format 1 implied."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from ml.matching.calibration import Calibration
from ml.models.gate import DoubtGate
from ml.vision.align import Points

Architecture = Literal[
    "sface", "resnet29", "onnx",
    "resnet18", "resnet34", "resnet50",
    "resnet18-groupnorm", "resnet34-groupnorm", "resnet50-groupnorm",
]  # fmt: skip


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Preprocessing(_Frozen):
    """Align to `points` in a square of `side`, then take (RGB - mean) / scale."""

    side: int
    points: Points
    mean: tuple[float, float, float]
    scale: tuple[float, float, float]


class Backbone(_Frozen):
    architecture: Architecture
    base_sha256: str
    preprocessing: Preprocessing


class Provenance(_Frozen):
    method: str
    data: str
    people: int
    photos: int
    seed: int
    options: dict[str, object]
    prior: "Provenance | None"


class Record(_Frozen):
    format: Literal[1, 2, 3]
    id: str
    backbone: Backbone
    rehearsal: float
    mirror: bool = True
    gate: DoubtGate | None = None
    calibration: Calibration
    training: Provenance

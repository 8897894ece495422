"""A Postern model as one safetensors file that describes itself."""

import json
from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy
from pydantic import ValidationError
from safetensors import SafetensorError

from ml.files import write_atomically
from ml.matching.calibration import Calibration
from ml.matching.density import LocalDensity
from ml.matching.scores import Scorer
from ml.models.gate import DoubtGate
from ml.models.record import Provenance, Record
from ml.models.weights import Arrays, Weights
from ml.types import ModelError

_GROUPS = ("base", "mean", "rho", "draws", "ranges")


@dataclass(frozen=True)
class Model:
    weights: Weights
    density: LocalDensity
    calibration: Calibration
    training: Provenance
    gate: DoubtGate | None = None

    @property
    def id(self) -> str:
        return self.weights.id

    @property
    def scorer(self) -> Scorer:
        fit = self.calibration
        return Scorer(self.density, fit.photo_gain, fit.frame_gain, fit.photo_distance)

    @property
    def record(self) -> Record:
        return Record(
            format=3,
            id=self.id,
            backbone=self.weights.backbone,
            rehearsal=self.weights.rehearsal,
            mirror=self.weights.mirror,
            gate=self.gate,
            calibration=self.calibration,
            training=self.training,
        )


def model_bytes(model: Model) -> bytes:
    tensors = {f"crowding/{index}": layer for index, layer in enumerate(model.density.layers)}
    for group in _GROUPS:
        tensors |= {f"{group}/{name}": v for name, v in getattr(model.weights, group).items()}
    # safetensors writes an array's memory as it lies, whatever its strides.
    tensors = {name: value.copy(order="C") for name, value in tensors.items()}
    return safetensors.numpy.save(tensors, {"postern": model.record.model_dump_json()})


def save_model(model: Model, path: Path) -> None:
    write_atomically(path, model_bytes(model))


def load_model(path: Path) -> Model:
    return parse_model(path.read_bytes(), str(path))


def parse_model(data: bytes, source: str) -> Model:
    groups: dict[str, Arrays] = {group: {} for group in (*_GROUPS, "crowding")}
    try:
        for key, tensor in safetensors.numpy.load(data).items():
            group, _, name = key.partition("/")
            groups[group][name] = tensor
        # safetensors reads metadata only from a path. It follows the header's 8-byte length.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        record = Record.model_validate_json(header["__metadata__"]["postern"])
        layers = groups.pop("crowding")
        count = max(len(layers), 1) if record.format == 1 else len(layers)  # format 1 needs them
        density = LocalDensity([layers[str(index)] for index in range(count)])
    except (SafetensorError, KeyError, ValidationError) as error:
        raise ModelError(f"{source} is not a complete Postern model file: {error}") from error
    weights = Weights(record.backbone, **groups, rehearsal=record.rehearsal, mirror=record.mirror)
    model = Model(weights, density, record.calibration, record.training, record.gate)
    if model.id != record.id:
        raise ModelError(f"{source} is damaged: its weights do not match its id.")
    return model

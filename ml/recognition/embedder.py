"""A face to its embeddings under each weight draw, on the CPU or on CUDA. Thread-safe."""

import ctypes
import math
import platform
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ml.matching.scores import spread, unit
from ml.models.weights import Weights
from ml.recognition.batching import Batcher
from ml.runtime.downloads import BACKBONES, read_weights
from ml.runtime.graphs import cached_network
from ml.runtime.session import Network
from ml.types import Floats, ModelError
from ml.vision.align import FaceCrop
from ml.vision.damage import dark_glasses, low_resolution, mask, motion_blur

Device = Literal["auto", "cpu", "cuda"]

_REHEARSED, _STRENGTH = (mask, dark_glasses, motion_blur, low_resolution), 0.65


def resolve_device(device: Device) -> Literal["cpu", "cuda"]:
    # Looking for the driver first spares a CPU server the import of torch.
    if device == "cpu" or (device == "auto" and not _has_cuda_driver()):
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        raise ModelError("POSTERN_DEVICE is cuda, but torch finds no CUDA GPU.")
    return "cpu"


def _has_cuda_driver() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


class Outputs(NamedTuple):
    samples: Floats  # (draws, size), unit length
    length: float  # of their mean before that; a face that is hard to read gives a short one
    mouth: Floats  # features that show a mask

    def error_signs(self, detector_score: float) -> Floats:
        """What the doubt gate predicts a miss from."""
        return np.array([spread(self.samples), np.log(self.length), detector_score])


class Embedder:
    def __init__(self, weights: Weights, network: Network) -> None:
        self._weights, self._preprocess, self._network = weights, weights.preprocessor(), network

    def __call__(self, crop: FaceCrop) -> Floats:
        """Unit vectors, (draws, size)."""
        return self.outputs(crop).samples

    def outputs(self, crop: FaceCrop) -> Outputs:
        shape = self._weights.backbone.preprocessing
        chip = crop.align(shape.points, shape.side)
        views = np.stack([chip, chip[:, ::-1]]) if self._weights.mirror else chip[None]
        raw, mouth = self._network(self._preprocess(views))
        return Outputs(unit(raw), math.hypot(*raw.sum(axis=0).tolist()) / len(raw), mouth)

    def for_enrolment(self, crop: FaceCrop, clean: Floats | None = None) -> Floats:
        """A model with `rehearsal` moves the `clean` embedding toward damaged copies of it."""
        clean = self(crop) if clean is None else clean
        if not self._weights.rehearsal:
            return clean
        rng = np.random.default_rng(zlib.crc32(crop.pixels.tobytes()))
        images = (damage(crop.image, crop.landmarks, _STRENGTH, rng) for damage in _REHEARSED)
        poor = np.mean([self(crop.showing(image)) for image in images], axis=0)
        return unit(clean + self._weights.rehearsal * (poor - clean))

    def warm_up(self) -> Floats:
        """Embed a blank image, since a network's first run is its slowest."""
        return unit(self._network(self._preprocess(self._weights.blank_views()))[0])


def load_embedder(weights: Weights, model_dir: Path | None, device: Device) -> Embedder:
    if resolve_device(device) == "cuda":
        return Embedder(weights, Batcher(torch_network(weights, model_dir, "cuda", half=True)))
    return Embedder(weights, onnx_network(weights, model_dir))


def torch_network(
    weights: Weights, model_dir: Path | None, device: str, *, half: bool = False
) -> Network:
    """It takes several faces at once: its input and outputs have a row for each."""
    import torch

    from ml.networks.sampled import SampledNetwork

    kind = torch.float16 if half else torch.float32
    network = torch.vmap(SampledNetwork(weights, model_dir).to(device, kind))

    @torch.inference_mode()
    def run(faces: Floats) -> list[Floats]:
        return [part.cpu().numpy() for part in network(torch.from_numpy(faces).to(device, kind))]

    return run


def onnx_network(weights: Weights, model_dir: Path | None) -> Network:
    if download := BACKBONES.get(weights.backbone.architecture):
        read_weights(download, model_dir)  # fail here, where the message reaches the user whole
    if platform.machine() not in ("x86_64", "AMD64"):  # 8 bits have been measured only there
        weights = replace(weights, ranges={})
    ranges = b"".join(weights.ranges[name].tobytes() for name in sorted(weights.ranges))
    return cached_network("embedder", f"{weights.id}-{zlib.crc32(ranges):x}", weights, model_dir)

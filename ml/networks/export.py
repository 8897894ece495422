"""Export a network to ONNX. Run as a child process, so that a server never loads torch."""

import pickle
import sys
from pathlib import Path

import torch
from torch import Tensor, nn

from ml.models.weights import Weights
from ml.networks.int8 import quantise
from ml.networks.minifasnet import LivenessNetwork
from ml.networks.sampled import SampledNetwork
from ml.networks.yunet import yunet


def embedder(weights: Weights, model_dir: Path | None) -> bytes:
    views = torch.from_numpy(weights.preprocessor()(weights.blank_views()))
    network = SampledNetwork(weights, model_dir)
    if weights.ranges:
        quantise(network, weights.ranges)
    return _export(network, views)


def liveness(files: list[bytes]) -> bytes:
    return _export(LivenessNetwork(files), torch.zeros(len(files), 3, 80, 80))


def _export(network: nn.Module, views: Tensor) -> bytes:
    program = torch.onnx.export(network, (views,), input_names=["views"], verbose=False)
    assert program is not None
    return program.model_proto.SerializeToString()


if __name__ == "__main__":
    # The parent process is the only writer of this pipe.
    build = {"detector": yunet, "embedder": embedder, "liveness": liveness}[sys.argv[1]]
    Path(sys.argv[2]).write_bytes(build(*pickle.load(sys.stdin.buffer)))  # type: ignore[operator]

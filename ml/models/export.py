"""Export the serving network to ONNX. Run as a child process, so a server never loads torch."""

import pickle
import sys
from pathlib import Path

import numpy as np
import torch

from ml.models.sampled import SampledNetwork
from ml.models.weights import Weights


def export(weights: Weights, model_dir: Path | None) -> bytes:
    side = weights.backbone.preprocessing.side
    views = torch.from_numpy(weights.front()(np.zeros((2, side, side, 3), np.uint8)))
    network = SampledNetwork(weights, model_dir)
    program = torch.onnx.export(network, (views,), input_names=["views"], verbose=False)
    assert program is not None
    return program.model_proto.SerializeToString()


if __name__ == "__main__":
    # The parent process is the only writer of this pipe.
    Path(sys.argv[1]).write_bytes(export(*pickle.load(sys.stdin.buffer)))

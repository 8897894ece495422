"""The serving network: one trunk pass, then the tail under every stored draw. Never mutated."""

import copy
from pathlib import Path

import torch
from torch import Tensor, nn

from ml.models.weights import Weights
from ml.networks.backbones import build_network
from ml.networks.offsets import Offsets, is_factor, shifted_weights, split

# Stages from the end. Later ones describe who it is, and have dropped what is being worn.
_MOUTH_STAGE = 6


class SampledNetwork(nn.Module):
    """A face, then its mirror image if the model uses it, to two outputs.

    They are its unnormalised embeddings, (draws, size), and the features around its mouth.
    """

    def __init__(self, weights: Weights, model_dir: Path | None) -> None:
        super().__init__()
        mean = {name: torch.tensor(value).float() for name, value in weights.mean.items()}
        draws = {name: torch.tensor(value).float() for name, value in weights.draws.items()}
        trunk, tail = split(build_network(weights, model_dir), draws)
        cut = max(len(trunk) + len(tail) - _MOUTH_STAGE, 0)
        self.early, self.late = _folded(trunk[:cut], mean), _folded(trunk[cut:], mean)
        self.tail = (
            _SharedTail(tail, mean, draws, weights.mirror)
            if draws and all(map(is_factor, draws))
            else _SeparateTails(tail, mean, draws, weights.samples)
        )
        self.eval()

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        features = self.early(views)
        return self.tail(self.late(features)).float(), _around_mouth(features).float()


def _around_mouth(features: Tensor) -> Tensor:
    if features.ndim == 2:  # a user's ONNX network shows only its embedding
        return features[0].clone()
    side = features.shape[-1]
    rows, columns = slice(4 * side // 7, None), slice(2 * side // 7, side - 2 * side // 7)
    return features[:1, :, rows, columns].mean((2, 3))[0]


class _SeparateTails(nn.Module):
    """Draws of whole weights each need their own copy of the tail."""

    def __init__(self, tail: nn.Module, mean: Offsets, draws: Offsets, count: int) -> None:
        super().__init__()
        self.tails = nn.ModuleList(
            _folded(tail, {**mean, **{name: value[index] for name, value in draws.items()}})
            for index in range(count)
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([tail(features).sum(0) for tail in self.tails])


class _SharedTail(nn.Module):
    """Draws of channel factors share the weights, and run as rows of one batch.

    A mirror image takes one more row, under the posterior's mean, and is added to every draw.
    """

    def __init__(self, tail: nn.Module, mean: Offsets, draws: Offsets, mirror: bool) -> None:
        super().__init__()
        self.layers = _folded(tail, {k: v for k, v in mean.items() if k not in draws})
        self.count, self.mirror = len(next(iter(draws.values()))), mirror
        rows = {k: 1 + (torch.cat([v, mean[k][None]]) if mirror else v) for k, v in draws.items()}
        for name, layer in list(self.layers.named_modules()):
            if (inputs := rows.get(f"in:{name}.weight")) is not None:
                outputs = rows.get(f"out:{name}.weight", torch.ones(1, len(layer.weight)))
                self.layers.set_submodule(name, Factored(layer, inputs, outputs))

    def forward(self, features: Tensor) -> Tensor:
        if not self.mirror:  # the first factors broadcast the one face to a row for each draw
            return self.layers(features)
        rows = self.layers(features[[0] * self.count + [1]])
        return rows[:-1] + rows[-1]


class Factored(nn.Module):
    inputs: Tensor
    outputs: Tensor
    bias: Tensor

    def __init__(self, layer: nn.Conv2d | nn.Linear, inputs: Tensor, outputs: Tensor) -> None:
        super().__init__()
        pixels = (1,) * (layer.weight.ndim - 2)
        bias = torch.zeros(outputs.shape[1]) if layer.bias is None else layer.bias.detach()
        self.register_buffer("inputs", inputs.view(*inputs.shape, *pixels))
        self.register_buffer("outputs", outputs.view(*outputs.shape, *pixels))
        self.register_buffer("bias", bias.view(-1, *pixels))
        layer.register_parameter("bias", None)
        self.layer = layer

    def forward(self, features: Tensor) -> Tensor:
        return self.layer(features * self.inputs) * self.outputs + self.bias


def _folded(network: nn.Module, offsets: Offsets) -> nn.Module:
    folded = copy.deepcopy(network)
    folded.load_state_dict(shifted_weights(network, offsets), strict=False)
    return folded

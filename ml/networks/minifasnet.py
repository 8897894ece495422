"""Minivision's MiniFASNets in PyTorch. They are pruned, so each width comes from the weights."""

import io

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ml.networks.prelu import PRelu

State = dict[str, Tensor]

_BLOCK = 16  # the fastest convolutions take channels in whole blocks


class LivenessNetwork(nn.Module):
    """One 80x80 BGR crop for each network, to the mean probability that the face is live."""

    def __init__(self, files: list[bytes]) -> None:
        super().__init__()
        states = (torch.load(io.BytesIO(f), map_location="cpu", weights_only=True) for f in files)
        self.networks = nn.ModuleList(_minifasnet(_under(state, "module")) for state in states)
        self.eval().requires_grad_(False)

    def forward(self, views: Tensor) -> Tensor:
        logits = [network(views[row : row + 1]) for row, network in enumerate(self.networks)]
        return torch.cat(logits).softmax(1)[:, 1].mean()


def _minifasnet(state: State) -> nn.Sequential:
    layers: list[nn.Module] = [_units(state, conv1=2, conv2_dw=1)]
    for down, same, count in (("23", "3", 4), ("34", "4", 6), ("45", "5", 2)):
        layers.append(_units(_under(state, f"conv_{down}"), conv=1, conv_dw=2, project=1))
        layers += [_Residual(_under(state, f"conv_{same}.model.{n}")) for n in range(count)]
    return nn.Sequential(
        *layers,
        _units(state, conv_6_sep=1, conv_6_dw=1),
        nn.Flatten(),
        _loaded(nn.Linear(512, 128, bias=False), _under(state, "linear")),
        _loaded(nn.BatchNorm1d(128), _under(state, "bn")),
        _loaded(nn.Linear(128, 3, bias=False), _under(state, "prob")),
    )


class _Residual(nn.Module):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.branch = _units(state, conv=1, conv_dw=1, project=1)
        self.gate = _squeeze_excite(gate) if (gate := _under(state, "se_module")) else None

    def forward(self, features: Tensor) -> Tensor:
        branch = self.branch(features)
        return features + (branch if self.gate is None else branch * self.gate(branch))


def _squeeze_excite(state: State) -> nn.Sequential:
    first, second = (_convolution(state[f"fc{n}.weight"], _under(state, f"bn{n}")) for n in (1, 2))
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), first, nn.ReLU(), second, nn.Sigmoid())


def _units(state: State, **strides: int) -> nn.Sequential:
    layers = nn.Sequential()
    for name, stride in strides.items():
        layers.append(
            _convolution(state[f"{name}.conv.weight"], _under(state, f"{name}.bn"), stride)
        )
        if (slopes := state.get(f"{name}.prelu.weight")) is not None:
            layers.append(PRelu(pad(slopes, (0, -len(slopes) % _BLOCK))))
    return layers


def _convolution(weight: Tensor, norm: State, stride: int = 1) -> nn.Module:
    """With its batch norm folded in, and zeros to fill its last block of channels."""
    scale = norm["weight"] / (norm["running_var"] + 1e-5).sqrt()
    bias = norm["bias"] - scale * norm["running_mean"]
    outputs, inputs, side, _ = weight.shape
    more_outputs, more_inputs = -outputs % _BLOCK, -inputs % _BLOCK if inputs > 3 else 0
    weight = pad(weight * scale.view(-1, 1, 1, 1), (0, 0, 0, 0, 0, more_inputs, 0, more_outputs))
    groups = len(weight) if inputs == 1 else 1
    padding = int(side == 3)  # the only larger filter covers its whole map
    layer = nn.Conv2d(weight.shape[1] * groups, len(weight), side, stride, padding, groups=groups)
    return _loaded(layer, {"weight": weight, "bias": pad(bias, (0, more_outputs))})


def _loaded(layer: nn.Module, state: State) -> nn.Module:
    layer.load_state_dict(state)
    return layer


def _under(state: State, name: str) -> State:
    return {key[len(name) + 1 :]: v for key, v in state.items() if key.startswith(f"{name}.")}

"""Minivision's MiniFASNets in PyTorch. They are pruned, so each width comes from the weights."""

import io

import torch
from torch import Tensor, nn

State = dict[str, Tensor]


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
    layers: list[nn.Module] = [
        _unit(_under(state, "conv1"), stride=2),
        _unit(_under(state, "conv2_dw")),
    ]
    for down, same, count in (("23", "3", 4), ("34", "4", 6), ("45", "5", 2)):
        layers.append(_bottleneck(_under(state, f"conv_{down}"), stride=2))
        layers += [_Residual(_under(state, f"conv_{same}.model.{n}")) for n in range(count)]
    return nn.Sequential(
        *layers,
        _unit(_under(state, "conv_6_sep")),
        _unit(_under(state, "conv_6_dw"), padded=False),
        nn.Flatten(),
        _loaded(nn.Linear(512, 128, bias=False), _under(state, "linear")),
        _loaded(nn.BatchNorm1d(128), _under(state, "bn")),
        _loaded(nn.Linear(128, 3, bias=False), _under(state, "prob")),
    )


class _Residual(nn.Module):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.branch = _bottleneck(state, stride=1)
        self.gate = _squeeze_excite(gate) if (gate := _under(state, "se_module")) else None

    def forward(self, features: Tensor) -> Tensor:
        branch = self.branch(features)
        return features + (branch if self.gate is None else branch * self.gate(branch))


def _squeeze_excite(state: State) -> nn.Sequential:
    first, second = (
        _convolution(state[f"fc{n}.weight"], _under(state, f"bn{n}"), 1, 0) for n in (1, 2)
    )
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), first, nn.ReLU(), second, nn.Sigmoid())


def _bottleneck(state: State, stride: int) -> nn.Sequential:
    parts = (("conv", 1), ("conv_dw", stride), ("project", 1))
    return nn.Sequential(*(_unit(_under(state, name), stride=step) for name, step in parts))


def _unit(state: State, *, stride: int = 1, padded: bool = True) -> nn.Sequential:
    weight = state["conv.weight"]
    padding = weight.shape[-1] // 2 if padded else 0
    unit = nn.Sequential(_convolution(weight, _under(state, "bn"), stride, padding))
    if slopes := _under(state, "prelu"):
        unit.append(_loaded(nn.PReLU(len(weight)), slopes))
    return unit


def _convolution(weight: Tensor, norm: State, stride: int, padding: int) -> nn.Module:
    """With its batch norm folded in."""
    outputs, inputs, side, _ = weight.shape
    groups = outputs if inputs == 1 else 1
    gain = norm["weight"] / (norm["running_var"] + 1e-5).sqrt()
    bias = norm["bias"] - gain * norm["running_mean"]
    layer = nn.Conv2d(inputs * groups, outputs, side, stride, padding, groups=groups)
    return _loaded(layer, {"weight": weight * gain.view(-1, 1, 1, 1), "bias": bias})


def _loaded(layer: nn.Module, state: State) -> nn.Module:
    layer.load_state_dict(state)
    return layer


def _under(state: State, name: str) -> State:
    return {key[len(name) + 1 :]: v for key, v in state.items() if key.startswith(f"{name}.")}

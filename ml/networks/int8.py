"""The serving network on a processor's integer units, for export to OpenVINO."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from ml.models.weights import Arrays
from ml.networks.sampled import Factored, SampledNetwork
from ml.networks.sface import Dense
from ml.types import Floats

_CLIPPED = 0.02  # the share of faces in which one channel may leave its range
# Without VNNI, products are added in pairs in 16 bits, which 8-bit weights can overflow.
_TOP, _DEPTHWISE_TOP = 63, 127


@torch.no_grad()
def measure_ranges(network: SampledNetwork, faces: Floats) -> Arrays:
    """The lowest and highest input of each layer that can run in 8 bits: (2, groups)."""
    layers = _layers(network)
    seen: dict[nn.Module, list[Tensor]] = {layer: [] for layer in layers.values()}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        # A depthwise filter reads one channel, so each channel can have a scale of its own.
        values = inputs[0].reshape(getattr(layer, "groups", 1), -1)
        seen[layer].append(torch.stack(values.aminmax(dim=1)))

    hooks = [layer.register_forward_pre_hook(note) for layer in seen]
    for face in torch.from_numpy(faces):
        network(face[None])
    for hook in hooks:
        hook.remove()
    ranges = {}
    for name, layer in layers.items():
        lows, highs = torch.stack(seen[layer], dim=1).numpy()
        share = _CLIPPED if lows.shape[1] > 1 else 0.5
        ends = np.quantile(lows, share, axis=0), np.quantile(highs, 1 - share, axis=0)
        ranges[name] = np.array(ends, np.float32)
    return ranges


def quantise(network: SampledNetwork, ranges: Arrays) -> None:
    """In place. The result can be exported, but not run in torch."""
    for name, layer in _layers(network).items():
        kind = _SampledDense if isinstance(layer, Factored) else _Convolution
        network.set_submodule(name, kind(layer, torch.tensor(ranges[name])))  # type: ignore[arg-type]


def _layers(network: SampledNetwork) -> dict[str, nn.Module]:
    """The convolutions that all draws share, and the last layer if it alone is sampled."""
    found = dict(network.named_modules())
    layers: dict[str, nn.Module] = {
        k: v for k, v in found.items() if type(v) is nn.Conv2d and not k.startswith("tail")
    }
    sampled = {k: v for k, v in found.items() if isinstance(v, Factored)}
    if [type(one.layer) for one in sampled.values()] == [Dense]:
        layers |= sampled
    return layers


class _IntegerWeights(nn.Module):
    """From -top to top, with a scale for each output."""

    integers: Tensor
    scale: Tensor

    def __init__(self, weight: Tensor, top: int) -> None:
        super().__init__()
        axes = tuple(range(1, weight.ndim))
        self.register_buffer("scale", weight.abs().amax(axes, keepdim=True).clamp(min=1e-9) / top)
        self.register_buffer("integers", (weight / self.scale).round().to(torch.int8))

    def forward(self) -> Tensor:
        inputs, shape = (self.integers, self.scale.flatten()), self.integers.shape
        return torch.onnx.ops.symbolic(
            "DequantizeLinear", inputs, {"axis": 0}, dtype=torch.float32, shape=shape
        )


class _IntegerInputs(nn.Module):
    ends: Tensor

    def __init__(self, ends: Tensor) -> None:
        super().__init__()
        low, high = ends[0].clamp(max=0), ends[1].clamp(min=1e-4)
        step = (high - low) / 255
        low = (low / step).round() * step  # so that zero, which pads the edges, is exact
        self.register_buffer("ends", torch.stack([low, low + 255 * step]))

    def forward(self, features: Tensor) -> Tensor:
        return torch.onnx.ops.symbolic(
            "org.openvinotoolkit::FakeQuantize",
            (features, *self.ends, *self.ends),
            {"levels": 256},
            dtype=features.dtype,
            shape=features.shape,
            version=1,
        )


class _Convolution(nn.Module):
    def __init__(self, layer: nn.Conv2d, ends: Tensor) -> None:
        super().__init__()
        self.inputs = _IntegerInputs(ends.view(2, 1, -1, 1, 1))
        self.weight = _IntegerWeights(layer.weight, _DEPTHWISE_TOP if layer.groups > 1 else _TOP)
        self.bias, self.options = layer.bias, (layer.stride, layer.padding, 1, layer.groups)

    def forward(self, features: Tensor) -> Tensor:
        return conv2d(self.inputs(features), self.weight(), self.bias, *self.options)  # type: ignore[arg-type]


class _SampledDense(nn.Module):
    """Draws differ by about one step of 8 bits, so rounding each would drown their spread.

    The layer is linear, so it runs on their mean and on each one's magnified difference from it.
    """

    rows: Tensor

    def __init__(self, sampled: Factored, ends: Tensor) -> None:
        super().__init__()
        factors, mean = sampled.inputs, sampled.inputs.mean(0, keepdim=True)
        self.shrink = 2 * float((factors - mean).std()) + 1e-9
        rows = torch.cat([mean, (factors - mean) / self.shrink])
        self.register_buffer("rows", rows.view(len(rows), 1, -1))
        self.inputs, self.bias = _IntegerInputs(ends), sampled.bias.flatten()
        # Channels last is how the convolutions leave their output.
        weight = sampled.layer.weight.permute(0, 2, 3, 1).flatten(1)
        self.weight = _IntegerWeights(weight[..., None, None], _TOP)

    def forward(self, features: Tensor) -> Tensor:
        rows = features.permute(0, 2, 3, 1).flatten(1, 2) * self.rows
        # As the pixels of a 1x1 convolution, the rows run several times as fast as in a product.
        pixels = self.inputs(rows).reshape(1, 1, len(rows), -1).permute(0, 3, 1, 2)
        found = conv2d(pixels, self.weight())[0, :, 0].T
        return found[:1] + self.bias + self.shrink * found[1:]

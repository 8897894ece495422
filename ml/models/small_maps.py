"""Exact rewrites that speed a CPU up on the tail's tiny feature maps, made before an export."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from ml.models.sampled import Factored

# Winograd's F(2, 3): two outputs of a three-tap filter from four products (Lavin and Gray 2016).
_OF_INPUTS = [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]]
_OF_TAPS = [[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]]
_TO_OUTPUTS = [[1, 1, 1, 0], [0, 1, -1, -1]]


@torch.no_grad()
def specialise(network: nn.Module, example: Tensor) -> nn.Module:
    """In place. It then takes only inputs of the example's shape."""
    shapes: dict[Factored, tuple[torch.Size, torch.Size]] = {}
    hooks = [
        one.register_forward_hook(lambda one, x, y: shapes.update({one: (x[0].shape, y.shape)}))
        for one in network.modules()
        if isinstance(one, Factored)
    ]
    network(example)
    for hook in hooks:
        hook.remove()
    for one, (before, after) in shapes.items():
        # Whole arrays multiply several times as fast as short broadcasts.
        one.inputs = one.inputs.expand(before).clone()
        one.outputs, one.bias = (part.expand(after).clone() for part in (one.outputs, one.bias))
        layer = one.layer
        if isinstance(layer, nn.Conv2d) and _is_plain_3x3(layer):
            if before[2:] == (1, 1):  # every tap but the centre meets only padding
                layer.weight = nn.Parameter(layer.weight[..., 1:2, 1:2].clone())
                layer.kernel_size, layer.padding = (1, 1), (0, 0)
            elif before[2:] == (4, 4):
                one.layer = _Winograd(layer.weight)
    return network


def _is_plain_3x3(layer: nn.Conv2d) -> bool:
    form = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups)
    return form == ((3, 3), (1, 1), (1, 1), (1, 1), 1)


class _Winograd(nn.Module):
    """A padded 3x3 convolution of 4x4 maps, as four tiles of 16 products where there were 36."""

    spread: Tensor
    gather: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        inputs, taps, outputs = (
            torch.tensor(rows, dtype=torch.float32) for rows in (_OF_INPUTS, _OF_TAPS, _TO_OUTPUTS)
        )
        # Along one side, each is (product, tile, pixel).
        spread = torch.stack([pad(inputs, (2 * n, 2 - 2 * n))[:, 1:-1] for n in (0, 1)], dim=1)
        gather = torch.stack([pad(outputs.T, (2 * n, 2 - 2 * n)) for n in (0, 1)], dim=1)
        for name, side in (("spread", spread), ("gather", gather)):
            self.register_buffer(name, torch.einsum("pti,quj->pqtuij", side, side).reshape(64, 16))
        filters = torch.einsum("pi,qj,ocij->pqoc", taps, taps, weight).flatten(0, 1)
        self.filters = nn.ParameterList(one.contiguous().clone() for one in filters)

    def forward(self, features: Tensor) -> Tensor:
        rows, channels = features.shape[:2]
        tiles = (self.spread @ features.reshape(-1, 16).T).reshape(-1, channels).chunk(16)
        # Apart, so that onnxruntime packs each matrix once and not on every run.
        products = torch.cat([linear(x, w) for x, w in zip(tiles, self.filters, strict=True)])
        return (products.reshape(64, -1).T @ self.gather).reshape(rows, -1, 4, 4)

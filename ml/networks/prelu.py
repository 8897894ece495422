"""PReLU with fixed slopes. Torch's own has a slow backward pass on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import prelu


class PRelu(nn.Module):
    slopes: Tensor

    def __init__(self, slopes: Tensor) -> None:
        super().__init__()
        self.register_buffer("slopes", slopes)

    def forward(self, features: Tensor) -> Tensor:
        run = _Vectorised.apply if features.requires_grad else prelu
        return run(features, self.slopes.to(features.dtype))


class _Vectorised(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, slopes: Tensor) -> Tensor:
        context.save_for_backward(features, slopes)
        return prelu(features, slopes)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        features, slopes = context.saved_tensors
        through_relu = torch.ops.aten.threshold_backward(gradient, features, 0)
        return through_relu.lerp_(gradient, slopes.view(-1, 1, 1)), None

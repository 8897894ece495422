import numpy as np
import onnx
import pytest
import torch
from torch import nn

from ml.networks.backbones import build_network, untouched_sface
from ml.networks.prelu import PRelu
from ml.runtime.downloads import SFACE
from ml.runtime.session import Session
from tests.photos import MODELS, portrait


def test_sface_in_torch_equals_its_makers_graph():
    graph = onnx.load(MODELS / SFACE.name)
    del graph.graph.input[1:]  # the file also lists its weights as inputs
    chip, weights = np.asarray(portrait("visitor").resize((112, 112)))[None], untouched_sface()
    raw = chip.transpose(0, 3, 1, 2).astype(np.float32)
    expected = Session(graph.SerializeToString())(raw)[0]
    found = build_network(weights, MODELS)(torch.from_numpy(weights.preprocessor()(chip)))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("slopes", [(-0.5, 0.0, 0.9), (-0.5, 1.0, 1.2)])
def test_the_fast_prelu_equals_torchs_own(slopes):
    slopes, generator = torch.tensor(slopes), torch.Generator().manual_seed(0)
    pixels = torch.randn((2, 3, 5, 5), generator=generator, requires_grad=True)
    ours = nn.Sequential(nn.Conv2d(3, 3, 1), PRelu(slopes))
    found, expected = ours(pixels), nn.functional.prelu(ours[0](pixels), slopes)
    gradients = (torch.autograd.grad(one.exp().sum(), pixels) for one in (found, expected))
    torch.testing.assert_close(*gradients)
    torch.testing.assert_close(found, expected)

"""The networks that Postern can start from, each as a sequence of named stages."""

import hashlib
from collections import OrderedDict
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import nn

from ml.models.record import Architecture, Backbone, Preprocessing
from ml.models.weights import Weights
from ml.networks.resnet29 import resnet29
from ml.networks.sface import sface
from ml.runtime.downloads import RESNET29, SFACE, read_weights
from ml.types import ModelError
from ml.vision.align import ARCFACE_POINTS, ARCFACE_SIDE

_arcface_input = partial(Preprocessing, side=ARCFACE_SIDE, points=ARCFACE_POINTS)
_EMBEDDING_SIZE = 128


def build_network(weights: Weights, model_dir: Path | None) -> nn.Sequential:
    """The base network, frozen, before any offset."""
    architecture = weights.backbone.architecture
    if architecture == "sface":
        network = sface(read_weights(SFACE, model_dir))
    elif architecture == "resnet29":
        network = resnet29(read_weights(RESNET29, model_dir))
    elif architecture == "onnx":
        size = weights.preprocessor()(np.zeros((1, ARCFACE_SIDE, ARCFACE_SIDE, 3), np.uint8)).shape[
            1
        ]
        head = nn.Linear(size, size, bias=False)
        nn.init.eye_(head.weight)
        network = nn.Sequential(OrderedDict(head=head))
    else:
        network = _with_named_stages(_torchvision_resnet(architecture))
        network.load_state_dict({name: torch.tensor(v) for name, v in weights.base.items()})
    # Batch-norm statistics stay frozen, so a face's embedding never depends on its batch.
    return network.eval().requires_grad_(False)


def untouched_sface() -> Weights:
    pixels = _arcface_input(mean=(127.5,) * 3, scale=(128,) * 3)
    return Weights(Backbone(architecture="sface", base_sha256=SFACE.sha256, preprocessing=pixels))


def untouched_resnet(name: str, *, imagenet: bool, seed: int) -> Weights:
    """A torchvision ResNet. From scratch it uses group norm, which needs no batch statistics."""
    architecture = cast(Architecture, name if imagenet else f"{name}-groupnorm")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        resnet = _torchvision_resnet(architecture)
    if imagenet:
        resnet.load_state_dict(resnet.state_dict() | _imagenet_features(f"timm/{name}.a1_in1k"))
    base = {key: value.numpy() for key, value in _with_named_stages(resnet).state_dict().items()}
    checksum = hashlib.sha256(b"".join(value.tobytes() for value in base.values())).hexdigest()
    pixels = _arcface_input(mean=(123.675, 116.28, 103.53), scale=(58.395, 57.12, 57.375))
    return Weights(
        Backbone(architecture=architecture, base_sha256=checksum, preprocessing=pixels), base
    )


def untouched_onnx(path: Path, *, raw_pixels: bool) -> Weights:
    """A user's network in the ArcFace convention; `raw_pixels` if it scales its input itself."""
    data = path.read_bytes()
    mean, scale = (0, 1) if raw_pixels else (127.5, 127.5)
    backbone = Backbone(
        architecture="onnx",
        base_sha256=hashlib.sha256(data).hexdigest(),
        preprocessing=_arcface_input(mean=(mean,) * 3, scale=(scale,) * 3),
    )
    weights = Weights(backbone, {"onnx": np.frombuffer(data, np.uint8)})
    try:
        build_network(weights, None)
    except RuntimeError as error:
        raise ModelError(
            f"{path} is not an ONNX network that takes one 1x3x112x112 float image: {error}"
        ) from error
    return weights


def _torchvision_resnet(architecture: Architecture) -> nn.Module:
    import torchvision  # takes seconds, and the default backbone has no use for it

    name, _, group_norm = architecture.partition("-")
    return torchvision.models.get_model(
        name,
        num_classes=_EMBEDDING_SIZE,
        norm_layer=partial(nn.GroupNorm, 16) if group_norm else nn.BatchNorm2d,
    )


def _with_named_stages(resnet: nn.Module) -> nn.Sequential:
    parts = list(resnet.children())
    blocks = [block for layer in parts[4:8] for block in layer.children()]
    stages: OrderedDict[str, nn.Module] = OrderedDict(stem=nn.Sequential(*parts[:4]))
    stages.update({f"block{number}": block for number, block in enumerate(blocks, start=1)})
    stages["head"] = nn.Sequential(parts[8], nn.Flatten(), parts[9])
    return nn.Sequential(stages)


def _imagenet_features(repository: str) -> dict[str, torch.Tensor]:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        state = load_file(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub's and its HTTP client's errors share no narrower base
        raise ModelError(
            f"Cannot download {repository} from huggingface.co ({type(error).__name__}). "
            "Pass --scratch to train without it."
        ) from error
    return {name: value for name, value in state.items() if not name.startswith("fc.")}

"""Everything that decides a face's embeddings, as plain arrays."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ml.models.preprocessor import Preprocessor
from ml.models.record import Backbone
from ml.types import Pixels

Arrays = dict[str, NDArray]


@dataclass(frozen=True)
class Weights:
    backbone: Backbone
    base: Arrays = field(default_factory=dict)  # empty where the makers' file supplies them
    mean: Arrays = field(default_factory=dict)  # learned offsets; see ml.networks.offsets
    rho: Arrays = field(default_factory=dict)  # of the random ones: sigma = softplus(rho)
    # Stored, never redrawn: a seed gives other numbers on another device or torch release.
    draws: Arrays = field(default_factory=dict)
    rehearsal: float = 0.0  # see Embedder.for_enrolment
    mirror: bool = False  # whether a face's mirror image is embedded too, and added
    # Of each convolution's input, for running in 8 bits. That only adds a little noise to the
    # embeddings, so they are no part of the id.
    ranges: Arrays = field(default_factory=dict)

    @property
    def samples(self) -> int:
        return next((len(draws) for draws in self.draws.values()), 1)

    @cached_property
    def id(self) -> str:
        """Embeddings can be compared only if their models have the same id."""
        digest = hashlib.sha256(self.backbone.model_dump_json().encode())
        # Format 1 always mirrored, and its ids must not change.
        digest.update(f"{self.rehearsal or ''}{'' if self.mirror else 'no mirror'}".encode())
        for group in (self.base, self.mean, self.draws):
            for name in sorted(group):
                digest.update(name.encode())
                digest.update(np.ascontiguousarray(group[name]).data)
        return digest.hexdigest()[:16]

    def blank_views(self) -> Pixels:
        side = self.backbone.preprocessing.side
        return np.zeros((1 + self.mirror, side, side, 3), np.uint8)

    def preprocessor(self) -> Preprocessor:
        network = self.base["onnx"].tobytes() if "onnx" in self.base else None
        return Preprocessor(self.backbone.preprocessing, network)

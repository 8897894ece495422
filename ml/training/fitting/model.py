"""From trained weights to a whole model: everything that is fitted on held-out people."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ml.matching.density import LocalDensity
from ml.models.model_file import Model
from ml.models.record import Provenance
from ml.models.weights import Weights
from ml.networks.int8 import measure_ranges
from ml.networks.sampled import SampledNetwork
from ml.training.fitting.calibration import fit_calibration, site_prior
from ml.training.fitting.evidence import fit_evidence
from ml.training.fitting.held_out import HeldOut, Views

_RANGE_PEOPLE = 64


def with_ranges(weights: Weights, people: list[Views], model_dir: Path | None) -> Weights:
    """So that it runs in 8 bits. Only SFace is known to lose nothing that way."""
    if weights.backbone.architecture != "sface":
        return weights
    shape = weights.backbone.preprocessing
    crops = [crops[0] for views in people[:_RANGE_PEOPLE] for crops in views]
    chips = np.stack([crop.align(shape.points, shape.side) for crop in crops])
    network = SampledNetwork(weights, model_dir)
    return replace(weights, ranges=measure_ranges(network, weights.preprocessor()(chips)))


def calibrated(weights: Weights, people: list[HeldOut], provenance: Provenance) -> Model:
    sites = site_prior(weights.backbone.architecture)
    calibration = fit_calibration([one.clean for one in people], sites)
    model = Model(weights, LocalDensity(), calibration, provenance)
    evidence = fit_evidence(people, model.scorer, calibration)
    return replace(model, calibration=calibration.model_copy(update={"fitted_evidence": evidence}))

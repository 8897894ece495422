"""The doubt gate: whether a face's embedding can be trusted. Training fits it for each model."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from ml.matching.uncertainty import logistic
from ml.types import Floats


class Logistic(BaseModel):
    model_config = ConfigDict(frozen=True)

    weights: tuple[float, ...]
    bias: float

    def __call__(self, features: Floats) -> float:
        return logistic(float(np.dot(features, self.weights)) + self.bias)


class DoubtGate(BaseModel):
    model_config = ConfigDict(frozen=True)

    # From the spread, the embedding's length and the detector's score, to the probability that
    # the face would not match its owner's template.
    miss: Logistic
    door_limit: float
    enrolment_limit: float
    mask: Logistic  # from the features around the mouth, to the probability of a mask
    mask_limit: float

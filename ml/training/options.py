"""Every choice of a training run. Free of torch, so that the CLI can describe them cheaply."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field


class Method(StrEnum):
    MLE = "mle"
    MAP = "map"
    ENSEMBLE = "ensemble"
    BBB = "bbb"
    IVON = "ivon"


class Mining(StrEnum):
    RANDOM = "random"
    SEMI_HARD = "semi-hard"
    HARD = "hard"


class Form(StrEnum):
    """What `bbb` and `ivon` make random."""

    FACTORS = "factors"
    WEIGHTS = "weights"


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: Method = Method.BBB
    mining: Mining = Mining.SEMI_HARD
    margin: float = Field(0.2, gt=0)
    learn: str = "deep"
    sample: str = "deep"
    posterior: Form = Form.FACTORS
    samples: int = Field(8, ge=2, le=64)
    members: int = Field(3, ge=2, le=16)
    temperature: float = Field(1e-3, gt=0)
    damage: float = Field(0.7, ge=0, le=1)
    blend: float = Field(0.0, ge=0, le=1)
    distil: float = Field(1.0, ge=0)
    doubt: float = Field(0.0, ge=0)
    epochs: int = Field(10, ge=0)
    patience: int = Field(5, ge=1)
    batch: int = Field(64, ge=4)
    rate: float = Field(2e-3, gt=0)
    rho_rate: float = Field(0.02, gt=0)  # rho is a logarithm, so it has further to travel
    validation: float = Field(0.2, gt=0, lt=1)
    bfloat16: bool = False
    seed: int = Field(0, ge=0)

"""Array aliases and the errors that `ml` raises for causes outside the program."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Pixels = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Indices = NDArray[np.integer]


class InputError(Exception):
    """A file or option that the user must change. The message says how."""


class ModelError(InputError):
    """A model or its base weights are missing, damaged or cannot run here."""


class PhotoError(InputError):
    """A photo that cannot be used, with a stable `code` naming the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

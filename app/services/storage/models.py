"""Which model a site uses. Its row holds a checksum, and the file too unless it is built in."""

import hashlib
from functools import cache
from pathlib import Path

from app.db.tables.site import SiteState
from ml.models.shipped import BUILT_IN, SHIPPED_MODEL
from ml.types import InputError

_UPGRADE = (
    "A better model is available: it is faster, and more accurate about poor frames. "
    "`postern model use sface2` switches while the doors keep working."
)


def checksum_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@cache
def built_in_models() -> dict[str, Path]:
    """By checksum."""
    return {checksum_of(path.read_bytes()): path for path in BUILT_IN.values()}


def model_file(stored: bytes | None, checksum: str) -> bytes:
    if stored is not None:
        return stored
    for path in BUILT_IN.values():
        if checksum_of(data := path.read_bytes()) == checksum:
            return data
    raise InputError("Another release of Postern has changed this site's model.")


def upgrade_advice(state: SiteState) -> str | None:
    """For a site on an older built-in model. One that brought its own has made its choice."""
    is_older = built_in_models().get(state.model_checksum, SHIPPED_MODEL) != SHIPPED_MODEL
    return _UPGRADE if is_older else None

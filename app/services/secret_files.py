"""The two secrets that live outside the database."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from app.db.crypto import Cipher
from ml.types import InputError

_MIN_KEY_BYTES = 32


def read_or_create(path: Path, secret: str) -> bytes:
    """Only its owner can read it, and processes that start together agree on one content."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
            print(secret, file=file, flush=True)
            os.fsync(file.fileno())
            os.link(file.name, path)
    return path.read_bytes()


def master_cipher(path: Path, *, may_create: bool) -> Cipher:
    if not may_create and not path.exists():
        raise InputError(
            f"The database is encrypted, but its key {path} is missing. "
            "Restore that file, or name it in POSTERN_ENCRYPTION_KEY_FILE."
        )
    content = read_or_create(path, secrets.token_hex(32))
    if len(content) < _MIN_KEY_BYTES:
        raise InputError(f"The encryption key {path} needs {_MIN_KEY_BYTES} random bytes or more.")
    return Cipher(hashlib.sha256(content.strip()).digest())

"""Encryption at rest. The master key wraps the site's secret and each person's own key."""

import hashlib
import hmac
import os

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ml.types import Floats

_NONCE = 12
DAMAGED = (InvalidTag, ValueError)  # what opening an altered or shortened ciphertext raises


class Cipher:
    """AES-256-GCM. `context` is the associated data, so `open` needs the same as `seal`."""

    def __init__(self, key: bytes) -> None:
        self._key, self._aes = key, AESGCM(key)

    def seal(self, data: bytes, *context: str) -> bytes:
        nonce = os.urandom(_NONCE)
        return nonce + self._aes.encrypt(nonce, data, "/".join(context).encode())

    def open(self, sealed: bytes, *context: str) -> bytes:
        nonce, rest = sealed[:_NONCE], sealed[_NONCE:]
        return self._aes.decrypt(nonce, rest, "/".join(context).encode())

    def seal_array(self, array: Floats, *context: str) -> bytes:
        """A matrix, as its number of rows and then its values, all little-endian float32."""
        return self.seal(np.append(len(array), array).astype("<f4").tobytes(), *context)

    def open_array(self, sealed: bytes, *context: str) -> Floats:
        values = np.frombuffer(self.open(sealed, *context), "<f4")
        return values[1:].reshape(int(values[0]), -1)

    def new_wrapped_key(self, owner: str) -> bytes:
        return self.seal(os.urandom(32), "key", owner)

    def rewrap(self, wrapped: bytes, owner: str, under: "Cipher") -> bytes:
        return under.seal(self.open(wrapped, "key", owner), "key", owner)

    def unwrap(self, wrapped: bytes, owner: str) -> "Cipher":
        return Cipher(self.open(wrapped, "key", owner))

    def digest(self, *parts: bytes) -> str:
        """A keyed hash, so that a stolen database cannot confirm a guess."""
        message = b"".join(hashlib.sha256(part).digest() for part in parts)
        return hmac.digest(hashlib.sha256(b"digest" + self._key).digest(), message, "sha256").hex()

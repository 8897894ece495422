"""PINs and passwords: argon2id over a keyed hash, which a stolen database cannot try guesses on."""

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from app.services.site import Site

_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


def hash_secret(site: Site, secret: str) -> str:
    return site.workers.run(lambda: _HASHER.hash(site.secret.digest(secret.encode())))


def matches(site: Site, stored: str, secret: str) -> bool:
    """Slow on purpose, so call it outside any transaction."""
    try:
        return site.workers.run(lambda: _HASHER.verify(stored, site.secret.digest(secret.encode())))
    except VerificationError:
        return False

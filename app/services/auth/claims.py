"""The role that a provider's claims give someone."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from app.policy.roles import Role
from app.services.core.errors import Forbidden
from app.settings import Settings

_LDAP_PART = re.compile(r"[A-Za-z]+ ?=")


def groups_by_role(settings: Settings) -> dict[Role, set[str]]:
    """An account has one role: the first here that its groups give it."""
    named = {
        Role.ADMIN: settings.oidc_admins,
        Role.ENROLLER: settings.oidc_enrollers,
        Role.AUDITOR: settings.oidc_auditors,
    }
    return {role: set(map(_comparable, _listed(text))) - {""} for role, text in named.items()}


def groups_in(settings: Settings, claims: Mapping[str, Any]) -> set[str] | None:
    """None if the claim is absent. Its name may be a path, as in realm_access.roles."""
    name = settings.oidc_groups_claim
    if (sent := _at(claims, name)) is None and name in claims.get("_claim_names", ()):
        detail = "You are in too many groups for the provider to list. Its admin can list fewer."
        raise Forbidden("too_many_groups", detail)  # Entra ID's overage
    if name == "email" and claims.get("email_verified") not in (True, "true"):
        return set()
    groups = sent if isinstance(sent, list | dict) else [sent]
    return None if sent is None else {_comparable(str(one)) for one in groups}


def role_of(settings: Settings, groups: set[str]) -> Role | None:
    return next((role for role, named in groups_by_role(settings).items() if named & groups), None)


def _at(claims: object, path: str) -> object:
    """A key may itself hold dots, as a URL does."""
    if not isinstance(claims, Mapping):
        return None
    if path in claims:
        return claims[path]
    inner = (_at(claims[key], path[len(key) + 1 :]) for key in claims if path.startswith(f"{key}."))
    return next((found for found in inner if found is not None), None)


def _listed(text: str) -> list[str]:
    """A JSON list, or names with commas between. The parts of an LDAP name stay together."""
    with suppress(ValueError):
        if isinstance(names := json.loads(text), list):
            return list(map(str, names))
    names, last = [], ""
    for part in _parts(text):
        has_ended = last.lower().startswith("dc=") and not part.lower().startswith("dc=")
        if _LDAP_PART.match(last) and _LDAP_PART.match(part) and not has_ended:
            names[-1] += f",{part}"
        else:
            names.append(part)
        last = part
    return names


def _parts(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"(?<!\\),", text)]


def _comparable(name: str) -> str:
    """LDAP names ignore letter case, and spaces after their commas."""
    parts = _parts(name)
    return ",".join(parts).casefold() if parts[1:] and all(map(_LDAP_PART.match, parts)) else name

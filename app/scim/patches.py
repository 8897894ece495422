"""Reading a request's JSON before the library does: its departures, and what it takes away."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_ONE_MEMBER = re.compile(r'members\[value eq "([^"]*)"]', re.IGNORECASE)


def parsed(body: bytes) -> dict[str, Any]:
    """Empty if it is not a JSON object, which the library then explains."""
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(body), dict):
            return found
    return {}


def standard(body: bytes) -> bytes:
    """Entra ID sends a `remove` with the value that it removes, which the library refuses."""
    document, is_changed = parsed(body), False
    for sent in _operations(document):
        one = _lower(sent)
        path, value = _path(one), one.get("value")
        if _op(one) != "remove" or not path or value is None:
            continue
        name = next(name for name in sent if name.lower() == "value")
        if path in ("members", "emails"):
            values = value if isinstance(value, list) else [value]
            sent[name] = [each if isinstance(each, dict) else {"value": each} for each in values]
        else:
            del sent[name]
        is_changed |= sent.get(name) != value
    return json.dumps(document).encode() if is_changed else body


def deactivates(document: dict[str, Any]) -> bool:
    """Whether the last word of a PUT or a PATCH on `active` is false."""
    said = [_lower(document).get("active")]
    for one in map(_lower, _operations(document)):
        if _op(one) in ("add", "replace"):
            values = {_path(one): one.get("value")} if _path(one) else _lower(one.get("value"))
            said += [value for name, value in values.items() if _attribute(name) == "active"]
    return str(said[-1]).lower() == "false"


def removed_members(document: dict[str, Any]) -> set[str]:
    """The ids that a PATCH removes from a group."""
    ids = set()
    for one in (one for one in map(_lower, _operations(document)) if _op(one) == "remove"):
        if named := _ONE_MEMBER.search(str(one.get("path"))):
            ids.add(named[1])
        elif _path(one) == "members" and isinstance(one.get("value"), list):
            ids |= {str(_lower(member).get("value")) for member in one["value"]}
    return ids


def _operations(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    listed = _lower(document).get("operations")
    return (one for one in (listed if isinstance(listed, list) else []) if isinstance(one, dict))


def _lower(value: object) -> dict[str, Any]:
    """SCIM's names ignore letter case."""
    return {name.lower(): each for name, each in value.items()} if isinstance(value, dict) else {}


def _op(operation: dict[str, Any]) -> str:
    return str(operation.get("op")).lower()


def _path(operation: dict[str, Any]) -> str:
    return _attribute(str(operation.get("path") or "").lower())


def _attribute(path: str) -> str:
    return re.sub(r"^urn:ietf:params:scim:schemas:core:2\.0:\w+:", "", path)

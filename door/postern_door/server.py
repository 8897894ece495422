"""Calls to the server. Only a prompt 200 is an answer."""

import time
from typing import Any
from urllib.parse import quote

import httpx

from postern_door.faults import SetupError, certificate_fault, describe


class Unreachable(ConnectionError):
    """The server is down or too slow. A refusal, `busy` or a bad certificate is not an outage."""


class Server:
    def __init__(self, url: str, door_id: str, key: str, timeout: float) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise SetupError("--url starts with https:// or http://.")
        base = f"{url.rstrip('/')}/v1/doors/{quote(door_id, safe='')}/"
        headers = {b"Authorization": f"Bearer {key.strip()}".encode()}
        try:
            self._http = httpx.Client(base_url=base, headers=headers, timeout=timeout)
        except httpx.InvalidURL as error:
            raise SetupError(f"--url cannot be read: {error}") from None
        self._timeout = timeout

    def post(self, path: str, **content: Any) -> dict[str, Any]:
        began = time.monotonic()
        try:
            reply = self._http.post(path, **content)
        except httpx.TransportError as error:
            if fault := certificate_fault(error):
                raise ConnectionError(f"the server was not asked, as {fault}") from None
            raise Unreachable(f"no answer from the server ({describe(error)})") from None
        if reply.status_code != 200:
            kind = Unreachable if reply.is_server_error and not _is_busy(reply) else ConnectionError
            raise kind(f"the server answered {reply.status_code} {reply.text[:200]}")
        if time.monotonic() - began > self._timeout:  # httpx times each read, not the whole
            raise Unreachable("the answer came too late")
        return reply.json()

    def close(self) -> None:
        self._http.close()


def _is_busy(reply: httpx.Response) -> bool:
    is_ours = reply.headers.get("content-type") == "application/problem+json"
    return is_ours and reply.json().get("code") == "busy"

"""Holding other requests back while a server that already answers doors loads the rest."""

import asyncio
import re

from starlette.types import ASGIApp, Receive, Scope, Send

_ANSWERED_FIRST = re.compile(r"/(healthz|readyz|v1/doors/[^/]+/(access|challenges/[^/]+))\Z")


class DoorsFirst:
    def __init__(self, app: ASGIApp, is_whole: asyncio.Event) -> None:
        self._app, self._is_whole = app, is_whole

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_early = scope["type"] == "http" and not self._is_whole.is_set()
        if is_early and not _ANSWERED_FIRST.search(scope["path"]):
            await self._is_whole.wait()
        await self._app(scope, receive, send)

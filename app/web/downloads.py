"""Replies that a browser saves as a file."""

import re
from collections.abc import AsyncIterable, Iterable
from urllib.parse import quote

from fastapi.responses import StreamingResponse

_TYPES = {"zip": "application/zip", "csv": "text/csv"}
NO_STORE = {"Cache-Control": "no-store"}


def download(content: Iterable[str | bytes] | AsyncIterable[str], name: str) -> StreamingResponse:
    name = re.sub(r"[^\w.-]+", "_", name)  # only what every file system allows
    in_ascii = re.sub(r"[^ -~]", "_", name)
    disposition = f'attachment; filename="{in_ascii}"'
    if not name.isascii():
        disposition += f"; filename*=UTF-8''{quote(name)}"
    headers = {"Content-Disposition": disposition, **NO_STORE}
    return StreamingResponse(content, headers=headers, media_type=_TYPES[name.rpartition(".")[2]])


def person_zip(archive: bytes, employee_id: str) -> StreamingResponse:
    return download([archive], f"person-{employee_id[:60]}.zip")

"""The frames of an MJPEG stream over HTTP (multipart/x-mixed-replace)."""

from collections.abc import Iterable, Iterator
from email.message import Message

from postern_door.cameras.camera import MAX_BYTES

_START, _END = b"\xff\xd8\xff", b"\xff\xd9"  # of a JPEG


def boundary_of(content_type: str) -> bytes | None:
    """None if it is no stream. Cameras disagree on whether the dashes belong to the boundary."""
    header = Message()
    header["Content-Type"] = content_type
    is_stream = header.get_content_maintype() == "multipart"
    return (header.get_boundary() or "").strip("-").encode() or None if is_stream else None


def frames(chunks: Iterable[bytes], boundary: bytes) -> Iterator[bytes]:
    part = bytearray()
    for chunk in chunks:
        searched = max(len(part) - len(boundary), 0)
        part += chunk
        while (end := part.find(boundary, searched)) >= 0:
            yield from _jpeg_in(part[:end])
            del part[: end + len(boundary)]
            searched = 0
        if part[-4:].rstrip().endswith(_END):  # the boundary may come only with the next frame
            yield from _jpeg_in(part)
            part.clear()
        if len(part) > MAX_BYTES:
            raise ValueError("a frame of its stream does not end")


def _jpeg_in(part: bytearray) -> list[bytes]:
    start, end = part.find(_START), part.rfind(_END)
    return [bytes(part[start : end + len(_END)])] if 0 <= start < end else []

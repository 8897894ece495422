"""A camera that answers a URL with one picture, or with an MJPEG stream."""

import ssl
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx

from postern_door.cameras import mjpeg
from postern_door.cameras.camera import MAX_BYTES, Camera, is_picture
from postern_door.faults import SetupError

_MOST_REDIRECTS = 5


class Snapshots(Camera):
    def __init__(self, url: str, timeout: float, certificate: Path | None) -> None:
        super().__init__(timeout, pause=0.03)
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            detail = "In a password, write # as %23, / as %2F and ? as %3F."
            raise SetupError(f"The camera's URL cannot be read. {detail}") from None
        self._login = address.username, address.password
        self._url = address.copy_with(userinfo=b"")
        self._http = httpx.Client(timeout=timeout, trust_env=False, verify=_trust(certificate))
        self._auth: httpx.Auth | None = None

    def work(self) -> None:
        reply = self._open()
        if any(self._login) and self._asks_for_login(reply):
            reply.close()
            # The password goes out in the clear only to a camera that does not offer Digest.
            offers = reply.headers.get_list("WWW-Authenticate")
            is_digest = any(offer.lower().startswith("digest ") for offer in offers)
            self._auth = (httpx.DigestAuth if is_digest else httpx.BasicAuth)(*self._login)
            reply = self._open()
        with closing(reply):
            if not reply.is_success:
                raise ConnectionError(f"it answered {reply.status_code} {reply.reason_phrase}")
            if boundary := mjpeg.boundary_of(reply.headers.get("content-type", "")):
                self._read_stream(reply, boundary)
            else:
                self._read_picture(reply)

    def _open(self) -> httpx.Response:
        """Follow redirects here, because Digest must sign each address anew."""
        url = self._url
        for _ in range(_MOST_REDIRECTS):
            request = self._http.build_request("GET", url, headers={"Cache-Control": "no-cache"})
            is_the_camera = url.host == self._url.host and url.scheme in (self._url.scheme, "https")
            auth = self._auth if is_the_camera else None
            reply = self._http.send(request, stream=True, auth=auth)
            if not reply.next_request:
                return reply
            reply.close()
            url = reply.next_request.url
        raise ConnectionError("it redirects without end")

    def _asks_for_login(self, reply: httpx.Response) -> bool:
        """Some cameras redirect to a sign-in page in place of a 401."""
        is_a_page = reply.headers.get("content-type", "").startswith("text/html")
        return reply.status_code in (401, 403) or (is_a_page and reply.url != self._url)

    def _read_picture(self, reply: httpx.Response) -> None:
        data, deadline = bytearray(), time.monotonic() + self._timeout
        for chunk in reply.iter_bytes():
            data += chunk
            if len(data) > MAX_BYTES or time.monotonic() > deadline:
                raise ValueError("the snapshot does not end")
        if not is_picture(bytes(data)):
            raise ValueError("its answer is not a picture")
        self._offer(partial(bytes, data))

    def _read_stream(self, reply: httpx.Response, boundary: bytes) -> None:
        for frame in mjpeg.frames(reply.iter_bytes(), boundary):
            if self._stop.is_set():
                return
            self._offer(partial(bytes, frame))

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        self._http.close()


def _trust(certificate: Path | None) -> ssl.SSLContext:
    """The system's authorities or SSL_CERT_FILE, or else this one certificate."""
    try:
        context = ssl.create_default_context(cafile=certificate)
    except OSError as error:
        raise SetupError(f"--camera-cert cannot be read as PEM: {error}") from None
    if certificate:  # a camera's own seldom names the address at which it is reached
        context.check_hostname, context.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
    return context

"""A wrong option stops the controller at its start. Any later fault is logged, and outlived."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

log = logging.getLogger("postern")


class SetupError(Exception):
    """The options do not describe a door that can run."""


def certificate_fault(error: BaseException | None) -> str | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message})"
    return certificate_fault(error.__cause__ or error.__context__) if error else None


def describe(error: httpx.HTTPError) -> str:
    """Only a failure to connect is quoted. Other messages may hold a camera's password."""
    detail = f": {error}" if isinstance(error, httpx.ConnectError) else ""
    return certificate_fault(error) or type(error).__name__ + detail


class FaultLog:
    """Logs the faults of a task that repeats, once each until the task has worked again."""

    def __init__(self, prefix: str) -> None:
        self._prefix, self._last = prefix, ""

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            fault = describe(error) if isinstance(error, httpx.HTTPError) else str(error)
            if fault != self._last:
                log.warning("%s: %s", self._prefix, fault)
            self._last = fault

    def clear(self) -> None:
        self._last = ""

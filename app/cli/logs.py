"""The server's log, on standard error: JSON lines, or plain ones at a terminal."""

import logging
import sys

from structlog.dev import ConsoleRenderer, plain_traceback
from structlog.processors import JSONRenderer, TimeStamper, add_log_level, format_exc_info
from structlog.stdlib import ExtraAdder, ProcessorFormatter

_FIELDS = ("event_id", "door", "decision", "reason", "ms")  # no other `extra` is written


def configure_logs() -> None:
    # Richer tracebacks would print local variables, such as keys.
    plain = ConsoleRenderer(exception_formatter=plain_traceback)
    formatter = ProcessorFormatter(
        processor=plain if sys.stderr.isatty() else JSONRenderer(),
        foreign_pre_chain=[add_log_level, TimeStamper("iso"), ExtraAdder(_FIELDS), format_exc_info],
    )
    (handler := logging.StreamHandler()).setFormatter(formatter)
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for name in ("postern", "uvicorn"):
        logging.getLogger(name).setLevel(logging.INFO)

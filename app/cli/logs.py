"""The server's log, on standard error: JSON lines, or plain ones at a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

_FIELDS = ("event_id", "door", "decision", "reason", "ms")  # no other `extra` is written


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="microseconds")
        line = {"event": record.getMessage(), "level": record.levelname.lower()}
        line |= {"timestamp": time.replace("+00:00", "Z"), **_facts(record)}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _PlainLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        facts = (f"{name}={value}" for name, value in _facts(record).items())
        return " ".join([self.formatTime(record), record.levelname, record.message, *facts])


def _facts(record: logging.LogRecord) -> dict[str, str]:
    return {name: getattr(record, name) for name in _FIELDS if hasattr(record, name)}


def configure_logs() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainLines() if sys.stderr.isatty() else _JsonLines())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for name in ("postern", "uvicorn"):
        logging.getLogger(name).setLevel(logging.INFO)

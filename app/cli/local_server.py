"""A real server in a child process, for the demo, the tests and the benchmarks."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from ml.types import InputError

# These settings would point a temporary server at a real site's data.
_SITE_SETTINGS = [
    f"POSTERN_{name}"
    for name in ("DATABASE_URL", "ENCRYPTION_KEY_FILE", "ADMIN_KEY", "CHECKPOINT_FILE")
]
_TLS_SETTINGS = ["POSTERN_TLS_CERT", "POSTERN_TLS_KEY"]


@dataclass(frozen=True)
class LocalServer:
    url: str
    admin_key: str
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def first_account_link(self) -> str:
        return re.findall(r"\S+/console/welcome/\S+", self.log.read_text())[-1]


@contextmanager
def local_server(data_dir: Path, **settings: object) -> Iterator[LocalServer]:
    """`settings` are POSTERN_* variables, by their lower-case names."""
    port = free_port()
    chosen = {f"POSTERN_{k.upper()}": str(v) for k, v in {"data_dir": data_dir, **settings}.items()}
    left_out = _SITE_SETTINGS + _TLS_SETTINGS
    inherited = {k: v for k, v in os.environ.items() if k.upper() not in left_out}
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    url, log = f"http://127.0.0.1:{port}", data_dir / "server.log"
    command = [sys.executable, "-P", "-m", "app.cli", "serve", "--port", str(port)]
    with log.open("ab") as output:
        process = subprocess.Popen(command, env=inherited | chosen, stdout=output, stderr=output)
    try:
        while not _is_ready(port):
            if process.poll() is not None:
                raise InputError(f"The server did not start:\n{log.read_text()}")
            time.sleep(0.02)
        yield LocalServer(url, (data_dir / "admin.key").read_text().strip(), process, log)
    finally:
        process.terminate()
        process.wait()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_ready(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", port, 5)) as server:
        server.request("GET", "/readyz")
        return server.getresponse().status == 200
    return False

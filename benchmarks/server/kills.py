"""One server on SQLite under mixed load, killed again and again; then what was lost."""

import gc
import logging
import multiprocessing
import random
import secrets
import time
from multiprocessing.process import BaseProcess
from pathlib import Path

import httpx
import psutil
import uvicorn
from pydantic import SecretStr

from app.cli.local_server import free_port
from app.db.database import Database, sqlite_url
from app.main import create_app
from app.settings import Settings
from benchmarks.faces import MODEL_DIR, print_table
from benchmarks.server.faults import Load
from ml.progress import track
from scripts.cluster import wait_until

# Each server is forked from a process that has done the imports, and nothing else.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        __name__,
        "benchmarks.server.neighbours",
        "benchmarks.server.scale",
        "sqlalchemy.dialects.sqlite",
        "typer",
    ]
)


def _serve(settings: Settings, port: int) -> None:
    logging.getLogger("postern").setLevel(logging.ERROR)
    gc.disable()  # as `postern serve` does while it loads, and this one lives for a second
    uvicorn.run(create_app(settings), port=port, log_level="error")


def measure(folder: Path, kills: int) -> None:
    key, port = secrets.token_urlsafe(), free_port()
    settings = Settings(
        data_dir=folder,
        database_url=None,
        model_dir=MODEL_DIR,
        admin_key=SecretStr(key),
        download_liveness=False,
    )
    url, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {key}"}
    http = httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)

    def start() -> BaseProcess:
        (server := _FORKS.Process(target=_serve, args=(settings, port), daemon=True)).start()
        return server

    def kill(server: BaseProcess) -> float:
        """Returns the CPU seconds that it had used."""
        if not server.is_alive():
            raise ChildProcessError("The server stopped by itself.")
        used = sum(psutil.Process(server.pid).cpu_times()[:2])
        server.kill()
        server.join()
        return used

    server = start()
    wait_until(lambda: http.get("/readyz").is_success)
    with (load := Load(http, guests=1)).running():
        began, own, used = time.monotonic(), time.process_time(), []
        for number in track(range(kills), "Killing"):
            if number % 10 != 9:  # one in ten dies as it starts, or recovers its log
                load.wait_for_a_decision()
            time.sleep(random.uniform(0, 0.4))
            used.append(kill(server))
            server = start()
        seconds, cpu = time.monotonic() - began, time.process_time() - own + sum(used[1:])
        load.wait_for_a_decision()
    server.terminate()
    server.join()
    damage = Database(sqlite_url(settings.database_file)).find_damage(thorough=True)
    print_table(
        [load.losses(f"{kills} kill -9s on SQLite", settings) | {"File": damage or "whole"}]
    )
    print(f"Each kill took {seconds / kills:.1f} s, and {cpu / kills:.1f} s of CPU.\n")

"""A throwaway PostgreSQL server, for the tests and the benchmarks."""

import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from app.cli.local_server import free_port

ROOT = Path(__file__).resolve().parent.parent
_OWNER = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root


def find_pg_ctl() -> str | None:
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    return shutil.which("pg_ctl") or (str(debians[-1]) if debians else None)


@dataclass(frozen=True)
class Postgres:
    folder: Path
    port: int

    @property
    def password_file(self) -> Path:
        return self.folder / "password"

    def control(self, *arguments: str) -> None:
        command = [str(find_pg_ctl()), "--silent", "-D", "data", "-l", "log", *arguments]
        subprocess.run(command, user=_OWNER, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        self.control("start", "-o", f"-h 127.0.0.1 -p {self.port} -k '' -N 300")

    def crash(self) -> None:
        self.control("stop", "--mode", "immediate")

    def new_database(self) -> str:
        """Its URL."""
        server = f"postern:{self.password_file.read_text()}@127.0.0.1:{self.port}"
        with psycopg.connect(f"postgresql://{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'site_{uuid.uuid4().hex}')}")
        return f"postgresql+psycopg://{server}/{name}"


@contextmanager
def postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder), free_port())
        subprocess.run(["sh", ROOT / "deploy/make-password.sh", server.password_file], check=True)
        if _OWNER:
            shutil.chown(folder, _OWNER)
        options = "-U postern -A scram-sha-256 --pwfile password -E UTF8 --no-sync"
        server.control("initdb", "-o", options)
        server.start()
        try:
            yield server
        finally:
            server.crash()

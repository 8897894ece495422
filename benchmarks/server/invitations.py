"""A door's decisions while 10,000 people are invited by email, with the server killed halfway."""

import multiprocessing
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import typer
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import Envelope

from app.cli.local_server import LocalServer, free_port, local_server
from app.policy.roles import HOST
from app.services.core.uploads import Upload
from app.services.doors.doors import NewDoor, create_door
from app.services.people.changes import add_person
from app.services.people.enrolment import NewEmployee, enrol
from app.services.recognition.engine import Engine
from app.services.storage.store import Store
from app.settings import Settings
from benchmarks import faces
from benchmarks.serving import REAL_PEOPLE, Building, camera_frame, people

_AT_THE_DOOR, _QUIET_SECONDS, _PAUSE = 10, 12, 0.2


class _Inbox:
    def __init__(self, file: Path) -> None:
        self._file = file.open("a", buffering=1)

    async def handle_DATA(self, _server: object, _session: object, envelope: Envelope) -> str:
        print(*envelope.rcpt_tos, file=self._file)
        return "250 OK"


def _receive(port: int, file: Path) -> None:
    Controller(_Inbox(file), "127.0.0.1", port).start()
    threading.Event().wait()


def _site(folder: Path, size: int) -> Building:
    store = Store(Settings(data_dir=folder, model_dir=faces.MODEL_DIR))
    with closing(store), closing(Engine(store)) as engine:
        for number, paths in enumerate(people()[:_AT_THE_DOOR]):
            photos = [Upload(paths[0].read_bytes(), "photos")]
            enrol(engine, HOST, NewEmployee(id=f"r{number}", name="Staff", consent=True), photos)
        with store.writing() as write:
            for number in range(size):
                add_person(write, f"p{number}", f"Person {number}").email = f"p{number}@example.com"
        door = NewDoor.model_validate(
            {"id": "d", "name": "Door", "liveness": "off", "lockout": False}
        )
        return Building(folder, create_door(store, HOST, door).key)


def measure(folder: Path, size: int) -> None:
    building, inbox, port = _site(folder / "site", size), folder / "inbox", free_port()
    inbox.touch()
    receiver = multiprocessing.get_context("spawn").Process(
        target=_receive, args=(port, inbox), daemon=True
    )
    receiver.start()
    times: dict[str, list[float]] = {"Quiet": [], "While inviting": []}
    answers, numbers = Counter[str](), count()

    def received() -> list[str]:
        return inbox.read_text().split()

    def serving() -> AbstractContextManager[LocalServer]:
        mail = {"smtp_host": "127.0.0.1", "smtp_port": port, "smtp_security": "none"}
        mail |= {"smtp_from": "doors@example.com", "public_url": "https://doors.example.com"}
        return local_server(building.folder, model_dir=faces.MODEL_DIR, device="cpu", **mail)

    def knock_until(server: LocalServer, name: str, is_over: Callable[[], bool]) -> None:
        knock = building.knocker(server)
        while not is_over():
            visit, person = divmod(next(numbers), _AT_THE_DOOR)
            frame, began = camera_frame(visit * REAL_PEOPLE + person), time.perf_counter()
            answers[knock(frame).get("decision", "error")] += 1
            times[name].append(1000 * (time.perf_counter() - began))
            time.sleep(_PAUSE)

    def quiet(server: LocalServer) -> None:
        end = time.monotonic() + _QUIET_SECONDS
        knock_until(server, "Quiet", lambda: time.monotonic() > end)

    with serving() as server:
        quiet(server)
        key, began = {"Authorization": f"Bearer {server.admin_key}"}, time.monotonic()
        httpx.post(f"{server.url}/v1/invitations", headers=key, trust_env=False).raise_for_status()
        queuing = time.monotonic() - began
        knock_until(server, "While inviting", lambda: len(received()) >= size // 2)
        server.process.kill()
    with serving() as server:
        # The batch that was leased at the kill comes last, after a pause that is not timed.
        knock_until(server, "While inviting", lambda: len(set(received())) >= size - 50)
        deadline = time.monotonic() + 90
        while len(set(received())) < size and time.monotonic() < deadline:
            time.sleep(0.5)
        seconds = time.monotonic() - began
        quiet(server)
    receiver.terminate()
    faces.print_table(
        [
            {
                "A door": name,
                "Attempts": len(each),
                "Median ms": f"{np.median(each):.0f}",
                "Times the quiet one": f"{np.median(each) / np.median(times['Quiet']):.2f}",
                "95th percentile ms": f"{np.percentile(each, 95):.0f}",
            }
            for name, each in times.items()
        ]
    )
    reached = len(set(received()))
    print(
        f"{reached:,} of {size:,} people got their email, and {len(received()) - reached} "
        f"came twice. Queuing took {queuing:.2f} s, and sending {seconds:.0f} s with the restart. "
        f"The door answered {dict(answers)}."
    )


def main(size: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), size)


if __name__ == "__main__":
    typer.run(main)

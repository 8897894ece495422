"""Sites of a given size, camera frames for them, and a client that costs little."""

import io
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from app.cli.local_server import LocalServer, local_server
from app.policy.doors import LivenessMode
from app.policy.roles import HOST
from app.services.core.errors import Refusal
from app.services.core.uploads import Upload
from app.services.doors.doors import NewDoor, create_door
from app.services.people.enrolment import NewEmployee, enrol
from app.services.recognition.engine import Engine
from app.services.storage.store import Store
from app.settings import Settings
from benchmarks import faces
from benchmarks.server.synthetic import add_people
from ml.evaluation.embedded import embed_photos
from ml.types import Floats

REAL_PEOPLE = 100  # the rest of a site is synthetic


@cache
def people() -> list[list[Path]]:
    return [photos for photos in faces.lfw("peopleDevTrain").values() if len(photos) > 3]


def camera_frame(number: int, size: tuple[int, int] = (640, 480)) -> bytes:
    """Of someone enrolled. The first 20,000 differ, so that none counts as a repeat."""
    visit, person = divmod(number, REAL_PEOPLE)
    frame, buffer, side = Image.new("RGB", size, "grey"), io.BytesIO(), min(size)
    place = (8 * (visit % 20), 6 * (visit // 20 % 10))
    frame.paste(Image.open(people()[person][3]).resize((side, side)), place)
    frame.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


@cache
def _real_embeddings() -> Floats:
    paths = [photos[0] for photos in faces.lfw("peopleDevTrain").values()][:500]
    found = embed_photos(faces.recogniser(), paths, faces.SETTINGS.threads, None, set())
    return found.embeddings[found.has_face].mean(axis=1)


@dataclass(frozen=True)
class Building:
    folder: Path
    door_key: str
    database_url: str = ""

    @classmethod
    def make(cls, folder: Path, size: int, database_url: str = "") -> "Building":
        real = _real_embeddings()
        store = Store(
            Settings(data_dir=folder, model_dir=faces.MODEL_DIR, database_url=database_url)
        )
        with closing(store), closing(Engine(store)) as engine:
            enrolled = sum(_enrol(engine, number) for number in range(REAL_PEOPLE))
            rng = np.random.default_rng(0)
            add_people(
                engine, rng.multivariate_normal(real.mean(0), np.cov(real.T), size - enrolled)
            )
            # `log` does all the work of liveness, and lets these photos reach a grant.
            liveness = LivenessMode.LOG if engine.texture else LivenessMode.OFF
            door = NewDoor(id="d", name="Door", liveness=liveness, lockout=False)
            for name in ("blink", "empty", "still"):  # with default settings
                create_door(store, HOST, NewDoor(id=name, name=name))
            return cls(folder, create_door(store, HOST, door).key, database_url)

    def copy(self, name: str) -> "Building":
        return Building(shutil.copytree(self.folder, self.folder.with_name(name)), self.door_key)

    @contextmanager
    def serving(self, threads: int) -> Iterator[LocalServer]:
        settings = {"model_dir": faces.MODEL_DIR, "device": "cpu", "rate_limit": 10**6}
        settings |= {"database_url": self.database_url} if self.database_url else {}
        with local_server(self.folder, threads=threads, **settings) as server:
            yield server

    def knocker(self, server: LocalServer) -> Callable[..., dict[str, Any]]:
        connection = HTTPConnection(server.url.removeprefix("http://"), timeout=60)
        idle_since = 0.0

        def knock(frame: bytes, door: str = "d", visit: str | None = None) -> dict[str, Any]:
            nonlocal idle_since
            if time.monotonic() - idle_since > 3:  # the server drops an idle connection
                connection.close()
            headers = {
                "Authorization": f"Bearer {self.door_key if door == 'd' else server.admin_key}"
            }
            headers |= {"X-Visit": visit, "X-Near": "0.2"} if visit else {}
            connection.request("POST", f"/v1/doors/{door}/access", frame, headers)
            reply, idle_since = json.load(connection.getresponse()), time.monotonic()
            return reply

        return knock


def _enrol(engine: Engine, number: int) -> bool:
    photos = [Upload(path.read_bytes(), "photos") for path in people()[number][:3]]
    try:
        enrol(engine, HOST, NewEmployee(id=f"r{number}", name="Staff", consent=True), photos)
    except Refusal:
        return False
    return True


def medians_in_turn(work: dict[str, Callable[[int], object]], count: int) -> dict[str, float]:
    """Milliseconds. They take turns, so that all meet the same machine."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for number in range(count):
        for name, one in work.items():
            began = time.perf_counter()
            one(number)
            times[name].append(1000 * (time.perf_counter() - began))
    return {name: float(np.median(each[count // 10 :])) for name, each in times.items()}

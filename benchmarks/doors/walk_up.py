"""MUCT's people walk up to doors: H.264 through mediamtx, the real controller, and 100 staff.

It plays in real time, at several doors at once, and counts the pulses on each relay's mock pin.
"""

import tempfile
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate
from pathlib import Path

import cv2
import httpx
import numpy as np
import typer
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from app.cli.client import files
from app.cli.local_server import free_port, local_server
from benchmarks import faces
from benchmarks.doors.walk_up_scenes import FACE_AT_ONE_METRE, Actor, Photo, Walker, render
from postern_door.assembly import assemble
from postern_door.options import Options
from scripts.rtsp import Pixels, camera_url, rtsp_camera

_STAFF = 100
_AT_DOOR, _STAY, _GAP = 0.65, 2.0, 2.5  # metres; seconds there; seconds between scenes
_RANGE = FACE_AT_ONE_METRE / Options.near


@dataclass
class Scene:
    kind: str
    walkers: Sequence[Actor]
    employee: str | None = None  # who should get in
    gap: float = _GAP  # seconds with nobody there, after it
    began: float = 0.0
    pulses: list[float] = field(default_factory=list)  # seconds after it began
    events: list[dict] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return max(walker.seconds for walker in self.walkers) + self.gap


def _scenes(staff: dict[str, list[Photo]], strangers: list[list[Photo]]) -> list[Scene]:
    scenes, colleagues = [], list(staff.values())
    for n, (name, photos) in enumerate(staff.items()):
        kind, walkers = "Staff alone", [Walker(photos, _AT_DOOR, _STAY)]
        if n % 5 == 1:
            kind = "Staff, with a colleague behind at 1.6 m"
            walkers = [Walker(colleagues[n - 1], 1.6, _STAY + 1, 0.15), *walkers]
        elif n % 20 == 2:
            kind, walkers = "Staff who stay for 15 s", [Walker(photos, _AT_DOOR, 15)]
        scenes.append(Scene(kind, walkers, name))
    for n, photos in enumerate(strangers[:15]):
        walkers = [Walker(colleagues[5 * n], 1.6, _STAY + 2, 0.15), Walker(photos, _AT_DOOR, _STAY)]
        scenes.append(Scene("A stranger, with staff behind at 1.6 m", walkers))
        scenes.append(Scene("Staff who stop at 1.4 m", [Walker(colleagues[5 * n + 3], 1.4, _STAY)]))
    return [scenes[n] for n in np.random.default_rng(0).permutation(len(scenes))]


def play(
    http: httpx.Client, pins: MockFactory, pin: int, scenes: list[Scene], liveness: str = "off"
) -> None:
    door, port, stop = f"d{pin}", free_port(), threading.Event()
    key = http.post("/v1/doors", json={"id": door, "name": "Door", "liveness": liveness}).json()[
        "key"
    ]
    options = Options(door, key, str(http.base_url), camera=camera_url(port), relay=pin, pulse=0.05)
    playing = Scene("", [], began=time.monotonic())

    def picture() -> Pixels:
        return render(playing.walkers, time.monotonic() - playing.began)

    with rtsp_camera(port, picture), assemble(options) as controller:

        def control() -> None:
            while not stop.is_set():
                controller.step()

        (thread := threading.Thread(target=control)).start()
        time.sleep(6 + pin)  # for the stream to start, and so that the doors are out of step
        for scene in scenes:
            pins.pin(pin).clear_states()
            scene.began = time.monotonic()
            playing = scene
            time.sleep(scene.seconds)
            changes = pins.pin(pin).states
            times = accumulate(change.timestamp for change in changes)
            scene.pulses = [t for t, change in zip(times, changes, strict=True) if change.state]
        time.sleep(_GAP)
        stop.set()
        thread.join()
    # A visit may be logged after its person has left, so it belongs to the scene that it began in.
    for event in http.get("/v1/events", params={"door_id": door, "limit": 200}).json()["items"]:
        ago = time.time() - datetime.fromisoformat(event["time"]).timestamp()
        began = time.monotonic() - ago - event["details"]["visit"]["seconds"]
        next(scene for scene in reversed(scenes) if scene.began <= began).events.append(event)


def report(scenes: list[Scene]) -> None:
    table: list[dict[str, object]] = []
    for kind in sorted({scene.kind for scene in scenes}):
        own = [scene for scene in scenes if scene.kind == kind]
        counts = Counter(min(len(scene.pulses), 2) for scene in own)
        events = [(scene, event) for scene in own for event in scene.events]
        granted = [s.employee == e["employee"]["id"] for s, e in events if e["decision"] == "grant"]
        others = Counter(f"{e['decision']} {e['reason']}" for _, e in events)
        del others["grant matched"]
        table.append(
            {"Scene": kind, "Visits": len(own)}
            | {"No pulse": counts[0], "One": counts[1], "More": counts[2]}
            | {"For someone else": granted.count(False), "Other log lines": dict(others)}
        )
    faces.print_table(table)
    for scene in scenes:
        if scene.employee and (len(scene.pulses), len(scene.events)) != (1, 1):
            told = [
                (e["reason"], e["score"], e["threshold"], e["details"].get("visit"))
                for e in scene.events
            ]
            print(f"{len(scene.pulses)} pulses for person {scene.employee}: {told}")
    opened = [scene for scene in scenes if scene.employee and scene.pulses]
    waits = [scene.pulses[0] - scene.walkers[-1].reaches(_RANGE) for scene in opened]
    least, median, high, most = np.percentile(waits, [0, 50, 95, 100])
    print(f"Seconds from in range to the pulse: median {median:.2f}, ", end="")
    print(f"95th percentile {high:.2f}, from {least:.2f} to {most:.2f}.")


def main(muct: Path, doors: int = 2, tune: bool = False, scenes: int = 130) -> None:
    """MUCT is its `jpg` folder. --tune takes the people on whom settings may be chosen."""
    cv2.setNumThreads(1)
    Device.pin_factory = pins = MockFactory()
    recogniser, staff, strangers = faces.recogniser(), dict[str, list[Photo]](), []
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder), model_dir=faces.MODEL_DIR) as server,
        httpx.Client(
            base_url=server.url, headers={"Authorization": f"Bearer {server.admin_key}"}, timeout=60
        ) as http,
        ThreadPoolExecutor(doors) as pool,
    ):
        for name, paths in faces.muct(muct, odd=not tune).items():
            # They enrol from their first shot, and walk up in the five views of their second.
            photos = [Photo.read(recogniser, path) for path in paths[3:8]]
            if len(staff) == _STAFF:
                strangers.append(photos)
                continue
            fields = {"id": name, "name": "Staff", "consent": "true"}
            reply = http.post("/v1/employees", data=fields, files=files("photos", paths[:3]))
            if reply.is_success:
                staff[name] = photos
            else:
                print(f"Not enrolled: {name}, {reply.json()['detail']}")
        chosen = _scenes(staff, strangers)[:scenes]
        for run in [pool.submit(play, http, pins, 4 + n, chosen[n::doors]) for n in range(doors)]:
            run.result()
    report(chosen)


if __name__ == "__main__":
    typer.run(main)

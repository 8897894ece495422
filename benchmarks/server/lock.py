"""The share of a visit's time that is spent under the site's lock, on PostgreSQL."""

import re
import time
from pathlib import Path

import httpx

from benchmarks import faces
from benchmarks.doors.presentations import eyes_closed
from benchmarks.serving import Building, camera_frame
from ml.vision.decode import decode
from scripts.postgres import postgres

_VISITS = 40
_BEFORE_THE_BLINK, _AFTER_THE_GRANT = 10, 5  # frames: a second of waiting, and two of leaving


def measure(folder: Path) -> None:
    detector, spent, granted = faces.recogniser().detector, 0.0, 0
    with postgres() as database:
        building = Building.make(folder, 1000, database.new_database())
        with building.serving(threads=1) as server:
            knock = building.knocker(server)
            for number in range(_VISITS):
                photo = decode(still := camera_frame(number))
                closed = eyes_closed(photo, detector)
                frames = [*[still] * _BEFORE_THE_BLINK, closed, *[still] * (1 + _AFTER_THE_GRANT)]
                began = time.perf_counter()
                replies = [knock(frame, "blink", str(number)) for frame in frames]
                spent += time.perf_counter() - began
                granted += any(reply["decision"] == "grant" for reply in replies)
            key = {"Authorization": f"Bearer {server.admin_key}"}
            metrics = httpx.get(f"{server.url}/metrics", headers=key, trust_env=False).text
    locked = float(re.findall(r'postern_stage_seconds_sum\{stage="lock"\} (\S+)', metrics)[0])
    print(f"{granted} of {_VISITS} visits were granted. Each took {1000 * spent / _VISITS:.0f} ms.")
    print(f"A granted one held the lock for at most {1000 * locked / granted:.1f} ms.")
    share = (locked / granted) / (spent / _VISITS)
    print(f"That is {share:.1%}, so the lock is full at {1 / share:.0f} busy cores.\n", flush=True)

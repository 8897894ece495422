"""A whole HTTP decision beside the face_recognition recipe on dlib, each on one thread.

Needs the `benchmark` extra. Liveness is included if POSTERN_MODEL_DIR holds its weights.
"""

import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dlib
import httpx
import numpy as np
from PIL import Image

from app.cli.client import files
from app.cli.local_server import local_server
from benchmarks.faces import ASSETS, MODEL_DIR, lfw, print_table
from ml.models.downloads import RESNET29

_ENROLLED, _FRAMES, _WARM_UP = 100, 60, 5


def camera_frame(path: Path) -> bytes:
    frame, buffer = Image.new("RGB", (640, 480), "grey"), io.BytesIO()
    frame.paste(Image.open(path).resize((480, 480)), (80, 0))
    frame.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def recipe() -> Callable[[bytes], object]:
    detect = dlib.get_frontal_face_detector()
    landmarks = dlib.shape_predictor(str(ASSETS / "peer" / "shape_predictor_5_face_landmarks.dat"))
    network = dlib.face_recognition_model_v1(str(ASSETS / "models" / RESNET29.name))

    def embed(frame: bytes) -> object:
        pixels = np.array(Image.open(io.BytesIO(frame)))
        return [
            network.compute_face_descriptor(pixels, landmarks(pixels, box))
            for box in list(detect(pixels, 1))[:1]
        ]

    return embed


def main() -> None:
    people = [photos for photos in lfw("peopleDevTrain").values() if len(photos) > 3][:_ENROLLED]
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder), model_dir=MODEL_DIR, threads=1, device="cpu") as server,
        httpx.Client(
            base_url=server.url, headers={"Authorization": f"Bearer {server.admin_key}"}, timeout=60
        ) as http,
    ):
        for number, photos in enumerate(people):
            fields = {"id": str(number), "name": "Staff", "consent": "true"}
            http.post("/v1/employees", data=fields, files=files("photos", photos[:3]))
        # `log` does all the work of liveness, and lets these photos reach a grant.
        liveness = "log" if http.get("/readyz").json()["liveness"] else "off"
        door = http.post("/v1/doors", json={"id": "d", "name": "Door", "liveness": liveness}).json()
        http.headers["Authorization"] = f"Bearer {door['key']}"
        decisions = []

        def postern(frame: bytes) -> None:
            decisions.append(http.post("/v1/doors/d/access", content=frame).json()["decision"])

        peers = {"face_recognition recipe": recipe(), f"Postern, liveness {liveness}": postern}
        times: dict[str, list[float]] = {name: [] for name in peers}
        for photos in people[: _FRAMES + _WARM_UP]:
            frame = camera_frame(photos[3])
            for name, work in peers.items():  # in turn, so that both meet the same machine
                began = time.perf_counter()
                work(frame)
                times[name].append(1000 * (time.perf_counter() - began))
    medians = {name: float(np.median(each[_WARM_UP:])) for name, each in times.items()}
    peer = medians["face_recognition recipe"]
    print_table(
        [
            {"": n, "Median ms": f"{ms:.1f}", "Speed": f"{peer / ms:.2f}x"}
            for n, ms in medians.items()
        ]
    )
    print(f"{decisions.count('grant')} of {len(decisions)} frames were granted.")


if __name__ == "__main__":
    main()

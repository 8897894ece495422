"""A whole HTTP decision beside two peers that only detect and embed, each on one thread."""

import io
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import dlib
import numpy as np
import onnx
from PIL import Image

from benchmarks import faces
from benchmarks.doors.presentations import jpeg
from benchmarks.serving import REAL_PEOPLE, Building, camera_frame, medians_in_turn
from ml.runtime.downloads import RESNET29, SFACE, YUNET
from ml.vision.liveness.texture import TextureCheck

_FRAMES, _CLIENTS = 200, 4
_POSTERN = "Postern's decision, over HTTP"
_WAITING, _EMPTY = "A frame that waits for a blink", "An empty frame that has changed"


def recipe() -> Callable[[bytes], object]:
    detect, models = dlib.get_frontal_face_detector(), faces.ASSETS
    landmarks = dlib.shape_predictor(str(models / "peer" / "shape_predictor_5_face_landmarks.dat"))
    network = dlib.face_recognition_model_v1(str(models / "models" / RESNET29.name))

    def embed(frame: bytes) -> object:
        pixels = np.array(Image.open(io.BytesIO(frame)))
        return [
            network.compute_face_descriptor(pixels, landmarks(pixels, box))
            for box in list(detect(pixels, 1))[:1]
        ]

    return embed


def opencv() -> Callable[[bytes], object]:
    """Its own YuNet at 320x240 and its own SFace, from the files that Postern uses."""
    cv2.setNumThreads(1)
    detector = cv2.FaceDetectorYN.create(str(faces.MODEL_DIR / YUNET.name), "", (320, 240), 0.6)
    graph = onnx.load(faces.MODEL_DIR / SFACE.name)
    del graph.graph.input[1:]  # the file also lists its weights as inputs, which OpenCV refuses
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(graph, file.name)
        network = cv2.FaceRecognizerSF.create(file.name, "")

    def embed(frame: bytes) -> object:
        pixels = cv2.imdecode(np.frombuffer(frame, np.uint8), cv2.IMREAD_COLOR)
        assert pixels is not None
        face = detector.detect(cv2.resize(pixels, (320, 240)))[1][0]
        return network.feature(network.alignCrop(pixels, 2 * face))

    return embed


def bare_networks() -> dict[str, Callable[[int], object]]:
    recogniser, rng = faces.recogniser(), np.random.default_rng(0)
    photo = rng.integers(0, 256, (1, 128, 160, 3), np.uint8)
    face, crops = (rng.random(shape, np.float32) for shape in ((1, 3, 112, 112), (2, 3, 80, 80)))
    texture = TextureCheck.load(faces.MODEL_DIR)
    return {
        "Its detector, bare": lambda _: recogniser.detector._network(photo),
        "Its embedder with 8 samples, bare": lambda _: recogniser.embed._network(face),
        "Its texture networks, bare": lambda _: texture._network(crops),
    }


def _empty_hall(number: int) -> bytes:
    rng = np.random.default_rng(number)
    hall = cv2.resize(rng.integers(90, 170, (6, 8, 3), np.uint8), (640, 480))
    return jpeg((hall + rng.normal(0, 2, hall.shape)).astype(np.uint8))


def _vector_instructions() -> str:
    flags = set(re.findall(r"\w+", Path("/proc/cpuinfo").read_text()))
    known = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "amx_int8", "asimd", "asimddp")
    return ", ".join(flag for flag in known if flag in flags)


def _on_frame(work: Callable[[bytes], object], frames: list[bytes], number: int) -> object:
    return work(frames[number])


@contextmanager
def _on_one_core() -> Iterator[None]:
    """Left two, the server would wake on an idle and slower one, while the peers keep theirs."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    yield
    os.sched_setaffinity(0, cores)


def _frames_a_second(building: Building, door: str, frames: list[bytes], visits: int) -> float:
    """From several doors at once, to a server with two threads. Its clients share the cores."""

    def send(client: int) -> None:
        knock = building.knocker(server)
        for number, frame in enumerate(frames):
            knock(frame, door, f"{client} {number * visits // len(frames)}")

    with building.serving(threads=2) as server, ThreadPoolExecutor(_CLIENTS) as clients:
        list(clients.map(send, range(-_CLIENTS, 0)))  # so that both threads are warm
        began = time.perf_counter()
        list(clients.map(send, range(_CLIENTS)))
        return _CLIENTS * len(frames) / (time.perf_counter() - began)


def measure(building: Building) -> None:
    frames, bare = [camera_frame(number) for number in range(_FRAMES)], bare_networks()
    halls, reasons = [_empty_hall(number) for number in range(_FRAMES)], Counter[str]()
    # Elsewhere in the frame, or they would count as repeats of the frames that are granted.
    waiting = [camera_frame(10 * REAL_PEOPLE + number) for number in range(_FRAMES // 10)]
    peers = {"The face_recognition recipe": recipe(), "OpenCV's YuNet and SFace": opencv()}
    with _on_one_core(), building.serving(threads=1) as server:
        knock = building.knocker(server)

        def send(frame: bytes, door: str = "d", visit: str | None = None) -> None:
            reasons[knock(frame, door, visit)["reason"]] += 1

        work = {name: partial(_on_frame, one, frames) for name, one in peers.items()}
        cheap: dict[str, Callable[[int], object]] = {
            _WAITING: lambda n: send(waiting[n // 10], "blink", f"wait {n // 10}"),
            _EMPTY: lambda n: send(halls[n], "empty", "idle"),
            "An empty frame like the last": lambda _: send(halls[0], "still", "idle"),
        }
        times = medians_in_turn(
            {**work, _POSTERN: lambda n: send(frames[n]), **bare, **cheap}, _FRAMES
        )
    print(f"Vector instructions: {_vector_instructions()}.")
    faces.print_table(
        [
            {"": name, "Median ms": f"{ms:.1f}", "Ratio": f"{ms / times[_POSTERN]:.2f}"}
            for name, ms in times.items()
        ]
    )
    outside = 1 - sum(times[name] for name in bare) / times[_POSTERN]
    print(f"{outside:.0%} of a decision is outside the networks. Answers: {dict(reasons)}.")
    busy = (
        _frames_a_second(
            building, "blink", [one for one in waiting for _ in range(10)], len(waiting)
        )
        / 10
    )
    idle = _frames_a_second(building, "empty", halls, 1) / 5
    print(f"Two cores serve {busy:.0f} doors that wait for a blink, or {idle:.0f} idle ones.\n")

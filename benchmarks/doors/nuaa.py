"""The memory of frames, and a stolen badge, on NUAA's webcam frames."""

import io
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import httpx
import numpy as np
import typer
from PIL import Image, ImageOps

from app.cli.client import files
from app.cli.local_server import local_server
from app.services.access.replays import FRAMES_A_PERSON
from benchmarks.faces import MODEL_DIR
from ml.progress import track
from ml.vision.decode import decode
from ml.vision.fingerprint import fingerprint, same_frames
from ml.vision.pyramid import Pyramid


def _encode(image: Image.Image, kind: str = "JPEG", quality: int = 95) -> bytes:
    image.save(buffer := io.BytesIO(), kind, quality=quality)
    return buffer.getvalue()


def repeats(folder: Path) -> None:
    """On the odd-numbered people: the limit was chosen on the even."""
    sessions = defaultdict(list)
    for path in (folder / "ClientRaw").glob("*[13579]/*.jpg"):
        session, _, number = path.stem.rpartition("_")
        sessions[session].append((int(number), path))
    errors: dict[str, list[bool | np.bool_]] = defaultdict(list)
    for frames in track(sessions.values(), "Repeats"):
        known: list[bytes] = []
        for index, (_, path) in enumerate(sorted(frames)):
            image = decode(path.read_bytes())
            own = fingerprint(Pyramid(image))
            if known:
                errors["real next frame stopped"].append(
                    same_frames(known[-FRAMES_A_PERSON:], own).any()
                )
            known.append(own)
            if index % 10 == 0:
                copies = {f"JPEG {q}": _encode(image, quality=q) for q in (90, 50, 20)}
                copies |= {
                    "WebP": _encode(image, "WEBP", 75),
                    "half size": _encode(image.reduce(2)),
                }
                for name, copy in copies.items():
                    errors[f"{name} copy passed"].append(
                        not same_frames([own], fingerprint(Pyramid(decode(copy))))[0]
                    )
    for name, flags in errors.items():
        print(f"{name}: {sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.2%})")


def stolen_badge(folder: Path) -> None:
    employee, stranger = (
        sorted((folder / "ClientRaw" / n).glob("*.jpg")) for n in ("0005", "0007")
    )
    with (
        tempfile.TemporaryDirectory() as data,
        local_server(Path(data), model_dir=MODEL_DIR) as server,
        httpx.Client(
            base_url=server.url, headers={"Authorization": f"Bearer {server.admin_key}"}, timeout=60
        ) as http,
    ):
        fields = {"id": "e", "name": "Staff", "consent": "true", "badge": "1"}
        http.post(
            "/v1/employees", data=fields, files=files("photos", employee[:3])
        ).raise_for_status()
        http.post(
            "/v1/doors",
            json={
                "id": "d",
                "name": "Door",
                "liveness": "texture_only",
                "learn_templates": True,
                "lockout": False,
            },
        ).raise_for_status()

        def attempt(who: str, frames: list[bytes]) -> None:
            replies = (
                http.post("/v1/doors/d/access", content=f, headers={"X-Badge": "1"})
                for f in track(frames, who)
            )
            reasons = Counter(reply.json()["reason"] for reply in replies)
            learned = sum(one["learned"] for one in http.get("/v1/employees/e").json()["photos"])
            print(f"{who}: {dict(reasons)}; frames learned: {learned}")

        mirrored = [
            _encode(ImageOps.mirror(Image.open(p))) for p in stranger[: 1000 - len(stranger)]
        ]
        attempt("A stranger with the badge", [path.read_bytes() for path in stranger] + mirrored)
        attempt("Its owner", [path.read_bytes() for path in employee[3::10]])


def main(folder: Path) -> None:
    """FOLDER holds ClientRaw and ImposterRaw."""
    for measure in (repeats, stolen_badge):
        measure(folder)


if __name__ == "__main__":
    typer.run(main)

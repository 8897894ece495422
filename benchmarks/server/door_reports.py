"""Simulated cameras at four doors: what happened at each, beside what its report says."""

import io
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

import httpx
import numpy as np
from PIL import Image, ImageFilter

from app.cli.local_server import local_server
from app.policy.visits.state import ABANDONED_AFTER, LOOKS
from benchmarks.faces import MODEL_DIR, lfw, print_table
from ml.progress import track

_STAFF = 80
_Camera = Callable[[Image.Image], Image.Image]
_CAMERAS: dict[str, _Camera] = {
    "good": lambda image: image,
    "dark": lambda image: image.point(lambda level: level * 0.13),
    "distant": lambda image: image.resize((68, 68), Image.Resampling.LANCZOS),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(3.5)),
}


def _frame(photo: Path, camera: _Camera, rng: np.random.Generator) -> bytes:
    """The person sways, and the sensor adds noise."""
    swayed = Image.open(photo).rotate(rng.normal(0, 2), translate=tuple(rng.integers(-6, 7, 2)))
    pixels = np.asarray(camera(swayed), float)
    noisy = (pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(buffer := io.BytesIO(), "JPEG", quality=90)
    return buffer.getvalue()


def _visit(http: httpx.Client, door: str, badge: str, frames: list[bytes]) -> str:
    """What the door saw. Someone who is challenged shows their badge."""
    fields = {"visit": uuid4().hex, "near": "0"}
    for frame in frames:
        reply = http.post(f"doors/{door}/access", data=fields, files={"frames": frame}).json()
        if reply["decision"] == "challenge":
            path = f"doors/{door}/challenges/{reply['event_id']}"
            is_in = http.post(path, json={"badge": badge}).json()["decision"] == "grant"
            return "by badge" if is_in else "not granted"
        if reply["decision"] != "retry":
            break
    return "by face" if reply["decision"] == "grant" else "not granted"


def _enrol(http: httpx.Client) -> dict[str, Path]:
    """Each from three photos. Returns a fourth photo by badge."""
    staff: dict[str, Path] = {}
    for photos in (own for own in lfw().values() if len(own) >= 4):
        fields = dict.fromkeys(("id", "name", "badge"), str(len(staff))) | {"consent": "true"}
        files = [("photos", photo.read_bytes()) for photo in photos[:3]]
        if len(staff) < _STAFF and http.post("employees", data=fields, files=files).is_success:
            staff[fields["badge"]] = photos[3]
    return staff


def _row(http: httpx.Client, door: str, happened: Counter[str]) -> dict[str, object]:
    report, total = http.get(f"doors/{door}/report").json(), happened.total()
    results = report["results"]
    reported = {
        "by face": results["at_once"] + results["after_wait"],
        "by badge": results["by_badge"],
        "not granted": results["not_granted"],
    }
    [rate] = [
        c["refusal_rate"] for c in http.get("calibration").json()["items"] if c["door"] == door
    ]
    return {
        "Door": door,
        **{
            f"{name.capitalize()}: happened, reported": f"{happened[name] / total:.1%}, "
            f"{count / report['visits']:.1%}"
            for name, count in reported.items()
        },
        "Staff stopped": f"{rate['estimate']:.1%} ({rate['source']})",
        "Warnings": ", ".join(report["camera"]) or "none",
    }


def main() -> None:
    rng, happened = np.random.default_rng(0), {door: Counter[str]() for door in _CAMERAS}
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder), model_dir=MODEL_DIR, rate_limit=100_000) as server,
        httpx.Client(base_url=f"{server.url}/v1/", timeout=60, trust_env=False) as http,
    ):
        http.headers["Authorization"] = f"Bearer {server.admin_key}"
        staff = _enrol(http)
        for door, camera in _CAMERAS.items():
            settings = {"id": door, "name": door, "liveness": "off", "lockout": False}
            http.post("doors", json=settings).raise_for_status()
            for badge, photo in track(staff.items(), door):
                frames = [_frame(photo, camera, rng) for _ in range(LOOKS)]
                happened[door][_visit(http, door, badge, frames)] += 1
        time.sleep(ABANDONED_AFTER.total_seconds() + 3)  # until the last visit is logged
        print_table([_row(http, door, counts) for door, counts in happened.items()])


if __name__ == "__main__":
    main()

"""ZJU's people queue at a door, a second apart: H.264 through mediamtx, and the real controller."""

import tempfile
from pathlib import Path

import httpx
import typer
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from app.cli.local_server import local_server
from benchmarks import faces
from benchmarks.doors import clips
from benchmarks.doors.walk_up import Scene, play, report
from benchmarks.doors.walk_up_scenes import Clip


def main(zju: Path) -> None:
    """Fourteen queue with liveness off. Then people 6 to 10 do, three times, with it enforced."""
    Device.pin_factory = pins = MockFactory()
    people = {
        name: list(map(clips.video, own)) for name, own in clips.zju(zju, range(6, 20)).items()
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder), model_dir=faces.MODEL_DIR) as server,
        httpx.Client(
            base_url=server.url, headers={"Authorization": f"Bearer {server.admin_key}"}, timeout=60
        ) as http,
    ):
        for name, own in people.items():
            photos = [("photos", ("a.jpg", one)) for one in clips.as_filmed(own[0][::20])]
            fields = {"id": name, "name": "Staff", "consent": "true"}
            http.post("/v1/employees", data=fields, files=photos).raise_for_status()
        queue = [Scene("A queue", [Clip(own[1][:30])], name, gap=1) for name, own in people.items()]
        blinking = [
            Scene("A queue, with proof of life", [Clip(people[name][number])], name, gap=1)
            for number in (1, 2, 3)
            for name in list(people)[:5]
        ]
        for pin, scenes, liveness in ((4, queue, "off"), (5, blinking, "enforce")):
            play(http, pins, pin, scenes, liveness)
            report(scenes)
            http.delete(f"/v1/doors/d{pin}")


if __name__ == "__main__":
    typer.run(main)

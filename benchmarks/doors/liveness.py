"""Pictures that get in, and live people who do, at new doors with default settings.

Frames go through the HTTP routes, and the server's clock moves a tenth of a second with each.
Lockout is off, which favours the attacker.
"""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from fastapi.testclient import TestClient

from app.main import create_app
from app.policy import liveness
from app.settings import Settings
from benchmarks import faces
from benchmarks.doors import clips, presentations
from benchmarks.doors.clips import Showing
from benchmarks.doors.presentations import Picture, Trick, filmed
from ml.vision.damage import Rng

_KEY = "the-liveness-benchmark"
_DOORS = ("face", "badge_and_face")


class Site:
    def __init__(self, http: TestClient, state: object) -> None:
        self.http, self.engine = http, state.engine  # type: ignore[attr-defined]
        self.time, self.visits = self.engine.store.now(), 0
        self.engine.store.now = lambda: self.time
        for mode in _DOORS:
            http.post("/v1/doors", json={"id": mode, "name": mode, "mode": mode, "lockout": False})

    def show(self, shown: Showing, doors: Iterable[str]) -> dict[str, list[dict]]:
        """Each door's replies up to its verdict. Nothing if the person cannot be enrolled."""
        self.visits += 1
        fields = {"id": str(self.visits), "name": "Staff", "consent": "true", "badge": "1"}
        photos = [("photos", ("photo.jpg", data)) for data in shown.enrolled]
        if not self.http.post("/v1/employees", data=fields, files=photos).is_success:
            return {}
        replies: dict[str, list[dict]] = {door: [] for door in doors}
        for frame in shown.frames:
            self.time += timedelta(seconds=0.1)
            open_ = [
                door for door, said in replies.items() if not said or said[-1]["visit"] != "decided"
            ]
            if not open_:
                break
            for door in open_:
                replies[door].append(self._send(door, frame, replies[door]))
        self.http.delete(f"/v1/employees/{self.visits}").raise_for_status()
        return replies

    def _send(self, door: str, frame: bytes, earlier: list[dict]) -> dict:
        """As a controller does, it starts another visit when one has ended."""
        ended = sum(reply["visit"] == "ended" for reply in earlier)
        headers = {"X-Visit": f"{self.visits} {ended}", "X-Near": "0.1"}
        if door == "badge_and_face" and (not earlier or earlier[-1]["visit"] == "ended"):
            headers["X-Badge"] = "1"
        reply = self.http.post(f"/v1/doors/{door}/access", content=frame, headers=headers)
        return reply.raise_for_status().json()


@contextmanager
def _site() -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data_dir=Path(folder), model_dir=faces.MODEL_DIR, admin_key=_KEY)
        app = create_app(settings.model_copy(update={"rate_limit": 10**6}))
        with TestClient(app, headers={"Authorization": f"Bearer {_KEY}"}) as http:
            yield Site(http, app.state)


def _row(site: Site, showings: Iterator[Showing], doors: Iterable[str]) -> dict[str, object]:
    visits = [replies for shown in showings if (replies := site.show(shown, doors))]
    row: dict[str, object] = {"Visits": len(visits)}
    matched = ("blink_required", "matched")
    row["Face matched"] = sum(any(r["reason"] in matched for r in v["face"]) for v in visits)
    for door in doors:
        row[f"Granted, {door}"] = sum(v[door][-1]["decision"] == "grant" for v in visits)
    waits = [len(v["face"]) / 10 for v in visits if v["face"][-1]["decision"] == "grant"]
    row["Median seconds"] = f"{np.median(waits):.1f}" if waits else ""
    row["Last answers"] = dict(Counter(v["face"][-1]["reason"] for v in visits))
    return row


def _with(trick: Trick, pictures: list[Picture], rng: Rng) -> Iterator[bytes]:
    shake, tilt, is_screen = rng.choice([0, 1, 3]), rng.choice([0, 0, 10]), rng.random() < 0.5
    return filmed(trick(pictures[0], rng), rng, shake=shake, tilt=tilt, screen=is_screen)


def _held(pictures: list[Picture], rng: Rng, **how: float) -> Iterator[bytes]:
    return filmed(presentations.untouched(pictures[0], rng), rng, **how)  # type: ignore[arg-type]


def _in_turn(pictures: list[Picture], rng: Rng) -> Iterator[bytes]:
    return filmed(
        presentations.in_turn(pictures[0], pictures[-1], rng), rng, shake=rng.choice([0, 1])
    )


def _sets(data: Path, tune: bool, each: int) -> dict[str, Callable[[], Iterator[Showing]]]:
    zju = clips.zju(data / "zju", range(1, 6) if tune else range(6, 11))
    grid = {path.stem: [path] for path in sorted((data / "grid").rglob("*.mpg"))}
    nuaa = next(data.glob("nuaa/**/ImposterRaw")).parent
    people = faces.lfw("peopleDevTrain" if tune else "peopleDevTest").values()
    web = [paths[:2] for paths in people if len(paths) > 1]
    spoofs = [[path] for path in sorted((data / "spoof").rglob("*.jpg"))[:: 300 // (3 * each)]]

    def attack(number: int, how: clips.Attack) -> Callable[[], Iterator[Showing]]:
        return partial(
            clips.stills, list(islice(web, number * each, (number + 1) * each)), how, number
        )

    behind = [path for paths in zju.values() for path in paths]
    return {
        "Live: ZJU": partial(clips.live, zju, clips.as_filmed),
        "Live: ZJU in night mode": partial(clips.live, zju, clips.in_night_mode),
        "Live: ZJU in dim light": partial(clips.live, zju, clips.in_dim_light),
        "Live: ZJU at half size": partial(clips.live, zju, clips.at_half_size),
        "Live: GRID": partial(clips.live, grid, clips.as_filmed),
        "Live: GRID in dark glasses": partial(clips.live, grid, clips.in_dark_glasses),
        "Replay: on a stand": partial(clips.live, zju, partial(clips.replayed, shake=0)),
        "Replay: in a hand": partial(clips.live, zju, partial(clips.replayed, shake=3)),
        "Still: NUAA's prints": partial(clips.prints, nuaa, odd=not tune),
        "Still: CelebA-Spoof": partial(clips.stills, spoofs, partial(_held, shake=2, screen=False)),
        "Still: a screen on a stand": attack(0, _held),
        "Still: a screen, tilted and shaken": attack(1, partial(_held, shake=3, tilt=30)),
        "Still: two photos in turn": attack(2, _in_turn),
        **{
            f"Still: {trick.__name__}": attack(number, partial(_with, trick))
            for number, trick in enumerate(presentations.TRICKS, 3)
        },
        "Still: a print with the eyes cut out": partial(clips.cut_out, nuaa, behind, odd=not tune),
    }


def _measure(
    texture: bool, motion: bool, name: str, showings: Callable[[], Iterator[Showing]]
) -> str:
    if not motion:
        liveness._is_flat = lambda frames: False
    with _site() as site:
        site.engine.texture = site.engine.texture if texture else None
        return (
            f"{name} {_row(site, showings(), _DOORS if name.startswith('Still') else _DOORS[:1])}"
        )


def main(
    data: Path,
    sets: Annotated[list[str] | None, typer.Argument(help="Parts of the sets' names.")] = None,
    tune: bool = False,
    each: int = 20,
    texture: bool = True,
    motion: bool = True,
) -> None:
    """DATA holds the folders zju, grid, nuaa and spoof. --tune takes the people for choosing."""
    every = _sets(data, tune, each)
    names = [name for name in every if not sets or any(part in name for part in sets)]
    with ProcessPoolExecutor() as pool:
        for row in pool.map(
            partial(_measure, texture, motion), names, [every[name] for name in names]
        ):
            print(row, flush=True)


if __name__ == "__main__":
    typer.run(main)

"""Console pages on a large synthetic site, beside the same pages on a small one."""

import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
from sqlalchemy import insert

from app.cli.local_server import local_server
from app.db.tables.audit import Event
from app.db.tables.base import new_uid
from app.policy.roles import HOST
from app.services.doors.doors import NewDoor, create_door
from app.services.recognition.engine import Engine
from app.services.storage.store import Store, Write
from app.settings import Settings
from benchmarks.faces import MODEL_DIR, print_table
from benchmarks.server.synthetic import add_people
from ml.matching.scores import unit
from ml.progress import track

_SITES = {"small": (100, 2_000), "large": (10_000, 1_000_000)}  # people and events
_DOORS, _DAYS, _BATCH, _REPEATS = 20, 90, 2_000, 7
_OUTCOMES = [("grant", "matched"), ("challenge", "uncertain"), ("deny", "no_match")]
_TODAY = datetime.now(UTC).date()
_PAGES = {
    "Overview": "",
    "People": "people",
    "People, a search": "people?search=son+99",
    "People, a search that finds nobody": "people?search=nobody",
    "One person": "people/e7",
    "One door": "doors/d7",
    "Doors": "doors",
    "One door's report": "doors/d7/report",
    "Who is stopped": "refusals",
    "Who entered today": "evacuation",
    "Changes at one door": "events?kind=change&door_id=d7",
    "Events": "events",
    "Events of one door, denied": "events?door_id=d7&decision=deny",
    "Events of one person": "events?employee_id=e7",
    "Events of one person at one door": "events?employee_id=e7&door_id=d7",
    "Events of a kind that is rare": "events?kind=change",
    "Events with a result that never came": "events?decision=retry",
    "Events at one door with that result": "events?door_id=d7&decision=retry",
    "Events of one day long ago": f"events?first_day={_TODAY - timedelta(80)}"
    f"&last_day={_TODAY - timedelta(80)}",
    "Events up to that day": f"events?last_day={_TODAY - timedelta(80)}",
    "Events since that day": f"events?first_day={_TODAY - timedelta(80)}",
}


def add_events(write: Write, people: list[str], count: int) -> None:
    """Evenly over the last months. They are not chained, so this log would not verify."""
    rng, first = np.random.default_rng(0), write.state.head_number + 1

    def row(index: int) -> dict[str, object]:
        decision, reason = _OUTCOMES[np.searchsorted([0.9, 0.97], rng.random())]
        return {
            "number": first + index,
            "id": new_uid(),
            "time": write.now - timedelta(_DAYS) * (1 - index / count),
            "kind": "decision",
            "decision": decision,
            "reason": reason,
            "actor": "host",
            "door_id": f"d{rng.integers(_DOORS)}",
            "employee_uid": people[rng.integers(len(people))],
            "probability": rng.random(),
            "details": {"samples": rng.random(8).round(4).tolist()},
            "mac": "0" * 64,
        }

    for start in track(range(0, count, _BATCH), "Events"):
        write.db.execute(insert(Event), [row(index) for index in range(start, start + _BATCH)])
    write.state.head_number += count


@contextmanager
def signed_in(people: int, events: int) -> Iterator[httpx.Client]:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Settings(data_dir=Path(folder), model_dir=MODEL_DIR))
        with closing(store), closing(Engine(store)) as engine:
            for number in range(_DOORS):
                create_door(store, HOST, NewDoor(id=f"d{number}", name=f"Door {number}"))
            uids = add_people(engine, unit(np.random.default_rng(0).normal(size=(people, 128))))
            with store.writing() as write:
                add_events(write, uids, events)
        with (
            local_server(Path(folder), model_dir=MODEL_DIR) as server,
            httpx.Client(base_url=f"{server.url}/console/", timeout=60, trust_env=False) as http,
        ):
            link = server.first_account_link
            token = re.findall(r'name="csrf-token" content="(\w+)"', http.get(link).text)[0]
            account = {"username": (None, "admin"), "password": (None, new_uid())}
            http.post(link, files=account, headers={"X-CSRF-Token": token, "HX-Request": "true"})
            yield http


def median_ms(http: httpx.Client, path: str) -> float:
    times = []
    for _ in range(_REPEATS):
        began = time.perf_counter()
        http.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
    return float(np.median(times))


def main() -> None:
    table: list[dict[str, object]] = []
    with ExitStack() as stack:
        sites = [stack.enter_context(signed_in(*size)) for size in _SITES.values()]
        for name, path in _PAGES.items():
            small, large = (median_ms(http, path) for http in sites)
            times = {"Small, ms": f"{small:.0f}", "Large, ms": f"{large:.0f}"}
            table.append({"Page": name, **times, "Ratio": f"{large / small:.1f}"})
    print_table(table)


if __name__ == "__main__":
    main()

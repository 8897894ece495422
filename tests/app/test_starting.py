"""A server answers its doors before the rest of it has loaded."""

import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import httpx
import pytest
from alembic.script import ScriptDirectory

from app import main
from app.cli.local_server import local_server
from app.db.schema import schema_versions
from tests.app.operator import Operator, outcome
from tests.photos import MODELS, ROOT, frame


@pytest.fixture
def restart(office, start, monkeypatch):
    """As `postern serve` does, but with `first` called before the other routes are added."""

    def restart(first):
        add = main._add_other_routes
        monkeypatch.setattr(main, "_add_other_routes", lambda app: (first(), add(app)))
        site = start(create=partial(main.create_app, doors_first=True))
        site.keys = office.keys
        return site

    return restart


def test_doors_are_answered_at_once_and_other_requests_wait(restart):
    may_load = threading.Event()
    site = restart(partial(may_load.wait, 60))
    with ThreadPoolExecutor() as pool:
        asked = [pool.submit(site.http.get, path) for path in ("/v1/doors", "/console/sign-in")]
        try:
            assert site.http.get("/readyz").status_code == 200
            assert outcome(site.knock(frame())) == ("grant", "matched")
            assert not wait(asked, timeout=0.1).done
        finally:
            may_load.set()
        assert [one.result().status_code for one in asked] == [200, 200]


def test_a_server_that_cannot_load_the_rest_stops(restart, monkeypatch):
    raised = []
    monkeypatch.setattr(signal, "raise_signal", raised.append)
    assert restart(lambda: 1 / 0).http.get("/v1/doors").status_code == 404
    assert raised == [signal.SIGTERM]


def test_a_door_needs_none_of_the_slow_imports():
    code = "import sys, app.cli.main, app.main; app.main._for_doors(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split()
    assert "app.services.access.decisions" in loaded
    assert {"alembic", "httpx", "jinja2", "onnx", "pooch", "scipy", "torch"}.isdisjoint(loaded)


def test_the_newest_schema_is_alembics(empty):
    head = ScriptDirectory(str(ROOT / "migrations")).get_current_head()
    assert schema_versions(empty.store.database) == (head, head)


def test_the_log_has_a_line_of_json_for_a_decision(tmp_path):
    with (
        local_server(tmp_path, model_dir=MODELS) as server,
        httpx.Client(base_url=server.url) as http,
    ):
        (site := Operator(http, server.admin_key)).add_door()
        reply = site.knock(frame()).json()
    lines = [json.loads(line) for line in server.log.read_text().splitlines() if line[0] == "{"]
    (line,) = (one for one in lines if one["event"] == "Decided.")
    assert line.pop("timestamp").endswith("Z") and line.pop("ms") > 0
    facts = {name: reply[name] for name in ("event_id", "decision", "reason")}
    assert line == {"event": "Decided.", "level": "info", "door": "front", **facts}

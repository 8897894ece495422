import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.cli.local_server import local_server
from app.db.database import Database, sqlite_url
from app.services.core.errors import Invalid
from app.services.core.workers import Workers
from app.web.bodies import read_bytes
from ml.types import InputError
from tests.app.operator import Operator, eventually, outcome, problem
from tests.photos import FACELESS, frame, photo


def _metrics(site):
    families = text_string_to_metric_families(site.http.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}


def test_a_door_goes_before_photos_that_came_earlier():
    workers, order, gate = Workers(1), [], threading.Event()
    with ThreadPoolExecutor(5) as pool:
        pool.submit(workers.run, gate.wait)
        for count, name in enumerate(("import 1", "import 2", "door 1", "door 2"), 1):
            time.sleep(0.05)
            pool.submit(workers.run, lambda n=name: order.append(n), for_door="door" in name)
            eventually(lambda n=count: workers._waiting.qsize() >= n)
        gate.set()
    assert order == ["door 1", "door 2", "import 1", "import 2"]


def test_other_work_cannot_take_a_doors_place_in_the_queue(start):
    site, gate = start(queue=2, threads=1), threading.Event()
    site.add_door()
    with ThreadPoolExecutor(3) as pool:
        try:
            pool.submit(site.engine.workers.run, gate.wait)
            pool.submit(site.enrol)
            eventually(lambda: _metrics(site)["postern_waiting", "other"] == 1)
            assert problem(site.enrol("v", [photo("visitor")])) == (503, "busy")
            knock = pool.submit(site.knock, frame("visitor"))
            eventually(lambda: _metrics(site)["postern_waiting", "doors"] == 1)
        finally:
            gate.set()
    assert outcome(knock.result())[0] == "deny"


def test_metrics_count_stages_decisions_and_errors(office):
    for sent in (frame(), frame("visitor"), FACELESS["wall"](), b"no photo"):
        office.knock(sent)
    found = _metrics(office)
    assert found["postern_decisions_total", "grant", "matched"] == 1
    assert found["postern_decisions_total", "retry", "no_face"] == 1
    assert found["postern_errors_total", "not_an_image"] == found["postern_faces",] == 1
    counts = [found["postern_stage_seconds_count", name] for name in ("decode", "detect", "embed")]
    assert counts == [4, 3, 2]


@pytest.mark.slow
def test_a_stop_answers_whoever_waits_and_the_log_holds_no_secret(tmp_path):
    with (
        local_server(tmp_path, threads=1) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client,
        ThreadPoolExecutor(20) as pool,
    ):
        site = Operator(client, server.admin_key)
        site.enrol(name="Zanzibar", badge="B-55501", pin="97531864")
        site.add_door(lockout=False)
        site.knock(frame(), badge="B-55501", pin="97531864")
        replies = pool.map(site.knock, [frame("visitor")] * 20)

        def have_all_arrived():
            found = _metrics(site)
            answered = found.get(("postern_decisions_total", "deny", "no_match"), 0)
            return answered + found["postern_waiting", "doors"] >= 20

        eventually(have_all_arrived)
        server.process.terminate()
        assert {outcome(reply) for reply in replies} == {("deny", "no_match")}
    log = server.log.read_text()
    lines = [json.loads(line) for line in log.splitlines() if "first account" not in line]
    decisions = [line["decision"] for line in lines if "decision" in line]
    assert decisions == ["grant"] + ["deny"] * 20
    secrets = ("Zanzibar", "B-55501", "97531864", server.admin_key, site.keys["front"])
    assert [one for one in secrets if one in log] == []


def test_a_wrong_key_undoes_even_the_migration(office, start, monkeypatch):
    def upgrade(config, _):
        config.attributes["connection"].exec_driver_sql("ALTER TABLE doors ADD later INTEGER")

    settings = office.store.settings
    settings.key_file.write_text("0" * 64)
    monkeypatch.setattr("alembic.command.upgrade", upgrade)
    with pytest.raises(InputError, match="not the key"):
        start()
    with Database(settings.database_url or sqlite_url(settings.database_file)).reading() as db:
        columns = list(db.connection().exec_driver_sql("SELECT * FROM doors").keys())
    assert "lockout" in columns and "later" not in columns


def test_a_sender_that_stalls_loses_its_place(monkeypatch):
    async def stalled():
        yield b"a"
        await asyncio.sleep(10)

    async def read():
        return await read_bytes(SimpleNamespace(headers={}, stream=stalled), 100)

    monkeypatch.setattr("app.web.bodies._LONGEST_PAUSE", 0.05)
    with pytest.raises(Invalid, match="stalled"):
        asyncio.run(read())

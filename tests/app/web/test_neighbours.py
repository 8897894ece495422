"""What one caller may take from the others. benchmarks/server/neighbours.py has the timings."""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx

from app.cli.local_server import local_server
from app.db.fair_lock import FairLock
from app.policy.roles import HOST
from app.services.audit.chain import record_change
from app.services.audit.events import EventFilter
from app.services.core.errors import Unauthenticated
from app.web.backlogs import Backlogs
from app.web.event_stream import live_events
from tests.app.operator import Operator, eventually, outcome, problem
from tests.photos import frame


def test_one_doors_stalled_uploads_leave_room_for_the_others(tmp_path):
    with ExitStack() as stack:
        server = stack.enter_context(local_server(tmp_path, queue=8))
        http = stack.enter_context(httpx.Client(base_url=server.url, timeout=60, trust_env=False))
        site = Operator(http, server.admin_key)
        site.add_door()
        head = (
            "POST /v1/doors/bad/access HTTP/1.1\r\nHost: postern\r\nContent-Length: 100\r\n"
            f"Authorization: Bearer {site.add_door('bad')['key']}\r\n\r\n"
        )
        for _ in range(12):
            stalled = socket.create_connection(("127.0.0.1", http.base_url.port))
            stack.enter_context(stalled).sendall(head.encode())
        eventually(lambda: 'errors_total{code="busy"} 8.0' in http.get("/metrics").text)
        assert problem(site.knock(frame(), door="bad")) == (503, "busy")
        assert outcome(site.knock(frame())) == ("deny", "no_match")


def test_a_doors_pin_is_checked_before_photos_that_came_earlier(start):
    site, first, second = start(threads=1), threading.Event(), threading.Event()
    site.add_door()
    site.enrol_without_face()
    workers, has_begun = site.engine.workers, threading.Event()
    with ThreadPoolExecutor(3) as pool:
        try:
            pool.submit(workers.run, lambda: (has_begun.set(), first.wait()))
            assert has_begun.wait(30)
            pool.submit(workers.run, second.wait)
            eventually(lambda: workers._waiting.qsize() == 1)
            reply = pool.submit(site.present, badge="77", pin="024680")
            eventually(lambda: workers._waiting.qsize() == 2)
            first.set()
            assert outcome(reply.result(30))[0] == "grant"
        finally:
            first.set()
            second.set()


def test_a_loop_of_writes_cannot_retake_the_lock_from_someone_waiting():
    lock, order = FairLock(), []

    def write(name):
        with lock:
            order.append(name)

    with ThreadPoolExecutor(1) as pool:
        with lock:
            pool.submit(write, "door")
            eventually(lambda: len(lock._turns) == 2)
        write("import")
    assert order == ["door", "import"]


def test_resuming_streams_take_turns_and_miss_nothing(empty):
    with empty.store.writing() as write:
        numbers = [record_change(write, HOST, "lockdown_off").number for _ in range(250)]
    state = SimpleNamespace(store=empty.store, backlogs=Backlogs(SimpleNamespace(taken=0)))
    request, reading = SimpleNamespace(app=SimpleNamespace(state=state)), threading.Lock()

    async def resume():
        seen = []

        def render(entry):
            assert reading.acquire(blocking=False), "two backlogs were read at once"
            time.sleep(0.0002)
            reading.release()
            seen.append(entry.number)
            return ""

        def check():
            if len(seen) == len(numbers):
                raise Unauthenticated("unknown_key", "")
            return HOST

        wanted = EventFilter(kind="all", reason="lockdown_off")
        async for _ in live_events(request, wanted, 0, check, render).body_iterator:
            pass
        return seen

    async def together():
        return await asyncio.gather(*(resume() for _ in range(4)))

    assert asyncio.run(together()) == [numbers] * 4

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.cli.local_server import free_port
from scripts.cluster import cluster
from tests.app.notify.listener import listening
from tests.app.operator import Operator, eventually, outcome
from tests.photos import ROOT, frame, photo


@pytest.fixture
def running(postgres, tmp_path):
    if not subprocess.getoutput("caddy version").lstrip("v").startswith("2.1"):
        pytest.skip("needs caddy 2.10 or later")
    with cluster(tmp_path, postgres) as started:
        yield started


def _operators(running):
    """Through the proxy, and at each replica, with the same doors' keys."""
    children = (running.proxy, *running.replicas)
    front, *others = (Operator(running.client(one), running.admin_key) for one in children)
    for other in others:
        other.keys = front.keys
    front.add_door()
    return front, *others


@pytest.mark.slow
def test_replicas_share_the_gallery_replays_lockouts_and_the_outbox(running):
    front, one, other = _operators(running)
    assert len(front.items("events", kind="change", reason="key_created")) == 2
    with listening(port := free_port()) as calls:
        front.ok("POST", "receivers", url=f"http://127.0.0.1:{port}/")
        assert one.enrol().status_code == 201
        assert outcome(other.knock(frame())) == ("grant", "matched")
        assert outcome(one.knock(frame())) == ("retry", "repeated_frame")
        for number in range(5):
            (one, other)[number % 2].knock(frame("visitor", number), badge="0042")
        assert outcome(other.knock(frame(number=1), badge="0042")) == ("deny", "badge_delayed")
        one.ok("DELETE", "employees/e17")
        assert outcome(other.knock(frame(number=2))) == ("deny", "no_match")

        with ThreadPoolExecutor(2) as pool:
            same_face = pool.map(
                lambda at, id: at.enrol(id, [photo("visitor")]), (one, other), "ab"
            )
        assert sorted(reply.status_code for reply in same_face) == [201, 409]
        eventually(lambda: front.items("receivers")[0]["behind"] == 0)
    decided = [event["id"] for event in reversed(front.items("events"))]
    assert [json.loads(body)["id"] for body, _ in calls] == decided


@pytest.mark.slow
def test_doors_outlast_a_lost_replica_and_a_database_crash(running, postgres):
    front, *_ = _operators(running)
    front.enrol()
    sign_in = front.http.get("/console/sign-in")
    assert sign_in.url.scheme == "https" and sign_in.is_success
    elsewhere = front.knock(frame(), headers={"Host": "another-name.test"})
    assert elsewhere.status_code == 421
    running.replicas[0].kill()
    assert [outcome(front.knock(frame(number=n)))[0] for n in range(4)] == ["grant"] * 4
    postgres.crash()
    try:
        assert front.knock(frame(number=5)).status_code == 503
    finally:
        postgres.start()
    eventually(lambda: front.http.get("/readyz").is_success)
    assert outcome(front.knock(frame(number=5)))[0] == "grant"
    assert len(front.items("events", decision="grant")) == 5


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_compose_reads_the_files(device):
    if not shutil.which("docker-compose"):
        pytest.skip("needs docker-compose")
    command = ["docker-compose", "-f", "docker-compose.yml"]
    command += ["-f", "deploy/compose.gpu.yml"] * (device == "cuda")
    services = json.loads(
        subprocess.check_output([*command, "config", "--format", "json"], cwd=ROOT)
    )
    services = services["services"]
    assert [name for name, one in services.items() if "ports" in one] == ["proxy"]
    for address in services["proxy"]["environment"]["POSTERN_REPLICAS"].split():
        replica = services[address.partition(":")[0]]
        assert (replica["environment"]["POSTERN_DEVICE"] or "cpu") == device
        assert replica["build"].get("args", {}).get("DEVICE", "cpu") == device
        assert replica["build"]["context"] == str(ROOT)

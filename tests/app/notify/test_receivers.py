import json
import os
import shutil
import socket
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from standardwebhooks import Webhook, WebhookVerificationError

from app.cli.local_server import free_port, local_server
from app.notify import webhook
from app.notify.mqtt import Broker
from tests.app.console.visitor import Visitor
from tests.app.notify.listener import listening
from tests.app.operator import Operator, eventually, outcome, problem
from tests.photos import frame


@pytest.mark.slow
def test_webhooks_queued_while_the_receiver_is_down_arrive_after_a_crash(tmp_path):
    port = free_port()
    with (
        local_server(tmp_path) as server,
        httpx.Client(base_url=server.url, trust_env=False) as client,
    ):
        site = Operator(client, server.admin_key)
        site.add_door()
        secret = site.ok("POST", "receivers", url=f"http://127.0.0.1:{port}/hook")["secret"]
        sent = [site.ok("POST", "doors/front/unlock")["event_id"] for _ in range(5)]
        eventually(lambda: site.items("receivers")[0]["last_error"])
        server.process.kill()
    with listening(port, statuses=[500]) as calls, local_server(tmp_path):
        eventually(lambda: len(calls) == len(sent))
    assert [Webhook(secret).verify(*call)["id"] for call in calls] == sent
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(calls[0][0].replace(b"front", b"vault"), calls[0][1])


def test_a_receiver_that_hangs_holds_up_neither_a_door_nor_another_receiver(office):
    with socket.create_server(("127.0.0.1", 0)) as mute, listening(port := free_port()) as calls:
        for where in (mute.getsockname()[1], port):
            office.ok("POST", "receivers", url=f"http://user:hunter2@127.0.0.1:{where}/")
        assert outcome(office.knock(frame()))[0] == "grant"
        mute.settimeout(30)
        with mute.accept()[0]:  # the delivery is under way, and gets no answer
            assert outcome(office.knock(frame("visitor")))[0] == "deny"
            eventually(lambda: len(calls) == 2)
    named = [json.loads(body)["employee"] for body, _ in calls]
    assert named == [{"id": "e17", "name": "Employee", "badge": "0042"}, None]
    assert "hunter2" not in office.http.get("/v1/receivers").text


def _unlock_for(site, port):
    site.add_door()
    site.ok("POST", "receivers", url=f"http://127.0.0.1:{port}/")
    site.ok("POST", "doors/front/unlock")


def _failing(site):
    return eventually(lambda: [one for one in site.items("receivers") if one["last_error"]])[0]


def test_a_webhook_that_answers_410_is_sent_nothing_more(empty, wait):
    with listening(port := free_port(), [410]) as calls, listening(other := free_port()) as heard:
        _unlock_for(empty, port)
        assert _failing(empty)["disabled"]
        wait(empty, days=1)
        empty.ok("POST", "receivers", url=f"http://127.0.0.1:{other}/")
        for count in (1, 2):  # two rounds of the outbox
            empty.ok("POST", "doors/front/unlock")
            eventually(lambda count=count: len(heard) == count)
    assert calls == []


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured_but_a_clock_set_back_stalls_nothing(empty, wait, as_date):
    then = datetime.now(UTC) + timedelta(hours=1)
    header = format_datetime(then, usegmt=True) if as_date else "3600"
    with listening(port := free_port(), [503], header) as calls:
        _unlock_for(empty, port)
        due = datetime.fromisoformat(_failing(empty)["next_attempt_at"])
        assert abs(due - then) < timedelta(minutes=2) and calls == []
        wait(empty, days=-1)
        assert json.loads(eventually(lambda: calls)[0][0])["late"]


def test_a_webhook_has_as_long_to_answer_as_the_specification_asks():
    assert 15 <= webhook.Webhook("http://127.0.0.1/", b"")._http.timeout.read <= 30


@pytest.fixture
def broker(tmp_path):
    """A real mosquitto's port, and every message that it carries, by topic."""
    if not (program := shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("needs mosquitto, which .ci/run installs")
    port, heard, subscribed = free_port(), {}, threading.Event()
    (config := tmp_path / "mosquitto.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nallow_zero_length_clientid false\n"
    )
    client = Client(CallbackAPIVersion.VERSION2, "listener")
    client.on_connect = lambda *_: client.subscribe("#")
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _, __, message: heard.update({message.topic: message.payload})
    with subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL) as process:
        client.connect_async("127.0.0.1", port)
        client.loop_start()
        try:
            assert subscribed.wait(30)
            yield port, heard
        finally:
            client.disconnect()
            client.loop_stop()
            process.terminate()


def test_mqtt_carries_decisions_lockdown_and_discovery(office, broker):
    port, heard = broker
    office.add_door("a+#")
    office.ok("POST", "receivers", url=f"mqtt://127.0.0.1:{port}")
    office.knock(frame())
    event = json.loads(eventually(lambda: heard.get("postern/doors/front/event")))
    assert (event["event_type"], event["employee"]["id"]) == ("grant", "e17")
    configs = [json.loads(v) for k, v in dict(heard).items() if k.startswith("homeassistant/event")]
    topics = {config["state_topic"] for config in configs}
    assert topics == {"postern/doors/front/event", "postern/doors/a%2B%23/event"}

    assert {config["availability_topic"] for config in configs} == {"postern/status"}
    office.ok("POST", "lockdown")
    eventually(lambda: heard["postern/doors/front/lockdown"] == b"ON")
    assert heard["postern/doors/front/camera_dead"] == b"OFF"
    office.ok("POST", "receivers", url=f"mqtt://127.0.0.1:{port}/all", kind="all")
    office.as_door("front", "heartbeat", json={"camera": "dead"})
    eventually(lambda: heard["postern/doors/front/camera_dead"] == b"ON")
    eventually(lambda: b"camera_dead" in heard.get("all/changes", b""))
    office.ok("DELETE", "doors/front")
    eventually(lambda: heard["postern/doors/front/lockdown"] == b"")


def test_a_late_grant_never_reaches_the_topic_that_opens_doors(office, broker, wait):
    port, heard = broker
    office.ok("POST", "receivers", url=f"mqtt://127.0.0.1:{port}/site/one")
    wait(office, seconds=-60)
    office.ok("POST", "doors/front/unlock")
    wait(office, seconds=60)
    assert json.loads(eventually(lambda: heard.get("site/one/doors/front/late")))["late"]
    assert "site/one/doors/front/event" not in heard


def test_an_idle_site_shows_as_online(empty, broker):
    port, heard = broker
    receiver = empty.ok("POST", "receivers", url=f"mqtt://127.0.0.1:{port}", decision="grant")
    eventually(lambda: heard.get("postern/status") == b"online")
    eventually(lambda: empty.items("receivers")[0]["behind"] == 0)
    empty.ok("DELETE", f"receivers/{receiver['id']}")
    eventually(lambda: heard["postern/status"] == b"offline")


def test_the_site_goes_offline_only_with_its_last_replica(broker):
    port, heard = broker
    replicas = [Broker(f"mqtt://127.0.0.1:{port}") for _ in range(2)]
    for replica, then in zip(replicas, (b"online", b"offline"), strict=True):
        for each in replicas[replicas.index(replica) :]:  # so that all it sent before has arrived
            each.send({"kind": "change", "from": (mark := os.urandom(4).hex())})
            eventually(lambda mark=mark: mark.encode() in heard.get("postern/changes", b""))
        heard.pop("postern/status")
        replica._client.socket().shutdown(socket.SHUT_RDWR)  # as in a crash
        eventually(lambda then=then: heard.get("postern/status") == then)


def test_a_test_reaches_one_receiver_whatever_its_filter_and_reports_a_failure(empty):
    port, admin = free_port(), Visitor.signed_in(empty)
    hooks = [{"url": f"http://127.0.0.1:{port}/", "decision": "grant"}] * 2
    tested, _ = (empty.ok("POST", "receivers", **hook)["id"] for hook in hooks)
    with listening(port) as calls:
        assert empty.ok("POST", f"receivers/{tested}/test") == {"delivered": True, "error": None}
        eventually(lambda: not any(one["behind"] for one in empty.items("receivers")))
    (message,) = (json.loads(body) for body, _ in calls)
    assert (message["reason"], message["decision"], message["late"]) == (
        "receiver_tested",
        None,
        True,
    )
    assert (
        "not delivered. No answer" in admin.post(f"/console/settings/receivers/{tested}/test").text
    )


def test_a_filter_that_cannot_match_is_refused_or_pointed_out(empty):
    empty.add_door()
    url = f"http://127.0.0.1:{free_port()}/"
    never = {"url": url, "kind": "change", "decision": "grant"}
    assert problem(empty.http.post("/v1/receivers", json=never)) == (422, "never_matches")
    misspelt = {"url": url, "door_id": "Front"}
    assert problem(empty.http.post("/v1/receivers", json=misspelt)) == (422, "never_matches")
    assert empty.ok("POST", "receivers", url=url, door_id="front")["warning"] is None
    empty.ok("DELETE", "doors/front")
    assert "no door is 'front'" in empty.items("receivers")[0]["warning"]

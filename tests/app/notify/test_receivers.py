import json
import os
import shutil
import socket
import subprocess
import threading

import httpx
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from standardwebhooks import Webhook, WebhookVerificationError

from app.cli.local_server import free_port, local_server
from tests.app.notify.listener import listening
from tests.app.operator import Operator, eventually, outcome
from tests.photos import frame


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


@pytest.fixture
def broker():
    """A real mosquitto's port, and every message that it carries, by topic."""
    if not (program := shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("needs mosquitto, which .ci/run installs")
    port, heard, subscribed = free_port(), {}, threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("#")
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _, __, message: heard.update({message.topic: message.payload})
    with subprocess.Popen([program, "-p", str(port)], stderr=subprocess.DEVNULL) as process:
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

    office.ok("POST", "lockdown")
    eventually(lambda: heard["postern/doors/front/lockdown"] == b"ON")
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

import subprocess
import sys

import httpx
import pytest

from app.cli.local_server import local_server
from tests.app.operator import Operator

# Real ids for half the requests, so that they get past the first 404.
CONFIG = """
[dictionaries]
door.values = ["front"]
person.values = ["e17"]
group.values = ["nights"]
schedule.values = ["office"]

[parameters]
door_id = { dictionary = "door", probability = 0.6 }
employee_id = { dictionary = "person", probability = 0.6 }
group_id = { dictionary = "group", probability = 0.6 }
schedule_id = { dictionary = "schedule", probability = 0.6 }
"""


@pytest.mark.peers
def test_schemathesis_finds_no_server_error(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with (
        local_server(tmp_path / "data", rate_limit=10**6) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client,
    ):
        site = Operator(client, server.admin_key)
        site.enrol()
        site.add_door()
        site.ok("POST", "groups", id="nights", name="Nights")
        site.ok("POST", "schedules", id="office", name="Office", periods=[])
        site.add_door("none")
        for _ in range(20):  # with no room left, no address that is made up can ever be called
            site.ok("POST", "receivers", url=f"{server.url}/nowhere", door_id="none")
        own_key = site.ok("POST", "keys", name="Fuzz", role="admin")["key"]
        command = [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {own_key}", "--checks", "not_a_server_error"),
            *("--phases", "examples,fuzzing", "--max-examples", "10", "--seed", "1"),
            *("--exclude-path", "/v1/events/stream"),  # it never ends
            # Fed with ids from earlier replies, these would undo the two lines above.
            *("--exclude-operation-id-regex", "^(delete_receiver|rotate_key|revoke_key)"),
        ]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-6000:] + run.stderr
        assert len({event["reason"] for event in site.items("events", kind="change")}) > 10

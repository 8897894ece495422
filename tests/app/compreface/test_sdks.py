import json
import subprocess
from pathlib import Path

import httpx
import pytest

from app.cli.local_server import local_server
from tests.app.operator import Operator
from tests.photos import ROOT, photo

CLIENTS, HERE = ROOT / ".assets" / "clients", Path(__file__).parent
JS_SDK = CLIENTS / "node_modules/@exadel/compreface-js-sdk/index.js"
COMMANDS = {
    "python": [CLIENTS / "python/bin/python", HERE / "python_sdk.py"],
    "javascript": ["node", HERE / "js_sdk.mjs", JS_SDK],
}


@pytest.mark.parametrize("language", COMMANDS)
def test_the_published_sdk_adds_lists_recognises_verifies_and_deletes(language, tmp_path):
    if not JS_SDK.exists():
        pytest.skip("needs `make clients`")
    for name in ("employee-1", "employee-3", "visitor"):
        (tmp_path / f"{name}.jpg").write_bytes(photo(name))
    with (
        local_server(tmp_path / "data", compreface=True) as server,
        httpx.Client(base_url=server.url, trust_env=False) as http,
    ):
        site, roles = Operator(http, server.admin_key), ("recognition", "detection", "verification")
        keys = [site.ok("POST", "keys", name=role, role=role)["key"] for role in roles]
        command = [*COMMANDS[language], str(http.base_url.port), *keys]
        said = json.loads(subprocess.check_output(command, cwd=tmp_path).splitlines()[-1])
        assert site.items("subjects") == []

    example = {"image_id": said["added"]["image_id"], "subject": "ann"}
    assert said["listed"]["faces"] == [example] == [said["deleted"]]
    assert (said["subjects"], said["removed"]) == ({"subjects": ["ann"]}, {"subject": "ann"})
    known, stranger, same, pair, detected = (
        said[name]["result"][0] for name in ("known", "stranger", "same", "pair", "detected")
    )
    assert known["subjects"][0]["subject"] == "ann" and "execution_time" in known
    assert min(known["subjects"][0]["similarity"], same["similarity"]) > 0.9
    assert max(stranger["subjects"][0]["similarity"], pair["face_matches"][0]["similarity"]) < 0.1
    assert detected["box"] == stranger["box"]
    assert said["accidental wipe"]["code"] in (0, 35)

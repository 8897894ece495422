import os
import re
import subprocess
import sys
import tomllib

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from postern_door.cli import command
from tests.door.peers import doorway
from tests.photos import ROOT, encode


def opens_a_door(program, site, door, folder, **env):
    """With a folder for a camera, and badges on standard input."""
    command = [*program, door, "--relay", "17", "--invert-relay", "--pulse", "1", "--timeout", "9"]
    command += ["--wiegand", "5", "6", "--invert-wiegand", "--facility", "7"]
    command += ["--camera", folder, "--url", site.url]
    env |= {"GPIOZERO_PIN_FACTORY": "mock", "POSTERN_KEY": site.keys[door]}
    streams = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=env, cwd=folder, **streams) as running:
        try:
            assert b"Watching" in running.stderr.readline()
            (folder / "1.jpg").write_bytes(encode(doorway("employee-3")))
            assert b"grant (matched)" in running.stderr.readline()
            os.write(running.stdin.fileno(), b"*\xff\n77\r\n*024680#\n")
            assert b"challenge (pin_required)" in running.stderr.readline()
            assert b"grant (badge_and_pin)" in running.stderr.readline()
        finally:
            running.terminate()
    return running.returncode == 0


def test_postern_door_runs_until_it_is_stopped(site, door, tmp_path):
    program = [sys.executable, "-m", "postern_door"]
    assert opens_a_door(
        program, site, door, tmp_path, **os.environ | {"PYTHONPATH": str(ROOT / "door")}
    )


@pytest.mark.peers
def test_the_controller_installs_alone_in_under_400_mb_and_opens_a_door(site, door, tmp_path):
    venv, lock = tmp_path / "venv", ROOT / "requirements.lock"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    install = [venv / "bin/pip", "install", "--quiet", "--constraint", lock, ROOT / "door"]
    subprocess.run(install, check=True, env=clean)
    size = sum(path.lstat().st_size for path in venv.rglob("*")) / 1e6
    print(f"{size:.0f} MB in {len(list(venv.glob('lib/*/*/*.dist-info')))} packages")
    assert size < 400 and not list(venv.glob("lib/*/*/torch*"))
    assert (venv / "share/postern-door/postern-door.service").exists()
    (folder := tmp_path / "camera").mkdir()
    assert opens_a_door([venv / "bin/postern-door"], site, door, folder)


def test_the_controller_has_the_servers_version():
    whole, small = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "door")
    )
    assert small["version"] == whole["version"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--pass-through --relay 17", "needs a panel"),
        ("--exit-button 21", "needs --contact"),
        ("--osdp-install", "need --osdp"),
        ("--osdp /nowhere", "osdp.key is missing"),
        ("--card-bits 36", "one of 26, 34, 35, 37"),
        ("--facility 256", "at most 255"),
        ("--relay 5 --wiegand 5 6", "already in use"),
        ("--url postern.example.com", "starts with https://"),
    ],
)
def test_options_that_cannot_work_stop_the_start(pins, tmp_path, monkeypatch, flags, said):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    usual = ["front", "--key", "k", "--camera", str(tmp_path), "--state-dir", str(tmp_path)]
    result = CliRunner().invoke(command(), usual + flags.split())
    assert result.exit_code == 2 and said in result.output


def test_the_docs_name_every_option():
    options = {name for one in get_command(command()).params for name in one.opts}
    named = set(re.findall(r"--[a-z-]+", (ROOT / "docs/doors.md").read_text()))
    assert {name for name in options if name.startswith("--")} <= named


def test_the_unit_needs_only_groups_that_every_system_has():
    unit = (ROOT / "door/postern-door.service").read_text()
    groups = re.search("^SupplementaryGroups=(.*)", unit, re.M)[1].split()
    assert set(groups) == {"video", "dialout", "input"}  # all in systemd's own basic.conf

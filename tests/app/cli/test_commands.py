import json
import shutil
import subprocess
import sys

import httpx
import numpy as np
import pytest

from app.cli.local_server import local_server
from app.db.tables.audit import Event
from tests.app.operator import Operator, outcome
from tests.photos import FACELESS, PHOTOS, ROOT, frame, photo

EMPLOYEE = [PHOTOS / f"employee-{number}.jpg" for number in (1, 2, 3)]


def postern(*arguments, status=0, launcher=(), cwd=ROOT):
    command = [sys.executable, *launcher, "-m", "app.cli", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def test_the_demo_admits_the_employee_and_refuses_the_visitor():
    lines = [line.strip() for line in postern("demo").splitlines()]
    employee, visitor = (line for line in lines if "probability" in line)
    assert employee.startswith("grant") and visitor.startswith("deny")


def test_verify_compares_two_files(tmp_path):
    assert json.loads(postern("verify", *EMPLOYEE[:2], "--json"))["same"]
    (tmp_path / "wall.jpg").write_bytes(FACELESS["wall"]())
    assert "wall.jpg: no face" in postern("verify", EMPLOYEE[0], tmp_path / "wall.jpg", status=2)


@pytest.mark.slow
def test_enroll_knock_and_calibration_call_a_server(tmp_path, monkeypatch):
    with local_server(tmp_path) as server, httpx.Client(base_url=server.url) as client:
        monkeypatch.setenv("POSTERN_URL", server.url)
        monkeypatch.setenv("POSTERN_DATA_DIR", str(tmp_path))
        key = Operator(client, server.admin_key).add_door()["key"]
        assert "--consent" in postern("enroll", "e17", *EMPLOYEE[:2], status=2)
        assert postern("enroll", "e17", *EMPLOYEE[:2], "--consent").count("accepted") == 2
        assert postern("knock", "front", EMPLOYEE[2], "--key", key).startswith("grant e17")
        assert postern("knock", "front", PHOTOS / "visitor.jpg", status=1).startswith("deny")
        assert "strangers admitted: 0.1%" in postern("calibration")
        postern("enroll", "e18", PHOTOS / "visitor.jpg", "--consent", "--name", "Zoë\x1b]0;x\a")
        said = postern("knock", "front", PHOTOS / "visitor.jpg", "--key", key)
        assert said.startswith(r"grant Zoë\x1b]0;x\x07 (matched)")
    assert "No Postern server" in postern("calibration", status=2)


@pytest.mark.slow
def test_host_commands_work_beside_a_running_server(empty, tmp_path, monkeypatch):
    monkeypatch.setenv("POSTERN_DATA_DIR", str(empty.store.settings.data_dir))
    shutil.copytree(PHOTOS, tmp_path / "people" / "e17", ignore=shutil.ignore_patterns("visitor*"))
    command = ("import", tmp_path / "people", "--consent")
    assert "1 enrolled. Dry run" in postern(*command, "--dry-run")
    assert empty.items("employees") == []
    assert "e17: enrolled" in postern(*command)
    postern("keys", "rotate-encryption")
    key = postern("keys", "recover").split()[0]
    assert empty.http.get("/v1/employees").status_code == 401
    empty.http.headers["Authorization"] = f"Bearer {key}"
    empty.add_door()
    assert outcome(empty.knock(frame()))[0] == "grant"
    assert postern("keys", "list").count("live") == 2
    assert "Intact" in postern("audit", "verify")
    with empty.store.database.writing() as db:
        db.get_one(Event, 2).actor = "x"
    assert "Event 2 was altered" in postern("audit", "verify", status=1)


def test_evaluate_writes_the_very_scores_that_the_service_uses(office, tmp_path):
    files = {
        "a/1.jpg": photo("employee-1"),
        "a/2.jpg": photo("employee-2"),
        "a/3.jpg": frame(),
        "a/4.jpg": FACELESS["wall"](),
        "b/1.jpg": frame("visitor"),
    }
    for name, data in files.items():
        (tmp_path / "faces" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "faces" / name).write_bytes(data)
    (tmp_path / "groups.csv").write_text("Name;Group\nA;<i>staff\nb;<i>staff\n")
    outputs = ("--scores", tmp_path / "out.npz", "--report", tmp_path / "report.html")
    postern(
        "evaluate", tmp_path / "faces", "--enrol", 2, "--groups", tmp_path / "groups.csv", *outputs
    )

    out = np.load(tmp_path / "out.npz")
    office.knock(frame("visitor"))
    office.knock(frame())
    staff, stranger = (event["score"] for event in office.items("events"))
    assert out["scores"][:, 0].tolist() == pytest.approx([staff, -np.inf, stranger], abs=1e-4)
    assert out["genuine"][:, 0].tolist() == [True, True, False]
    assert out["uncertainty"].shape == (3,) and (out["uncertainty"] > 0).all()
    page = (tmp_path / "report.html").read_text()
    assert "&lt;i&gt;staff" in page and "<i>" not in page
    assert page.count('src="data:image/png') == page.count("src=") == 5
    assert json.loads((tmp_path / "report.json").read_text())["by_group"][0]["fnmr"]["value"] == 0.5


@pytest.mark.slow
def test_a_folder_with_no_strangers_still_gets_a_reliability_diagram(orl, tmp_path):
    postern(
        "evaluate",
        orl,
        "--max-photos",
        2,
        "--enrol",
        1,
        "--no-damage",
        "--report",
        tmp_path / "report.html",
    )
    found = json.loads((tmp_path / "report.json").read_text())
    assert found["enrolled"] == found["people"] and found["calibration"]["error"] < 0.15
    assert 'alt="Reliability"' in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_two_processes_train_a_model_that_a_server_can_use(orl, tmp_path, start, monkeypatch):
    for person in sorted(orl.glob("s*"))[:10]:
        shutil.copytree(person, tmp_path / "faces" / person.name, copy_function=shutil.copyfile)
    (tmp_path / "faces" / "single").mkdir()
    (tmp_path / "faces" / "single" / "1.jpg").write_bytes(photo("visitor"))
    (tmp_path / "faces" / "single" / "2.jpg").write_text("not a photo")
    monkeypatch.setenv("POSTERN_THREADS", "1")
    monkeypatch.setenv("POSTERN_DEVICE", "cpu")
    torchrun = (
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    )
    options = ("--prior", "shipped", "--learn", "none", "--epochs", 1, "--batch", 16)
    out = tmp_path / "site.safetensors"
    said = postern("train", tmp_path / "faces", "--out", out, *options, launcher=torchrun)
    assert "2.jpg: not a JPEG" in said and "serve only as negatives: 1 (single)" in said
    assert said.count("Wrote") == 1 and (tmp_path / "site.run" / "curves.png").exists()

    site = start()
    site.enrol()
    site.add_door()
    monkeypatch.setenv("POSTERN_DATA_DIR", str(site.store.settings.data_dir))
    model_id = postern("model", "use", out, "--force").split("uses model ")[1][:16]
    assert outcome(site.knock(frame()))[0] == "grant"
    assert model_id in said and site.items("events")[0]["model_id"] == model_id


@pytest.mark.slow
def test_a_wheel_works_outside_the_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    script = (
        "import app, ml, sys; from app.cli.main import main; "
        "assert all(m.__file__.startswith(sys.path[1]) for m in (app, ml)); main()"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path / "site"))
        command = [sys.executable, "-c", script, "demo", "--photos", PHOTOS]
        assert "grant" in subprocess.check_output(command, cwd=tmp_path, text=True)

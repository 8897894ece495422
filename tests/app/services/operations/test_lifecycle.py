import stat

import httpx
import psutil
import pytest
from PIL import Image

from app.cli.local_server import local_server
from ml.types import InputError
from tests.app.operator import Operator, outcome
from tests.photos import encode, frame, portrait


def test_secrets_are_generated_into_private_files_and_not_logged(start, tmp_path, capfd, caplog):
    site = start(admin_key=None)
    key = (tmp_path / "data" / "admin.key").read_text().strip()
    for name in ("admin.key", "encryption.key"):
        assert stat.S_IMODE((tmp_path / "data" / name).stat().st_mode) == 0o600
    assert key not in "".join(capfd.readouterr()) + caplog.text
    assert site.http.get("/v1/doors", headers={"Authorization": f"Bearer {key}"}).is_success


def test_a_missing_or_wrong_encryption_key_stops_the_start(office, start):
    key = office.store.settings.key_file
    key.unlink()
    with pytest.raises(InputError, match="missing"):
        start()
    assert not key.exists()
    key.write_text("0" * 64)
    with pytest.raises(InputError, match="not the key"):
        start()


def test_a_database_that_cannot_be_opened_is_named(start, tmp_path):
    for url in ("nonsense", f"sqlite:///{tmp_path}/no/such/folder.db"):
        with pytest.raises(InputError, match="Cannot open the database"):
            start(database_url=url)


@pytest.mark.slow
def test_an_acknowledged_enrolment_survives_kill_9(tmp_path):
    with local_server(tmp_path) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        assert Operator(client, server.admin_key).enrol().status_code == 201
        server.process.kill()
    with local_server(tmp_path) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        site = Operator(client, server.admin_key)
        site.add_door()
        assert outcome(site.knock(frame()))[0] == "grant"


@pytest.mark.slow
def test_memory_levels_off_over_frames_of_varied_size(tmp_path):
    """A leak check, not a target: it fails if each frame or each new size keeps its pixels."""

    def varied(number):
        canvas = Image.new("RGB", (200 + number * 37 % 500, 150 + number * 53 % 400), "grey")
        if number % 10 == 0:
            canvas.paste(portrait("visitor").resize((150, 150)))
        return encode(canvas)

    with local_server(tmp_path) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        site, process, sizes = (
            Operator(client, server.admin_key),
            psutil.Process(server.process.pid),
            [],
        )
        site.enrol()
        site.add_door()
        for start in (0, 250):
            assert all(site.knock(varied(n)).is_success for n in range(start, start + 250))
            sizes.append(process.memory_info().rss)
        assert not any("libtorch" in one.path for one in process.memory_maps()) or _has_gpu(client)
    assert sizes[1] < 1.1 * sizes[0]


def _has_gpu(client):
    return client.get("/readyz").json()["device"] == "cuda"

import shutil
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest
from fastapi.testclient import TestClient

from app.cli import local_server
from app.db.database import Database, sqlite_url
from app.db.schema import migrating
from app.main import create_app
from app.services.operations.retention import apply_retention
from app.settings import Settings
from ml.vision.liveness.mesh import FaceMesh
from scripts import postgres as postgres_script
from tests.app.mailbox import Mailbox
from tests.app.operator import ADMIN_KEY, Operator
from tests.photos import MODELS


@pytest.fixture(scope="session")
def postgres(request):
    if not postgres_script.find_pg_ctl():
        (pytest.fail if request.config.option.postgres else pytest.skip)("needs PostgreSQL")
    with postgres_script.postgres() as server:
        yield server


@pytest.fixture
def new_database(request):
    """The URL of an empty database, or "" for SQLite in the data folder."""
    return (
        request.getfixturevalue("postgres").new_database if request.config.option.postgres else str
    )


@pytest.fixture
def sqlite_only(request):
    if request.config.option.postgres:
        pytest.skip("it is about SQLite's files")


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, new_database):
    for name in Settings.model_fields:
        monkeypatch.delenv(f"POSTERN_{name.upper()}", raising=False)
    monkeypatch.setenv("POSTERN_MODEL_DIR", str(MODELS))
    monkeypatch.setenv("POSTERN_DOWNLOAD_LIVENESS", "false")
    monkeypatch.setenv("POSTERN_DATABASE_URL", new_database())
    monkeypatch.setattr(local_server, "_SITE_SETTINGS", [])  # all of them are this test's own


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    """A database with the schema and no site, to copy."""
    path = tmp_path_factory.mktemp("template") / "postern.db"
    with closing(Database(sqlite_url(path))) as database, migrating(database):
        pass
    return path


@pytest.fixture(scope="session")
def compiled_networks(recogniser):
    """Sites share a compiled network for as long as anything holds it."""
    return recogniser, FaceMesh.load(MODELS)


@pytest.fixture
def start(tmp_path, migrated_sqlite, compiled_networks):
    """Start a server in this process. Calling it again gives another on the same data."""
    with ExitStack() as stack:

        def start(create=create_app, **settings):
            usual = {"data_dir": tmp_path / "data", "admin_key": ADMIN_KEY, "device": "cpu"}
            chosen = Settings(**usual | settings)
            if not chosen.database_url and not chosen.data_dir.exists():
                chosen.data_dir.mkdir(mode=0o700, parents=True)
                shutil.copy(migrated_sqlite, chosen.database_file)
            app = create(chosen)
            # FastAPI's caches would keep every app alive, each with its model.
            stack.callback(vars(app).clear)
            client = stack.enter_context(TestClient(app, raise_server_exceptions=False))
            return Operator(client, ADMIN_KEY, app.state.engine)

        yield start


@pytest.fixture
def mailbox():
    """Not yet started."""
    yield (box := Mailbox())
    box.stop()


@pytest.fixture
def empty(start):
    return start()


@pytest.fixture
def office(empty):
    """One employee, e17 with badge 0042, and one face door, front."""
    assert empty.enrol().status_code == 201
    empty.add_door()
    return empty


@pytest.fixture
def wait():
    """Move a site's clock forward."""

    def wait(operator, **duration):
        ahead = operator.store.now() - datetime.now(UTC) + timedelta(**duration)
        operator.store.now = lambda: datetime.now(UTC) + ahead

    return wait


@pytest.fixture
def keep_running(wait):
    """Move the clock forward as if the server had been up all along, and apply retention."""

    def keep_running(operator, **duration):
        wait(operator, **duration)
        with operator.store.writing() as write:
            write.state.clock_trusted_at = write.now
        apply_retention(operator.engine)

    return keep_running

"""Fixtures for every test. Nothing here may import `app`: a GPU machine may lack its libraries."""

import shutil

import pytest

from ml.folders import list_people
from ml.models.model_file import load_model
from ml.models.shipped import BUILT_IN, SHIPPED_MODEL
from ml.recognition.embedder import load_embedder
from ml.recognition.recogniser import Recogniser
from ml.runtime import session
from tests.photos import MODELS, SHARED


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Keep every site in PostgreSQL.")


@pytest.fixture(scope="session", autouse=True)
def _networks_stay_compiled():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "_pools", {})
        yield


def _shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"needs ../shared/data/{name}, which a bare clone lacks")
    return SHARED / name


@pytest.fixture(scope="session")
def lfw():
    """The people that tests may use: never peopleDevTest, which is kept for reports."""
    folder = _shared("lfw")
    people = list_people(folder / "images", folder / "peopleDevTrain.txt", 20)
    return [photos for photos in people.values() if len(photos) >= 6]


@pytest.fixture(scope="session")
def orl():
    return _shared("orl")


@pytest.fixture(scope="session")
def liveness_samples():
    return _shared("liveness")


@pytest.fixture(scope="session")
def models_with_liveness(liveness_samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for file in (*MODELS.iterdir(), *liveness_samples.glob("*.pth")):
        shutil.copy(file, folder)
    return folder


@pytest.fixture(scope="session")
def model():
    return load_model(SHIPPED_MODEL)


@pytest.fixture(scope="session")
def in_float32():
    """The default model's embedder without the rounding to 8 bits."""
    return load_embedder(load_model(BUILT_IN["sface"]).weights, MODELS, "cpu")


@pytest.fixture(scope="session")
def recogniser(model):
    return Recogniser(model, MODELS, "cpu")

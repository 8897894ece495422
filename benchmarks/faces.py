"""The face sets, and their embeddings, cached by model."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Container
from pathlib import Path

import numpy as np

from app.settings import read_settings
from ml.evaluation.embedded import Embedded, embed_photos
from ml.folders import list_people
from ml.models.model_file import load_model
from ml.models.shipped import model_path
from ml.recognition.recogniser import Recogniser
from ml.training.data.people import split_people
from ml.vision.damage import Damage

People = dict[str, list[Path]]

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("FACES", ROOT.parent / "shared" / "data"))
ASSETS = ROOT / ".assets"
WORK = ASSETS / "benchmarks"
SETTINGS = read_settings()
MODEL_DIR = SETTINGS.model_dir or ASSETS / "models"


def recogniser(path: Path | None = None) -> Recogniser:
    model = load_model(model_path(path or SETTINGS.model))
    return Recogniser(model, MODEL_DIR, SETTINGS.device)


def lfw(split: str = "peopleDevTest") -> People:
    return list_people(DATA / "lfw" / "images", DATA / "lfw" / f"{split}.txt", 20)


def lfw_held_out() -> People:
    """The training set's people whom the network did not learn from, for choosing settings."""
    held_out = split_people(lfw("peopleDevTrain"), 0.2).validation
    return {paths[0].parent.name: paths for paths in held_out}


def orl() -> People:
    return list_people(DATA / "orl")


def muct(folder: Path, *, odd: bool) -> People:
    """Three views of each person's first shot, then their other shots."""
    photos = defaultdict(list)
    for path in sorted(folder.glob("i*.jpg")):
        if int(path.name[1:4]) % 2 == odd:
            photos[path.name[1:4]].append(path)
    return {
        name: paths[:3] + [path for path in paths if path.name[4] != paths[0].name[4]]
        for name, paths in photos.items()
    }


def cached(
    recogniser: Recogniser, key: object, compute: Callable[[], list[np.ndarray]]
) -> list[np.ndarray]:
    key = recogniser.model.id, recogniser.model.gate, bool(recogniser.model.weights.ranges), key
    path = WORK / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.npz"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        np.savez(path, *compute())
    return list(np.load(path).values())


def embedded(
    recogniser: Recogniser,
    paths: list[Path],
    damage: Damage | None = None,
    enrolling: Container[Path] = (),
) -> Embedded:
    def compute() -> list[np.ndarray]:
        found = embed_photos(recogniser, paths, SETTINGS.threads, damage, enrolling)
        return list(vars(found).values())

    return Embedded(*cached(recogniser, (paths, damage and damage.__name__), compute))


def print_table(rows: list[dict[str, object]]) -> None:
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print()

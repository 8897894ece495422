"""A population loaded from storage, where one damaged record must not stop the rest."""

from collections.abc import Iterable
from functools import partial

from ml.matching.calibration import Calibration
from ml.matching.population import Load, Population
from ml.matching.scores import Scorer
from ml.matching.templates import Embeddings


class StoredPopulation(Population):
    """Whoever `load` leaves out is `damaged`, and is in neither the gallery nor the cohort."""

    def __init__(self, scorer: Scorer, calibration: Calibration, shape: tuple[int, ...]) -> None:
        super().__init__(scorer, calibration, shape)
        self.damaged: set[str] = set()

    def update(
        self, removed: Iterable[str], changed: list[str], members: list[str], load: Load
    ) -> None:
        removed = list(removed)
        self.damaged = self.damaged.difference(removed, changed)
        super().update(removed, changed, members, partial(self.read, load))

    def read(self, load: Load, people: list[str]) -> dict[str, Embeddings]:
        found = load(people)
        for person in set(people) - found.keys():
            self.damaged.add(person)
            self.gallery.remove(person)
        return found

"""A gallery with the cohort that calibrates it, kept up to date by increments.

Any thread may read it while one updates it.
"""

from collections.abc import Callable, Iterable

from ml.matching.calibration import Calibration
from ml.matching.cohort import CalibrationCohort
from ml.matching.gallery import Gallery
from ml.matching.scores import Scorer
from ml.matching.templates import Embeddings, build_templates
from ml.types import Floats

_PEOPLE_A_LOAD = 500

Load = Callable[[list[str]], dict[str, Embeddings]]


class Population:
    def __init__(self, scorer: Scorer, calibration: Calibration, shape: tuple[int, ...]) -> None:
        self.gallery, self.cohort = Gallery(*shape), CalibrationCohort({}, scorer, calibration)
        self._scorer, self._calibration = scorer, calibration
        self._members: dict[str, Floats] = {}

    def update(
        self, removed: Iterable[str], changed: list[str], members: list[str], load: Load
    ) -> None:
        """`members` make up the cohort, which is rebuilt only if one of them is new or changed."""
        for person in removed:
            self.gallery.remove(person)
        for at in range(0, len(changed), _PEOPLE_A_LOAD):
            if found := load(changed[at : at + _PEOPLE_A_LOAD]):
                self.gallery.put(list(found), build_templates(self._scorer, found.values()))
        fresh = self._members.keys() - set(changed)
        stale = [person for person in members if person not in fresh]
        if stale or len(members) != len(self._members):
            known = self._members | {person: own.enrolled for person, own in load(stale).items()}
            people = {person: known[person] for person in members}
            self.cohort, self._members = (
                CalibrationCohort(people, self._scorer, self._calibration),
                people,
            )
            self.gallery.crowding = self.cohort.crowding

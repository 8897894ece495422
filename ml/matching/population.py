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
        """`members` make up the cohort, which is rebuilt only if one of them is new or changed.

        Anyone whom `load` leaves out is not in it.
        """
        for person in removed:
            self.gallery.remove(person)
        wanted, outdated = set(members), self._members.keys() & changed
        known = {who: own for who, own in self._members.items() if who not in outdated}
        self.gallery.reserve(len(changed))
        for at in range(0, len(changed), _PEOPLE_A_LOAD):
            if found := load(changed[at : at + _PEOPLE_A_LOAD]):
                self.gallery.put(list(found), build_templates(self._scorer, found.values()))
                known |= {who: found[who].enrolled for who in wanted.intersection(found)}
        if missing := list(wanted.difference(known, changed)):
            known |= {who: own.enrolled for who, own in load(missing).items()}
        people = {who: known[who] for who in members if who in known}
        if outdated or people.keys() != self._members.keys():
            self.cohort = CalibrationCohort(people, self._scorer, self._calibration)
            self._members, self.gallery.crowding = people, self.cohort.crowding

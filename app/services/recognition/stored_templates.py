"""Templates kept ready-made, so that a large site starts without reading every embedding.

They are a cache. Each opens only for the photos, model and release that it was built from.
"""

from contextlib import suppress
from importlib.metadata import version

import numpy as np
from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED
from app.db.tables.people import Employee, Template
from app.services.storage.store import Write
from app.services.storage.vault import Vault
from ml.matching.gallery import Gallery
from ml.matching.scores import Scorer, Templates
from ml.matching.templates import Embeddings, build_templates

_PEOPLE_A_LOAD = 500
_OWNERS = select(Employee.uid, Employee.wrapped_key, Employee.revision).where(
    Employee.uid.in_(bindparam("people"))
)
_STORED = _OWNERS.add_columns(Template.sealed).join(Template)


def template_changed(write: Write, who: Employee) -> None:
    """Call it when their photos change, so that every process builds their template again."""
    who.revision = write.next_revision()
    write.db.execute(delete(Template).filter_by(employee_uid=who.uid))


class StoredTemplates:
    def __init__(self, vault: Vault, scorer: Scorer, checksum: str, shape: tuple[int, ...]) -> None:
        self._vault, self._scorer, self._shape = vault, scorer, shape
        self._context = ("template", checksum, version("postern"))

    def load(self, db: Session, people: list[str], gallery: Gallery) -> None:
        """Put into the gallery each of these people whose stored template opens."""
        gallery.reserve(len(people))
        for at in range(0, len(people), _PEOPLE_A_LOAD):
            if found := self._open(db, people[at : at + _PEOPLE_A_LOAD]):
                rows = np.frombuffer(b"".join(found.values()), "<f4").reshape(len(found), -1)
                samples = rows[:, 2:].reshape(-1, *self._shape)
                gallery.put(list(found), Templates(samples, rows[:, 0], rows[:, 1]))

    def save(self, db: Session, people: dict[str, Embeddings]) -> None:
        """Store a template for each of these people who has none that opens."""
        if not (lacking := list(people.keys() - self._open(db, list(people)).keys())):
            return
        owners = db.execute(_OWNERS, {"people": lacking}).all()
        built = build_templates(self._scorer, (people[who.uid] for who in owners))
        rows = np.column_stack([built.scale, built.offset, built.samples.reshape(len(built), -1)])
        db.execute(delete(Template).where(Template.employee_uid.in_(lacking)))
        for (uid, key, revision), row in zip(owners, rows.astype("<f4"), strict=True):
            cipher = self._vault.master.unwrap(key, uid)
            sealed = cipher.seal(row.tobytes(), *self._context, uid, str(revision))
            db.add(Template(employee_uid=uid, sealed=sealed))

    def _open(self, db: Session, people: list[str]) -> dict[str, bytes]:
        found = {}
        for uid, key, revision, sealed in db.connection().execute(_STORED, {"people": people}):
            with suppress(*DAMAGED):
                cipher = self._vault.master.unwrap(key, uid)
                found[uid] = cipher.open(sealed, *self._context, uid, str(revision))
        return found

"""Encrypting and decrypting biometrics. Each is under its person's key, and bound to its row."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from operator import itemgetter

import numpy as np
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED, Cipher
from app.db.tables.base import new_uid
from app.db.tables.people import Embedding, Employee, Photo
from ml.matching.templates import Embeddings
from ml.types import Floats
from ml.vision.align import FaceCrop

_EMBEDDINGS = (
    select(Employee.uid, Employee.wrapped_key, Photo.number, Photo.uid, Photo.is_learned)
    .add_columns(Embedding.sealed)
    .join(Employee.photos)
    .join(Photo.embeddings)
    .where(Employee.uid.in_(bindparam("people")), Embedding.model_id == bindparam("model"))
    .order_by(Employee.uid)  # which the index gives, so that no blobs are sorted
)


@dataclass
class Vault:
    master: Cipher

    def cipher(self, employee: Employee) -> Cipher:
        return self.master.unwrap(employee.wrapped_key, employee.uid)

    def add_photo(
        self,
        employee: Employee,
        png: bytes,
        embedding: Floats,
        model_id: str,
        now: datetime,
        *,
        is_learned: bool = False,
    ) -> Photo:
        number = max((photo.number for photo in employee.photos), default=0) + 1
        photo = Photo(uid=new_uid(), number=number, is_learned=is_learned, added_at=now)
        photo.sealed_crop = self.cipher(employee).seal(png, "crop", employee.uid, photo.uid)
        photo.embeddings.append(self.embedding_row(employee, photo.uid, embedding, model_id))
        employee.photos.append(photo)
        return photo

    def crop(self, employee: Employee, photo_uid: str, sealed: bytes) -> FaceCrop:
        png = self.cipher(employee).open(sealed, "crop", employee.uid, photo_uid)
        return FaceCrop.from_png(png)

    def embedding_row(
        self, employee: Employee, photo_uid: str, embedding: Floats, model_id: str
    ) -> Embedding:
        context = ("embedding", employee.uid, photo_uid, model_id)
        sealed = self.cipher(employee).seal_array(embedding, *context)
        return Embedding(photo_uid=photo_uid, model_id=model_id, sealed=sealed)

    def embeddings(self, db: Session, people: list[str], model_id: str) -> dict[str, Embeddings]:
        """Anyone with an embedding that does not open is left out."""
        rows = db.connection().execute(_EMBEDDINGS, {"people": people, "model": model_id})
        found = {}
        for (uid, wrapped_key), own in groupby(rows.all(), itemgetter(0, 1)):
            arrays: tuple[list[Floats], list[Floats]] = [], []
            with suppress(*DAMAGED):
                cipher = self.master.unwrap(wrapped_key, uid)
                for *_, photo_uid, is_learned, sealed in sorted(own, key=itemgetter(2)):
                    context = ("embedding", uid, photo_uid, model_id)
                    arrays[is_learned].append(cipher.open_array(sealed, *context))
                found[uid] = Embeddings(*map(np.array, arrays))
        return found

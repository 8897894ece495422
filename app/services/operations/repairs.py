"""Embedding damaged templates again, from their stored crops."""

import logging
from functools import partial

from app.db.crypto import DAMAGED
from app.db.tables.people import Employee
from app.policy.roles import HOST
from app.services.audit.chain import record_change
from app.services.recognition.engine import Engine, retry_on_model_switch
from app.services.recognition.stored_templates import template_changed


class Repairs:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._beyond_repair: set[str] = set()  # so that each is reported once

    def run(self) -> None:
        """Bring the gallery up to date, and repair whoever could not be loaded into it."""
        with self._engine.transaction() as tx:
            self._beyond_repair &= tx.loaded.damaged
            waiting = tx.loaded.damaged - self._beyond_repair
        self._beyond_repair |= {uid for uid in waiting if not _repair(self._engine, uid)}


@retry_on_model_switch
def _repair(engine: Engine, uid: str) -> bool:
    loaded = engine.loaded
    with engine.transaction(loaded) as tx:
        if uid not in loaded.damaged or not (who := tx.db.get(Employee, uid)):
            return True
        try:
            crops = {one: tx.vault.crop(who, one.uid, one.sealed_crop) for one in who.photos}
        except DAMAGED:
            crops = {}
        if not crops:
            event = record_change(tx, HOST, "template_damaged", employee=who)
            logging.getLogger("postern").error("A face is damaged: see event %s.", event.id)
            return False
    embed, embeddings = loaded.recogniser.embed, {}
    for photo, crop in crops.items():
        job = partial(embed if photo.is_learned else embed.for_enrolment, crop)
        embeddings[photo.uid] = engine.workers.run(job)
    with engine.transaction(loaded) as tx:
        who = tx.db.get(Employee, uid)
        if who and {photo.uid for photo in who.photos} == embeddings.keys():  # unchanged meanwhile
            for photo_uid, embedding in embeddings.items():
                tx.db.merge(tx.vault.embedding_row(who, photo_uid, embedding, loaded.model.id))
            template_changed(tx, who)
            record_change(tx, HOST, "template_repaired", employee=who)
    return True

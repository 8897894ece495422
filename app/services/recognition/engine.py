"""The model side of a site: the networks, the gallery, and the threads that run them."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec, TypeVar

from sqlalchemy import select

from app.db.tables.site import SiteState
from app.services.core.hashing import SecretHasher
from app.services.core.metrics import Metrics
from app.services.core.workers import Workers
from app.services.recognition.gallery import LoadedGallery
from app.services.storage.models import model_file
from app.services.storage.store import Store, Write
from ml.models.model_file import parse_model
from ml.recognition.doorway import Doorway
from ml.recognition.recogniser import Recogniser
from ml.vision.liveness.mesh import FaceMesh
from ml.vision.liveness.texture import TextureCheck

P = ParamSpec("P")
T = TypeVar("T")


class _ModelSwitched(Exception):
    pass


@dataclass(frozen=True)
class Transaction(Write):
    """A write that also has the model, with its gallery up to date."""

    loaded: LoadedGallery


class Engine:
    """It loads the model that `store` names on first use, and again after a switch."""

    def __init__(self, store: Store) -> None:
        self.store, self.metrics = store, Metrics()
        self.workers = Workers(store.settings.threads)
        self.hasher = SecretHasher(store.secret, self.workers)
        self.face_mesh = FaceMesh.if_installed(store.settings.model_dir)
        self.texture = TextureCheck.if_installed(store.settings.model_dir)
        self.doorways = defaultdict[str, Doorway](Doorway)  # by the door's uid
        self._loading = threading.Lock()
        self._loaded: LoadedGallery | None = None

    def close(self) -> None:
        self.workers.close()

    @property
    def loaded(self) -> LoadedGallery:
        """The model and gallery as last loaded. Only a transaction brings them up to date."""
        return self._loaded or self._load(None)

    def refresh(self) -> LoadedGallery:
        """Load any change to the gallery or the model."""
        with self.transaction() as tx:
            return tx.loaded

    def store_templates(self) -> None:
        """Take one small step towards a quick next start, if any is left."""
        if self.loaded.unchecked:
            with self.transaction() as tx:
                tx.loaded.store_templates(tx.db)

    @contextmanager
    def transaction(self, used: LoadedGallery | None = None) -> Iterator[Transaction]:
        """A write whose gallery holds every change that any process has committed.

        A caller that has embedded photos passes the model it `used`, and needs the decorator below.
        """
        while True:
            loaded = used or self.loaded
            with self.store.writing() as write:
                if write.state.model_checksum == loaded.checksum:
                    loaded.catch_up(write.db, write.state.revision)
                    yield Transaction(**vars(write), loaded=loaded)
                    return
            self._load(loaded)
            if used:
                raise _ModelSwitched

    def _load(self, outdated: LoadedGallery | None) -> LoadedGallery:
        with self._loading:
            if self._loaded is None or self._loaded is outdated:
                with self.store.database.reading() as db:
                    columns = select(SiteState.model_file, SiteState.model_checksum)
                    stored, checksum = db.execute(columns).one()
                model = parse_model(model_file(stored, checksum), "The site's model")
                settings = self.store.settings
                recogniser = Recogniser(model, settings.model_dir, settings.device)
                loaded = LoadedGallery(recogniser, checksum, self.store.vault)
                # Load without the site's lock, or a large gallery would stall other replicas.
                with self.store.database.snapshot() as db:
                    if (state := db.get_one(SiteState, 1)).model_checksum == checksum:
                        loaded.catch_up(db, state.revision)
                self.metrics.faces.set_function(lambda: len(loaded.gallery))
                self._loaded = loaded
            return self._loaded


def retry_on_model_switch(service: Callable[P, T]) -> Callable[P, T]:
    """Embeddings of two models must never meet, so the service starts again with the new one."""

    @wraps(service)
    def retrying(*arguments: P.args, **options: P.kwargs) -> T:
        while True:
            with suppress(_ModelSwitched):
                return service(*arguments, **options)

    return retrying

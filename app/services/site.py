"""What every service is handed: the database, the keys and the loaded model."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from alembic.util import CommandError
from cryptography.exceptions import InvalidTag
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from app.db.database import Database
from app.db.tables import SiteState
from app.services.memory import Memory
from app.services.secret_files import master_cipher
from app.services.vault import Vault
from app.settings import Settings
from ml.models.model_file import SHIPPED_MODEL, parse_model
from ml.recogniser import Recogniser
from ml.types import InputError
from ml.vision.liveness import Liveness

T = TypeVar("T")
Clock = Callable[[], datetime]


class _ModelSwitched(Exception):
    pass


@dataclass(frozen=True)
class Transaction:
    db: Session
    state: SiteState
    memory: Memory
    now: datetime

    def next_revision(self) -> int:
        self.state.revision += 1
        return self.state.revision


def model_checksum(model_file: bytes | None) -> str:
    return hashlib.sha256(
        SHIPPED_MODEL.read_bytes() if model_file is None else model_file
    ).hexdigest()


def lock_state(db: Session) -> SiteState:
    return db.scalars(select(SiteState).with_for_update()).one()


class Site:
    def __init__(self, settings: Settings, clock: Clock = lambda: datetime.now(UTC)) -> None:
        self.settings, self.now = settings, clock
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self.database = Database(settings.database_url or f"sqlite:///{settings.database_file}")
            self.database.migrate()
        except (SQLAlchemyError, CommandError, ImportError) as error:
            raise InputError(f"Cannot open the database: {error}") from error
        self._unlock()
        self.liveness = Liveness.if_installed(settings.model_dir)
        # Photos queue for these threads, which bounds the memory of concurrent decodes too.
        self._workers = ThreadPoolExecutor(settings.threads, "vision")
        self._loading = threading.Lock()
        self._memory: Memory | None = None

    def _unlock(self) -> None:
        path = self.settings.key_file
        with self.database.writing() as db:
            state = db.get(SiteState, 1)
            master = master_cipher(path, may_create=state is None)
            if state is None:
                secret, checksum = master.new_wrapped_key("site"), model_checksum(None)
                state = SiteState(id=1, wrapped_secret=secret, revision=0, model_checksum=checksum)
                db.add(state)
        try:
            self.vault, self.secret = Vault(master), master.unwrap(state.wrapped_secret, "site")
        except InvalidTag:
            raise InputError(f"{path} is not the key that this database was made with.") from None

    def close(self) -> None:
        self._workers.shutdown()
        self.database.engine.dispose()

    def look(self, work: Callable[[], T]) -> T:
        """Do one photo's work when a core is free."""
        return self._workers.submit(work).result()

    def with_model(self, work: Callable[[Memory], T]) -> T:
        """Run `work`, and again from its start if the site's model is switched under it."""
        memory = self._memory or self._load(None)
        while True:
            try:
                return work(memory)
            except _ModelSwitched:
                memory = self._load(memory)

    @contextmanager
    def transaction(self, memory: Memory) -> Iterator[Transaction]:
        """A write in which `memory` holds every change that any process has committed."""
        with self.database.writing() as db:
            state = lock_state(db)
            if state.model_checksum != memory.checksum:
                raise _ModelSwitched
            memory.catch_up(db, state.revision)
            yield Transaction(db, state, memory, self.now())

    def in_transaction(self, work: Callable[[Transaction], T]) -> T:
        def run(memory: Memory) -> T:
            with self.transaction(memory) as transaction:
                return work(transaction)

        return self.with_model(run)

    def _load(self, outdated: Memory | None) -> Memory:
        with self._loading:
            if self._memory is None or self._memory is outdated:
                with self.database.reading() as db:
                    columns = select(SiteState.model_file, SiteState.model_checksum)
                    stored, checksum = db.execute(columns).one()
                if checksum != model_checksum(stored):
                    raise InputError("Another release of Postern has changed this site's model.")
                model = parse_model(stored or SHIPPED_MODEL.read_bytes(), "The site's model")
                recogniser = Recogniser(model, self.settings.model_dir, self.settings.device)
                self._memory = Memory(recogniser, checksum, self.vault)
            return self._memory

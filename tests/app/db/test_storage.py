import os

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from cryptography.exceptions import InvalidTag

from app.db.crypto import Cipher
from app.db.database import Database
from app.db.schema import migrating
from app.db.tables.base import Base


def test_the_migrations_build_the_schema_that_the_code_uses(tmp_path, new_database):
    database = Database(new_database() or f"sqlite:///{tmp_path}/postern.db")
    for _ in range(2):
        with migrating(database) as db:
            assert (
                compare_metadata(MigrationContext.configure(db.connection()), Base.metadata) == []
            )


def test_a_ciphertext_opens_only_for_its_own_person_and_model():
    cipher = Cipher(os.urandom(32))
    sealed = cipher.seal(b"template", "person-1", "model-1")
    assert cipher.open(sealed, "person-1", "model-1") == b"template"
    for context in (("person-2", "model-1"), ("person-1", "model-2")):
        with pytest.raises(InvalidTag):
            cipher.open(sealed, *context)

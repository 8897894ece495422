"""A site that starts from stored templates answers as one that reads every embedding."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import select, update

from app.db.tables.people import Embedding, Template
from app.services.operations.backups import back_up, restore
from app.services.operations.key_rotation import rotate_encryption_key
from app.services.operations.model_switch import use_model
from app.services.recognition import gallery
from app.services.recognition.engine import Engine
from app.services.storage.store import Store
from app.services.storage.vault import Vault
from app.settings import Settings
from benchmarks.server.synthetic import add_people
from ml.matching.cohort import COHORT_PEOPLE
from ml.matching.scores import unit
from ml.models.model_file import save_model
from tests.app.operator import eventually, outcome, parts
from tests.photos import frame, photo


@pytest.fixture
def site(start, monkeypatch):
    """As in `office`, but e17 is outside the cohort, and has a stored template."""
    monkeypatch.setattr(gallery, "COHORT_PEOPLE", 0)
    (site := start()).enrol()
    site.add_door()
    site.engine.refresh()
    eventually(lambda: site.count(Template))
    return site


def _stored(store):
    with store.database.reading() as db:
        return set(db.scalars(select(Template.sealed)))


def _overwrite(site, table, sealed):
    with site.store.writing() as write:
        write.db.execute(update(table).values(sealed=sealed))


def _score(engine):
    """Of one fixed probe against the only person."""
    loaded = engine.refresh()
    probe = np.random.default_rng(0).normal(size=(1, *loaded.recogniser.embed.warm_up().shape))
    (score,) = loaded.gallery.search(loaded.model.scorer.probes(probe)).means
    return pytest.approx(score, abs=1e-6)


def _delete_a_photo(site):
    first = site.ok("GET", "employees/e17")["photos"][0]
    site.ok("DELETE", f"employees/e17/photos/{first['id']}")


def test_a_large_site_starts_from_its_cohorts_embeddings_and_scores_the_same(tmp_path, monkeypatch):
    centres = unit(np.random.default_rng(0).normal(size=(COHORT_PEOPLE + 150, 128)))
    with closing(Store(Settings(data_dir=tmp_path))) as store:
        uids = add_people(engine := Engine(store), centres)
        built = engine.refresh()
        while built.unchecked:
            engine.store_templates()
        assert len(_stored(store)) == 150
        rotate_encryption_key(store)
        read, embeddings = [], Vault.embeddings

        def spy(vault, db, people, model_id):
            read.extend(people)
            return embeddings(vault, db, people, model_id)

        monkeypatch.setattr(Vault, "embeddings", spy)
        started = Engine(store).refresh()
    assert sorted(read) == sorted(uids)[:COHORT_PEOPLE]
    for uid, centre in zip(uids, centres, strict=True):
        probe = built.model.scorer.probes(np.tile(centre, (1, 8, 1)))
        before, after = (one.gallery.search(probe) for one in (built, started))
        assert before.people[0] == after.people[0] == uid
        assert after.scores[:, 0] == pytest.approx(before.scores[:, 0], abs=1e-5)


CHANGES = {
    "photo deleted": _delete_a_photo,
    "photo added": lambda site: site.http.post(
        "/v1/employees/e17/photos", files=parts("photos", [photo("employee-3")])
    ),
    "face replaced": lambda site: site.http.put(
        "/v1/employees/e17/photos",
        files=parts("photos", [photo("visitor")]),
        data={"consent": "true"},
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_photos_deletes_the_template_and_a_copy_no_longer_counts(site, change):
    (old,), before = _stored(site.store), _score(site.engine)
    CHANGES[change](site)
    assert old not in _stored(site.store)
    after = _score(site.engine)
    eventually(lambda: site.count(Template))
    assert _score(Engine(site.store)) == after != before
    _overwrite(site, Template, old)
    assert _score(Engine(site.store)) == after


@pytest.mark.parametrize("path", ["employees/e17", "employees/e17/consent"])
def test_an_erasure_deletes_the_template(site, start, path):
    site.ok("DELETE", path)
    assert not _stored(site.store) and not start().engine.refresh().gallery


def test_a_restore_does_not_bring_back_a_deleted_photos_template(site, tmp_path, new_database):
    back_up(site.store, backup := tmp_path / "backup")
    _delete_a_photo(site)
    old = site.store.settings
    moved = Settings(
        data_dir=tmp_path / "moved", database_url=new_database(), encryption_key_file=old.key_file
    )
    restore(moved, backup, [old.removals], replace=False)
    with closing(Store(moved)) as store:
        assert not _stored(store) and _score(Engine(store)) == _score(site.engine)


def test_a_switch_of_model_deletes_the_templates(site, model, tmp_path):
    old = _stored(site.store)
    weights = replace(model.weights, draws={k: v[:5] for k, v in model.weights.draws.items()})
    save_model(replace(model, weights=weights), other := tmp_path / "other.safetensors")
    use_model(Engine(site.store), other)
    assert old.isdisjoint(_stored(site.store))
    assert site.knock(frame()).json()["uncertainty"]["samples"] == 5


def test_a_damaged_template_shuts_nobody_out_and_is_stored_again(site, start):
    _overwrite(site, Template, b"garbled")
    (again := start()).keys = site.keys
    assert outcome(again.knock(frame()))[0] == "grant"
    eventually(lambda: _stored(site.store) - {b"garbled"})


def test_a_damaged_embedding_behind_a_stored_template_is_still_repaired(site, start):
    _overwrite(site, Embedding, b"garbled")
    (again := start()).keys = site.keys
    eventually(lambda: again.items("events", kind="change", reason="template_repaired"))
    assert outcome(again.knock(frame()))[0] == "grant"

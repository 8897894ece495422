from app.db.tables.site import SiteState
from app.services.operations.scrubs import Scrubs
from tests.photos import photo


def test_a_large_site_rewrites_its_tables_only_once_the_doors_are_quiet(
    office, sqlite_only, wait, monkeypatch
):
    def is_waiting():
        Scrubs(office.store).run()
        with office.store.database.reading() as db:
            return db.get_one(SiteState, 1).needs_scrub

    monkeypatch.setattr("app.db.scrubbing._QUICK_ROWS", -1)
    assert office.enrol("v", name="<leaver>", photos=[photo("visitor")]).is_success
    assert office.http.delete("/v1/employees/v").is_success
    files = office.store.settings.data_dir.glob("postern.db*")
    assert not any(b"<leaver>" in file.read_bytes() for file in files)
    assert is_waiting()
    wait(office, minutes=2)
    assert not is_waiting()

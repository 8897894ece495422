import io
import json
import random
import zipfile
from contextlib import closing

import pytest
from PIL import Image
from sqlalchemy import delete, select

from app.db.tables.access import ConfirmedFrame, GrantedFrame
from app.db.tables.audit import KeptFrame
from app.db.tables.people import Embedding, Employee, Photo
from app.services.audit.integrity import verify
from app.services.operations.key_rotation import rotate_encryption_key
from app.services.operations.retention import forget_expired
from app.services.storage.secret_files import successor
from app.services.storage.store import Store
from tests.app.operator import eventually, outcome, parts, problem
from tests.photos import FACELESS, frame, photo

SEALED = (Photo.sealed_crop, Embedding.sealed, GrantedFrame.sealed, ConfirmedFrame.sealed)


def _on_disk(operator):
    files = operator.store.settings.data_dir.rglob("*")
    return b"".join(path.read_bytes() for path in files if path.is_file())


def _pieces(operator, *columns):
    """SQLite splits long values over pages, so look for short runs of them."""
    with operator.store.database.reading() as db:
        values = [value for column in columns for value in db.scalars(select(column))]
    assert len(values) >= len(columns)
    return [one[at : at + 24] for one in values for at in range(0, len(one) - 24, 4000)]


def test_an_erasure_leaves_no_name_ciphertext_or_key_in_the_data_folder(sqlite_only, empty):
    empty.add_door()
    empty.ok("PATCH", "settings", frame_days=7)
    empty.enrol("zq-1907", name="Zanzibar Quillfeather", badge="B-55501")
    empty.knock(frame(), badge="B-55501")
    empty.ok("POST", "employees/zq-1907/lost-badge")
    empty.ok("PATCH", "employees/zq-1907", name="Zanzibar Renamed", pin="1357")
    traces = _pieces(empty, Employee.wrapped_key, KeptFrame.sealed, *SEALED)
    traces += [b"Zanzibar", b"zq-1907", b"B-55501", b"$argon2"]
    before = _on_disk(empty)
    assert sum(trace in before for trace in traces) > 0.9 * len(traces)
    empty.ok("DELETE", "employees/zq-1907")
    after = _on_disk(empty)
    assert [trace for trace in traces if trace in after] == []


@pytest.mark.slow
def test_no_stale_copy_of_a_row_survives_when_pages_were_rebalanced(sqlite_only, empty):
    rng, site = random.Random(0), empty.store
    names = {f"{n:05}": f"<name-{n:05}>" + "x" * rng.randrange(200, 450) for n in range(3000)}
    with site.writing() as write:
        for id, name in names.items():
            write.db.add(Employee(id=id, name=name, wrapped_key=b"", revision=0))
    gone = rng.sample(sorted(names), 2000)
    with site.writing() as write:
        for id in gone:
            write.db.execute(delete(Employee).filter_by(id=id))
        write.mark_for_scrub()
    site.scrub()
    disk = _on_disk(empty)
    assert [id for id in gone if f"<name-{id}>".encode() in disk] == []
    assert empty.count(Employee) == 1000


def test_withdrawal_erases_the_face_and_keeps_the_person(office):
    assert office.ok("GET", "employees/e17")["consent_version"] == "1"
    office.ok("PATCH", "employees/e17", pin="1357")
    traces = _pieces(office, Employee.wrapped_key, Photo.sealed_crop)
    office.ok("DELETE", "employees/e17/consent")
    disk = _on_disk(office)
    assert not any(trace in disk for trace in traces)
    assert outcome(office.knock(frame())) == ("deny", "no_match")
    assert outcome(office.present(badge="0042", pin="1357"))[0] == "grant"

    photos = parts("photos", [photo("employee-1")])
    assert problem(office.http.post("/v1/employees/e17/photos", files=photos))[1] == "no_consent"
    office.ok("PATCH", "settings", consent_version="2027-a")
    again = office.http.put("/v1/employees/e17/photos", files=photos, data={"consent": "true"})
    assert (again.json()["consent_version"], again.json()["withdrawn_at"]) == ("2027-a", None)
    assert outcome(office.knock(frame()))[0] == "grant"


def test_frames_are_kept_only_on_request_and_for_the_set_time(office, wait):
    def kept(reply):
        return office.http.get(f"/v1/events/{reply.json()['event_id']}/frame")

    assert kept(office.knock(frame())).status_code == 404
    office.ok("PATCH", "settings", frame_days=2)
    reply = office.knock(frame("visitor"))
    assert Image.open(io.BytesIO(kept(reply).content)).size == (640, 480)
    assert kept(reply).content[700:740] not in _on_disk(office)
    wait(office, days=3)
    forget_expired(office.store)
    assert kept(reply).status_code == 404


def test_no_frame_is_kept_that_a_badge_shows_to_be_of_someone_without_consent(office):
    office.ok("PATCH", "settings", frame_days=2)
    office.add_door("vault", mode="badge_and_face")
    office.enrol_without_face()
    challenge = office.knock(frame("visitor"), door="vault")
    assert office.count(KeptFrame) == 1
    office.show_badge(challenge, "77", "vault")
    office.knock(frame("visitor"), badge="77")
    office.ok("POST", "employees/n1/lost-badge")
    assert outcome(office.knock(frame("visitor"), badge="77"))[1] == "badge_lost"
    assert office.count(KeptFrame) == 0

    office.knock(FACELESS["near black"](), badge="0042")  # too poor to match, but theirs
    assert office.count(KeptFrame) == 1
    office.ok("DELETE", "employees/e17/consent")
    assert office.count(KeptFrame) == 0


def test_an_export_holds_their_data_and_no_strangers_frame(office):
    office.ok("PATCH", "settings", frame_days=2)
    granted = office.knock(frame(), badge="0042").json()["event_id"]
    office.knock(frame("visitor"))
    archive = zipfile.ZipFile(io.BytesIO(office.http.get("/v1/employees/e17/export").content))
    person = json.loads(archive.read("person.json"))
    photos = {f"photos/{one['id']}.png" for one in person["photos"]}
    others = {"person.json", "events.jsonl", "embeddings.npz", f"frames/{granted}.jpg"}
    assert (set(archive.namelist()), len(photos)) == (photos | others, 2)
    assert granted in archive.read("events.jsonl").decode()


def test_retention_takes_the_faces_of_the_expired_and_the_long_absent(office, keep_running):
    def with_faces(**later):
        keep_running(office, **later)
        return [one["id"] for one in office.items("employees") if one["photos"]]

    office.enrol("v", [photo("visitor")], valid_until=str(office.store.now().date()))
    assert with_faces(days=29) == ["e17", "v"]
    assert with_faces(days=3) == ["e17"]
    office.knock(frame())
    assert with_faces(days=1090) == ["e17"]
    assert with_faces(days=10) == []


def test_retention_runs_by_itself_when_the_server_starts(start):
    start().enrol(valid_until="2020-01-01")
    site = start()
    eventually(lambda: site.ok("GET", "employees/e17")["photos"] == [])


def test_the_encryption_key_rotates_under_a_running_server(office, start):
    key_file, old_wrapping = office.store.settings.key_file, _pieces(office, Employee.wrapped_key)
    old_key = key_file.read_bytes()
    with closing(Store(office.store.settings)) as command:
        rotate_encryption_key(command)
    assert key_file.read_bytes() != old_key
    assert old_wrapping[0] not in _on_disk(office)
    assert outcome(office.knock(frame()))[0] == "grant"
    assert office.enrol("v", [photo("visitor")]).status_code == 201

    # As after a crash between the commit and the rename.
    key_file.replace(successor(key_file))
    key_file.write_bytes(old_key)
    restarted = start()
    restarted.keys = office.keys
    assert outcome(restarted.knock(frame("visitor")))[0] == "grant"
    assert not successor(key_file).exists()
    assert verify(restarted.store, restarted.store.settings.checkpoints).fault is None

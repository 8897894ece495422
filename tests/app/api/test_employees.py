from urllib.parse import quote

from sqlalchemy import func, select

from app.db.tables.access import ConfirmedFrame, GrantedFrame, VisitRow
from app.db.tables.audit import Event
from app.db.tables.base import Base
from app.db.tables.people import Embedding, Employee, Photo
from tests.app.operator import outcome, parts, problem
from tests.photos import BROKEN, FACELESS, dimmed, frame, photo, scene, tiny_blurred_face


def _add(site, *photos):
    return site.http.post("/v1/employees/e17/photos", files=parts("photos", photos))


def test_poor_photos_are_skipped_with_their_reasons(empty):
    good = photo("employee-1")
    reply = empty.enrol(photos=[FACELESS["wall"](), good, tiny_blurred_face(), good]).json()
    reasons = [verdict["reason"] for verdict in reply["verdicts"]]
    assert reasons == ["no_face", None, "face_too_small", "duplicate"]
    assert [one["id"] for one in reply["photos"]] == [reply["verdicts"][1]["photo_id"]]


def test_a_refused_enrolment_names_its_cause_and_stores_nothing(empty):
    good, events = photo("employee-1"), empty.count(Event)
    cases = [
        ([FACELESS["wall"]()], "no_face"),
        ([scene("employee-1", "visitor", behind_size=480)], "several_faces"),
        ([tiny_blurred_face()], "face_too_small"),
        ([good, photo("visitor")], "mixed_people"),
        ([good, photo("employee-2"), photo("visitor"), frame("visitor")], "mixed_people"),
        ([good] * 11, "too_many_photos"),
        *(([good, build()], code) for code, build in BROKEN.values()),
    ]
    for photos, code in cases:
        reply = empty.enrol(photos=photos)
        assert problem(reply) in ((413, code), (422, code))
        assert reply.json()["field"] == "photos"
    for table in (Employee, Photo, Embedding):
        assert empty.count(table) == 0
    assert empty.count(Event) == events


def test_the_odd_photo_out_is_named(empty):
    reply = empty.enrol(photos=[photo("employee-1"), photo("visitor"), photo("employee-2")])
    assert [verdict["accepted"] for verdict in reply.json()["verdicts"]] == [True, False, True]


def test_bad_fields_are_named(empty):
    cases = {
        "consent": ["false", ""],
        "id": ["", "a/b", "..", "a\nb"],
        "name": [" ", "a\0"],
        "bage": ["1"],
    }
    for field, values in cases.items():
        for value in values:
            reply = empty.enrol(**{field: value})
            assert (reply.status_code, reply.json()["field"]) == (422, field)


def test_ids_and_badges_are_unique(office):
    assert problem(office.enrol("e17", [photo("visitor")])) == (409, "employee_exists")
    assert problem(office.enrol("v1", [photo("visitor")], badge="0042")) == (409, "badge_taken")
    office.enrol("v1", [photo("visitor")])
    assert (
        problem(office.http.patch("/v1/employees/v1", json={"badge": "0042"}))[1] == "badge_taken"
    )


def test_a_change_touches_only_the_fields_sent(office):
    renamed = office.http.patch("/v1/employees/e17", json={"name": "Another"}).json()
    assert (renamed["name"], renamed["badge"]) == ("Another", "0042")
    unbadged = office.http.patch("/v1/employees/e17", json={"badge": None}).json()
    assert (unbadged["name"], unbadged["badge"]) == ("Another", None)
    assert outcome(office.knock(frame(), badge="0042")) == ("deny", "unknown_badge")


def test_any_name_round_trips_and_whatever_is_created_can_be_deleted(empty):
    names = ["민수", "../../etc/passwd", "<b>O'Neil</b>; DROP TABLE", " =1+1 ", "👩‍🔬\u202e\n"]
    ids = ["민수", "a b?c#d", "%2F", "photos", "'; --"]
    for id, name in zip(ids, names, strict=True):
        assert empty.enrol(id, [photo("visitor")], name=name).status_code == 201
        path = f"/v1/employees/{quote(id, safe='')}"
        if id == "%2F":  # the test client decodes a path twice
            path = path.replace("%", "%25")
        assert empty.http.get(path).json()["name"] == name
        assert empty.http.delete(path).status_code == 204
    files = {path.name.partition("-")[0] for path in empty.store.settings.data_dir.iterdir()}
    assert files <= {"postern.db", "encryption.key", "audit", "removals.jsonl"}


def test_a_later_photo_must_match_and_tightens_the_template(office):
    before = office.http.get("/v1/employees/e17").json()["template_sd"]
    assert problem(_add(office, photo("visitor"))) == (422, "different_person")
    assert _add(office, photo("employee-3")).json()["template_sd"] < before
    assert problem(_add(office, *dimmed(8))) == (422, "too_many_photos")
    assert office.count(Photo) == 3


def test_a_deleted_photo_leaves_the_template_but_the_last_one_stays(office):
    office.knock(frame("visitor"))
    first, last = office.http.get("/v1/employees/e17").json()["photos"]
    assert office.http.delete(f"/v1/employees/e17/photos/{first['id']}").status_code == 204
    assert problem(office.http.delete(f"/v1/employees/e17/photos/{last['id']}"))[1] == "last_photo"
    office.knock(frame("visitor"))
    assert len({event["score"] for event in office.items("events")}) == 2


def _count(site, column):
    with site.store.database.reading() as db:
        return db.scalar(select(func.count(column)))


def test_erasure_leaves_nothing_in_any_table_or_file(office):
    office.http.patch("/v1/employees/e17", json={"name": "A name to search for"})
    office.add_door("safe", mode="badge_and_face")
    office.show_badge(office.knock(frame(), door="safe"), "0042", "safe")
    office.knock(frame(number=1), door="safe")  # a visit that waits for their badge
    sealed = [
        Photo.sealed_crop,
        Embedding.sealed,
        ConfirmedFrame.sealed,
        GrantedFrame.sealed,
        VisitRow.sealed,
        Employee.wrapped_key,
    ]
    with office.store.database.reading() as db:
        traces = [db.scalar(select(column).where(column.is_not(None)))[:24] for column in sealed]
    traces.append(b"A name to search for")

    def stored():
        """PostgreSQL's files are its own, so there only the rows count."""
        with office.store.database.reading() as db:
            rows = [row for t in Base.metadata.sorted_tables for row in db.execute(select(t))]
        cells = [one if isinstance(one, bytes) else str(one).encode() for r in rows for one in r]
        files = [path.read_bytes() for path in office.store.settings.data_dir.iterdir()]
        return b"".join(cells + files)

    assert all(trace in stored() for trace in traces)
    assert b"IHDR" not in stored() and b"\x93NUMPY" not in stored()
    assert office.http.delete("/v1/employees/e17").status_code == 204
    assert not any(trace in stored() for trace in traces)
    assert [_count(office, column) for column in sealed] == [0] * len(sealed)
    assert [event["employee"] for event in office.items("events")] == [None] * 3
    assert outcome(office.knock(frame(number=1)))[0] == "deny"


def test_a_change_through_one_server_holds_in_another_at_once(office, start):
    other = start()
    other.keys = office.keys
    assert outcome(other.knock(frame()))[0] == "grant"
    office.http.delete("/v1/employees/e17")
    office.enrol("v1", [photo("visitor")])
    assert outcome(other.knock(frame(number=1)))[0] == "deny"
    assert outcome(other.knock(frame("visitor")))[0] == "grant"

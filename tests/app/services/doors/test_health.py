"""A door's faults and outages, as events."""

from datetime import UTC, datetime

from sqlalchemy import update

from app.db.tables.doors import Door
from app.services.doors.health import SilenceWatch
from tests.app.console.visitor import Visitor
from tests.app.operator import outcome, problem

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def changes(site):
    events = reversed(site.items("events", kind="change", door_id="front"))
    return [one for one in events if one["reason"] not in ("door_created", "key_created")]


def reasons(site):
    return [one["reason"] for one in changes(site)]


def test_each_fault_and_its_recovery_is_raised_once_by_two_replicas(empty, start):
    empty.add_door()
    other = start()
    other.keys, well = empty.keys, {"camera": "ok", "panel": "ok", "contact": "closed"}
    steps = [
        (well, []),
        (well | {"camera": "dead", "panel": "lost"}, ["camera_dead", "panel_lost"]),
        (None, []),
        (well | {"contact": "forced"}, ["camera_back", "panel_back", "door_forced"]),
        (well | {"contact": "open"}, []),
        (well | {"contact": "held"}, ["door_held_open"]),
        (well, ["door_closed"]),
    ]
    for body, raised in steps:
        before = reasons(empty)
        for site in (empty, other):
            reply = site.as_door("front", "heartbeat", json=body)
            assert not any(reply.json().values())
        assert reasons(empty) == before + raised
    for wrong, status in ((b"contact=held", 400), (b'{"contacts": "held"}', 422)):
        assert empty.as_door("front", "heartbeat", content=wrong).status_code == status
    empty.as_door("front", "heartbeat", content='{"panel": "lost"}'.encode("utf-8-sig"))
    assert reasons(empty)[-1] == "panel_lost"
    for narrowed in ({"json": {"seconds": 1}}, {"params": {"dry_run": "true"}}):
        assert problem(empty.http.post("/v1/doors/front/unlock", **narrowed))[0] == 422
    assert not empty.items("events")
    refused = empty.as_door("front", "heartbeat", json={"camera": "fine"})
    assert problem(refused) == (422, "invalid_field")


def test_the_overview_shows_faults_a_lockdown_and_a_door_that_was_forced(empty):
    empty.add_door()
    admin, signs = Visitor.signed_in(empty), ("gives no frames", "in lockdown", "was forced open")
    assert not any(sign in admin.http.get("/console/").text for sign in signs)
    empty.ok("POST", "doors/front/lockdown")
    for contact in ("forced", "closed"):
        empty.as_door("front", "heartbeat", json={"camera": "dead", "contact": contact})
    assert all(sign in admin.http.get("/console/").text for sign in signs)


def test_silence_is_raised_once_and_not_for_the_servers_own_absence(empty, wait):
    empty.add_door()
    empty.add_door("never heard from")
    watches = [SilenceWatch(empty.store) for _ in range(2)]
    empty.as_door("front", "heartbeat")
    with empty.store.writing() as write:  # what a server that has just started finds
        write.db.execute(update(Door).filter_by(id="front").values(last_heartbeat_at=LONG_AGO))
    watches[0].run()
    assert reasons(empty) == []
    wait(empty, minutes=3)
    for watch in watches:
        watch.run()
    empty.as_door("front", "heartbeat")
    assert reasons(empty) == ["door_silent", "door_back"]
    assert len(empty.items("events", kind="change", reason="door_silent")) == 1


def test_an_outage_is_logged_once_and_is_no_grant(empty):
    empty.add_door()
    empty.enrol_without_face(badge="0A1B")
    report = {
        "unreachable": [{"id": "1", "seconds": 95, "seconds_ago": 3}],
        "passed": [
            {"id": "1", "badge": "0a1b", "cause": "server", "seconds_ago": 60},
            {"id": "2", "badge": "999", "cause": "camera"},
            {"id": "2", "badge": "999", "cause": "camera"},
        ],
    }
    logged = [empty.as_door("front", "outages", json=report).json()["logged"] for _ in range(2)]
    assert logged == [3, 0] and not empty.items("events")
    outage, known, unknown = changes(empty)
    assert (outage["reason"], outage["details"]["seconds"]) == ("server_unreachable", 95)
    assert (known["reason"], known["employee"]["id"]) == ("badge_passed", "n1")
    times = map(datetime.fromisoformat, (known["details"]["passed_at"], known["time"]))
    assert 60 <= -(next(times) - next(times)).total_seconds() <= 61
    assert unknown["details"] == {"cause": "camera", "badge": "unknown", "passed_at": None}
    report["passed"][0]["seconds_ago"] = 1e300
    assert problem(empty.as_door("front", "outages", json=report)) == (422, "invalid_field")


def test_a_hexadecimal_badge_is_found_in_either_case_unless_both_are_enrolled(empty):
    empty.add_door()
    for id, badge in enumerate(["04A1B2", "ff01", "FF01", "Guest"]):
        empty.enrol_without_face(f"n{id}", badge)

    def opens_for(badge):
        who = empty.present(badge=badge, pin="024680").json()["employee"]
        return who and who["id"]

    tried = ["04a1b2", "04a1B2", "ff01", "FF01", "Ff01", "guest"]
    assert list(map(opens_for, tried)) == ["n0", "n0", "n1", "n2", None, None]
    assert outcome(empty.give_pin(empty.present(badge="04a1b2"), "024680"))[0] == "grant"
    empty.ok("POST", "employees/n0/lost-badge")
    assert outcome(empty.present(badge="04a1b2")) == ("deny", "badge_lost")
    assert outcome(empty.present(badge="04a1b2", visit="1")) == ("deny", "badge_lost")

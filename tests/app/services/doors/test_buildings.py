"""Buildings: their lockdown, limits, held-open doors and evacuation."""

import asyncio
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from app.console import mounting
from app.policy.schedules import DAYS
from app.services.audit import events
from app.services.audit.events import EventFilter
from app.services.auth import accounts, keys
from app.services.core.errors import Unauthenticated
from app.services.doors.building_limits import only_building
from app.services.recognition.engine import Engine
from app.web.event_stream import live_events
from tests.app.console.visitor import Visitor
from tests.app.operator import outcome, problem

PIN = "024680"


@pytest.fixture
def campus(empty):
    """Every id and name in the south holds that word. Each building has one person, who entered."""
    for side, zone in (("north", "Europe/Berlin"), ("south", "Asia/Tokyo")):
        empty.ok("POST", "buildings", id=side, name=f"{side} wing", time_zone=zone)
        empty.ok("POST", "groups", id=side, name=f"{side} staff")
        empty.add_door(side, name=f"{side} gate", building=side, rules=[{"group": side}])
        assert empty.add_person(side, f"{side} one", badge=side, pin=PIN, groups=side).is_success
        assert enters(empty, side) == "badge_and_pin"
    return empty


def enters(site, side, badge=None):
    return outcome(site.present(side, badge=badge or side, pin=PIN))[1]


def orders(site, door, **health):
    return site.as_door(door, "heartbeat", json=health).json()


def test_one_building_locks_down_while_the_other_admits(campus):
    assert campus.ok("POST", "buildings/north/lockdown")["buildings"] == ["north"]
    assert (enters(campus, "north"), enters(campus, "south")) == ("lockdown", "badge_and_pin")
    assert [orders(campus, side)["lockdown"] for side in ("north", "south")] == [True, False]
    assert problem(campus.http.post("/v1/doors/north/unlock")) == (409, "lockdown")
    check = campus.ok("GET", "doors/north/check?employee_id=north")
    assert check["explanation"] == "The building is in lockdown."
    campus.ok("POST", "lockdown")
    for query in ({"door_id": "north"}, {"building": "north"}, {"door_id": "south"}):
        found = campus.items("events", kind="change", reason="lockdown_on", **query)
        assert len(found) == (1 if "south" in query.values() else 2)
    campus.ok("DELETE", "lockdown")
    campus.ok("DELETE", "buildings/north/lockdown")
    assert enters(campus, "north") == "badge_and_pin"
    campus.ok("PATCH", "buildings/south", time_zone="Asia/Seoul")
    [door] = campus.items("doors", building="south")
    assert (door["id"], door["time_zone"]) == ("south", "Asia/Seoul")
    assert problem(campus.http.delete("/v1/buildings/south")) == (409, "in_use")
    assert campus.ok("PATCH", "doors/south", building=None)["building"] is None
    campus.ok("DELETE", "buildings/south")


@pytest.mark.slow
def test_a_limited_caller_finds_nothing_of_the_other_building_on_any_route(campus):
    orders(campus, "south", contact="forced")
    campus.ok("POST", "buildings/south/lockdown")
    campus.ok("POST", "buildings/south/evacuation")
    campus.ok("POST", "receivers", url="http://127.0.0.1:9/south", door_id="south")
    campus.ok("POST", "employees/south/invitations")
    assert enters(campus, "south") == "lockdown"
    event = campus.items("events", door_id="south")[0]["id"]
    paths = campus.http.get("/openapi.json").json()["paths"]
    routes = [path for path in paths if "get" in paths[path]]
    routes += [
        f"/console{route.path}"
        for page in mounting.PAGES
        for route in page.router.routes
        if "GET" in route.methods and "sign-in" not in route.path
    ]
    for role in ("auditor", "enroller"):
        visitor = Visitor.signed_in(campus, role)
        [account] = [one for one in accounts.list_accounts(campus.store) if one.username == role]
        campus.ok("PUT", f"keys/{account.uid}/buildings", buildings=["north"])
        visitor.http.headers.update(campus.key_for(role, buildings=["north"]))
        shown = ""
        for route in (route for route in routes if "stream" not in route):
            for side in ("north", "south"):
                path = re.sub(r"{\w+}", side, route.replace("{event_id}", event))
                query = {"kind": "all"} if re.search("events(/export)?$", path) else {}
                reply = visitor.http.get(path, params=query)
                assert reply.status_code < 500 and "south" not in reply.text, (role, path)
                is_theirs = "south" in path or event in path
                assert not is_theirs or reply.status_code in (403, 404), (role, path)
                shown += reply.text
        assert "north one" in shown and ("north gate" in shown) == (role == "auditor")
    assert problem(visitor.http.patch("/v1/employees/south", json={"name": "X"}))[0] == 404
    assert problem(visitor.http.post("/v1/invitations", json={})) == (403, "forbidden")
    assert visitor.http.patch("/v1/employees/north", json={"name": "X"}).is_success
    assert len(campus.items("employees")) == 2


def test_a_limited_stream_and_metrics_follow_the_limit(campus):
    key = campus.ok("POST", "keys", name="North", role="auditor", buildings=["north"])
    headers = {"Authorization": f"Bearer {key['key']}"}
    orders(campus, "north", camera="dead")
    metrics = campus.http.get("/metrics", headers=headers).text
    assert 'postern_alarms{door="north",kind="camera_dead"} 1' in metrics
    assert "postern_decisions" not in metrics and "south" not in metrics
    seen = []

    def check():
        if seen:
            raise Unauthenticated("unknown_key", "")
        return keys.authenticate(campus.store, key["key"])

    async def follow():
        request = SimpleNamespace(app=campus.http.app)
        stream = live_events(request, EventFilter(), 0, check, lambda one: seen.append(one) or "")
        return [chunk async for chunk in stream.body_iterator]

    asyncio.run(follow())
    assert [one.door_id for one in seen] == ["north"]
    refused = campus.http.post("/v1/keys", json={"name": "A", "role": "admin", "buildings": []})
    assert problem(refused) == (422, "invalid_field")


def test_a_door_stands_open_by_schedule_after_the_first_employee_or_for_a_time(campus):
    def at(day, hour):
        campus.store.now = lambda: datetime(2040, 1, day, hour - 1, tzinfo=UTC)  # Berlin's winter
        return orders(campus, "north")["held_open"]

    hours = [{"days": DAYS, "start": "08:00", "end": "18:00"}]
    campus.ok("POST", "schedules", id="day", name="Day", periods=hours)
    campus.ok("PATCH", "doors/north", open_schedule="day")
    assert [at(2, hour) for hour in (7, 8, 17, 18)] == [False, True, True, False]
    assert problem(campus.http.delete("/v1/schedules/day")) == (409, "in_use")
    campus.ok("PATCH", "doors/north", open_after_entry=True)
    assert not at(3, 9) and enters(campus, "north", "south") == "not_allowed" and not at(3, 9)
    assert enters(campus, "north") == "badge_and_pin" and at(3, 10) and not at(4, 10)
    at(4, 20)
    campus.ok("POST", "doors/north/hold", minutes=90)
    assert at(4, 21) and not at(4, 22) and not at(1, 21)  # the last: the clock was set back
    at(4, 21)
    campus.ok("POST", "lockdown")
    assert not orders(campus, "north")["held_open"]


def test_an_evacuation_opens_one_building_and_lists_who_entered_it(campus):
    campus.add_door("side", building="north")
    campus.ok("PATCH", "groups/north", for_visitors=True)
    visit = {"id": "g", "name": "Guest", "host": "south", "group": "north", "badge": "g"}
    visit |= {"pin": PIN, "valid_until": (datetime.now(UTC) + timedelta(days=2)).isoformat()}
    assert campus.http.post(
        "/v1/visitors", files={k: (None, v) for k, v in visit.items()}
    ).is_success
    assert enters(campus, "north", "g") == "badge_and_pin"

    def standing_open():
        return [door["id"] for door in campus.items("doors") if door["held_open"]]

    orders(campus, "side", evacuation="active")
    assert standing_open() == []  # a door's key alone cannot open the building
    assert [one["kind"] for one in campus.items("alarms")] == ["evacuation_contact_ignored"]
    campus.ok("PATCH", "doors/side", evacuation_contact=True)
    assert orders(campus, "side", evacuation="active")["held_open"]
    assert standing_open() == ["north", "side"]
    roll = campus.ok("GET", "buildings/north/evacuation")
    listed = [(one["name"], one["host"]) for one in roll["people"]]
    assert roll["active"] and listed == [("Guest", "south one"), ("north one", None)]
    orders(campus, "side", evacuation="idle")
    campus.ok("POST", "buildings/south/evacuation")
    assert standing_open() == ["south"]
    campus.ok("DELETE", "buildings/south/evacuation")
    assert standing_open() == []
    assert len(campus.items("events", kind="change", reason="evacuation_began")) == 2


def test_every_way_to_read_a_persons_movements_leaves_an_event(campus, wait):
    event = campus.items("events")[0]["id"]
    campus.present("north", badge="north", pin="0000")
    admin = Visitor.signed_in(campus)
    admin.http.headers.update(campus.key_for("admin"))
    ways = {
        "events": "events_viewed",
        "events?employee_id=north": "history_viewed",
        f"events/{event}": "event_viewed",
        "events/export": "events_exported",
        "refusals": "stopped_list_viewed",
        "buildings/north/evacuation": "roll_call_viewed",
    }
    ways = {f"/{area}/{path}": left for path, left in ways.items() for area in ("v1", "console")}
    ways |= {"/v1/employees/north/export": "employee_exported"}
    ways |= {"/console/people/north/export": "employee_exported"}
    ways |= {"/console/people/north": "history_viewed"}
    for path, left in ways.items():
        wait(campus, minutes=16)
        assert admin.http.get(path).is_success, path
        [last] = events.list_events(campus.store, EventFilter(kind="all"), None, 1).items
        assert last.reason == left and last.actor_name in ("admin", "admin (admin key)"), path
        admin.http.get(path)
        assert events.newest_number(campus.store) - last.number == ("export" in path), path


def test_a_gallery_that_a_limited_request_loads_has_everyone(campus):
    assert campus.enrol(groups="south").is_success
    with only_building(campus.store, "north"), closing(Engine(campus.store)) as engine:
        assert len(engine.refresh().gallery) == 1

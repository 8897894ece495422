import re

from app.db.tables.auth import Key
from tests.app.operator import ADMIN_KEY, outcome, problem
from tests.photos import frame


def test_the_default_rate_follows_the_mode_unless_it_was_set(empty):
    assert empty.add_door("a")["false_accept_rate"] == 1e-3
    assert empty.add_door("b", mode="badge_and_face")["false_accept_rate"] == 1e-4
    empty.add_door("c", false_accept_rate=1e-5)
    for door, rate in (("a", 1e-4), ("c", 1e-5)):
        changed = empty.http.patch(f"/v1/doors/{door}", json={"mode": "badge_and_face"})
        assert changed.json()["false_accept_rate"] == rate


def test_a_setting_that_is_wrong_or_has_no_feature_is_refused(empty):
    wrong = [
        *({"false_accept_rate": rate} for rate in (0, 1, -1, "NaN")),
        {"mode": "badge"},
        {"time_zone": "Mars/Olympus"},
        {"rules": [{"group": "nobody"}]},
        {"liveness": "texture_only"},
        {"liveness": "log"},
        {"learn_templates": True, "liveness": "off"},
        {"livenes": "off"},
    ]
    for setting in wrong:
        reply = empty.http.post("/v1/doors", json={"id": "a", "name": "A", **setting})
        assert (reply.status_code, reply.json()["field"]) == (422, next(iter(setting)))
    assert empty.items("doors") == []


def test_a_key_is_shown_once_stored_hashed_and_dies_with_its_door(office):
    assert "key" not in office.http.get("/v1/doors/front").json()
    stored = b"".join(path.read_bytes() for path in office.store.settings.data_dir.iterdir())
    assert office.keys["front"].encode() not in stored and ADMIN_KEY.encode() not in stored
    assert problem(office.http.post("/v1/doors", json={"id": "front", "name": "A"}))[0] == 409
    office.http.delete("/v1/doors/front")
    assert problem(office.knock(frame())) == (401, "unknown_key")
    assert office.count(Key) == 1


def test_every_route_checks_the_key_before_the_body(office):
    office.add_door("back")
    paths = office.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1") for method in paths[path]]
    assert len(routes) >= 18

    def body():
        raise AssertionError("the body was read")
        yield

    for method, path in routes:
        url = re.sub(r"{.*?}", "front", path)
        for key, status in (("", 401), ("wrong", 401), (office.keys["back"], 403)):
            headers = {"Authorization": f"Bearer {key}"}
            reply = office.http.request(method, url, headers=headers, content=body())
            assert problem(reply)[0] == status, (method, path)


def test_paging_is_stable_while_rows_come_and_go(empty):
    for number in range(7):
        empty.add_door(f"d{number}")
    seen, query = [], {"limit": 3}
    while True:
        page = empty.http.get("/v1/doors", params=query).json()
        seen += [door["id"] for door in page["items"]]
        empty.http.delete(f"/v1/doors/{seen[-1]}")
        empty.add_door(f"a{len(seen)}")
        if not page["next"]:
            break
        query["cursor"] = page["next"]
    assert seen == [f"d{number}" for number in range(7)]
    for name in ("doors", "employees", "events"):
        assert problem(empty.http.get(f"/v1/{name}?cursor=!")) == (422, "bad_cursor")


def test_events_are_filtered_and_paged(office):
    office.add_door("back")
    knocks = [(frame(), "front"), (frame("visitor"), "front"), (frame("visitor"), "back")]
    ids = [office.knock(image, door=door).json()["event_id"] for image, door in knocks]

    def found(**query):
        return [event["id"] for event in office.items("events", **query)][::-1]

    assert found(door_id="front") == ids[:2]
    assert found(decision="deny", employee_id="e17", identified=False) == ids[1:]
    middle = office.items("events")[1]["time"]
    assert (found(since=middle), found(until=middle)) == (ids[1:], ids[:1])
    page = office.http.get("/v1/events?limit=2").json()
    office.knock(frame("visitor"))
    assert found(cursor=page["next"]) == ids[:1]
    changes = [event["reason"] for event in office.items("events", kind="change")]
    door = ["key_created", "door_created"]
    made = [*door, *door, "consent_given", "employee_enrolled", "key_created"]
    assert changes == ["events_viewed", "history_viewed", "events_viewed", *made]
    assert problem(office.http.get("/v1/events?dor=front"))[0] == 422


def test_a_stricter_rate_raises_the_threshold_and_warns(start):
    office = start(model="resnet29")  # SFace stops too few staff to be warned of, at any rate
    office.enrol()
    office.add_door()
    office.add_door("strict", false_accept_rate=1e-8)
    usual, strict = office.items("calibration")
    assert strict["threshold"] > usual["threshold"]
    assert strict["refusal_rate"]["estimate"] > usual["refusal_rate"]["estimate"]
    assert any("badge_and_face" in warning for warning in strict["warnings"])
    assert not any("badge_and_face" in warning for warning in usual["warnings"])
    assert outcome(office.knock(frame("visitor"), door="strict"))[0] == "deny"
    assert office.items("events")[0]["threshold"] == strict["threshold"]


def test_the_api_docs_work_offline(empty):
    page = empty.http.get("/docs").text
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert links and all(link.startswith("/") and empty.http.get(link).is_success for link in links)
    document = empty.http.get("/openapi.json")
    wanted = set(re.findall(r'"#/components/schemas/([^"]+)"', document.text))
    assert wanted <= set(document.json()["components"]["schemas"])


def test_a_chosen_rate_survives_a_change_of_mode_even_if_it_was_the_default(empty):
    empty.add_door("chosen", mode="badge_and_face", false_accept_rate=1e-4)
    empty.add_door("default", mode="badge_and_face")
    doors = [empty.ok("PATCH", f"doors/{id}", mode="face") for id in ("chosen", "default")]
    assert [door["false_accept_rate"] for door in doors] == [1e-4, 1e-3]

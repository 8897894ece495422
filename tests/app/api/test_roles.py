import re
from datetime import UTC, datetime, timedelta

from tests.app.operator import ADMIN_KEY, bearer, outcome, parts, problem
from tests.photos import frame, photo

# Whatever is not here is for admins alone.
OPEN = {"GET /healthz", "GET /readyz"}
READS_PEOPLE = {"GET /v1/employees", "GET /v1/employees/{}", "GET /v1/groups", "GET /v1/settings"}
READS_PEOPLE |= {"GET /v1/buildings", "GET /v1/buildings/{}"}
READS_PEOPLE |= {
    f"GET /v1/{path}"
    for path in ("employees/{}/invitations", "invitations", "invitations/undelivered")
}
ALLOWED = {
    "door": {
        f"POST /v1/doors/{{}}/{end}"
        for end in ("access", "challenges/{}", "heartbeat", "outages", "camera-check")
    },
    "enroller": READS_PEOPLE
    | {f"POST /v1/{path}" for path in ("employees", "employees/{}/photos", "verify")}
    | {f"POST /v1/{path}" for path in ("employees/{}/invitations", "invitations", "visitors")}
    | {"POST /v1/visitors/{}/end", "POST /v1/submissions/{}/approve", "GET /v1/submissions"}
    | {"GET /v1/submissions/{}/photos/{}", "DELETE /v1/submissions/{}"}
    | {"PATCH /v1/employees/{}", "DELETE /v1/employees/{}/invitations/{}"},
    "auditor": READS_PEOPLE
    | {"GET /metrics", "GET /v1/alarms", "GET /v1/evacuation", "GET /v1/buildings/{}/evacuation"}
    | {f"GET /v1/{name}" for name in ("keys", "receivers", "calibration", "lockdown", "retention")}
    | {
        f"GET /v1/doors{end}"
        for end in ("", "/{}", "/{}/check", "/{}/report", "/{}/people", "/{}/people/export")
    }
    | {"GET /v1/employees/{}/doors", "GET /v1/employees/{}/doors/export", "GET /v1/refusals"}
    | {f"GET /v1/schedules{end}" for end in ("", "/{}")}
    | {f"GET /v1/events{end}" for end in ("", "/export", "/stream", "/{}", "/{}/frame")},
    **{role: set() for role in ("another door", "recognition", "detection", "verification")},
}


def test_every_route_with_every_role_and_with_no_key(office):
    office.add_door("back")
    paths = office.http.get("/openapi.json").json()["paths"]
    routes = [(m.upper(), re.sub(r"{\w+}", "{}", p)) for p in paths for m in paths[p]]
    assert {" ".join(route) for route in routes} >= set().union(OPEN, *ALLOWED.values())
    keys = {role: office.key_for(role) for role in ALLOWED if "door" not in role}
    keys |= {"door": bearer(office.keys["front"]), "another door": bearer(office.keys["back"])}
    keys |= {"nobody": {"Authorization": ""}, "wrong": bearer("x"), "admin": bearer(ADMIN_KEY)}
    for role, headers in keys.items():
        for method, path in routes:
            # The header makes the live stream answer at once, with a 422.
            headers = {**headers, "Last-Event-ID": "x"}
            reply = office.http.request(method, path.replace("{}", "front"), headers=headers)
            if role == "admin" or f"{method} {path}" in OPEN | ALLOWED.get(role, set()):
                assert reply.status_code not in (401, 403, 503), (role, method, path)
            else:
                assert reply.status_code == (403 if role in ALLOWED else 401), (role, method, path)


def test_an_enroller_cannot_replace_a_face_or_change_rights(office):
    office.ok("POST", "groups", id="lab", name="Lab")
    office.http.headers.update(office.key_for("enroller"))
    for change in ({"badge": "1"}, {"pin": "1234"}, {"groups": []}, {"suspended": False}):
        assert problem(office.http.patch("/v1/employees/e17", json=change)) == (403, "forbidden")
    added = office.http.post("/v1/employees/e17/photos", files=parts("photos", [photo("visitor")]))
    assert problem(added) == (422, "different_person")
    assert problem(office.enrol("v", [photo("visitor")], groups="lab")) == (403, "forbidden")
    assert problem(office.enrol("twin", confirm_lookalike="true")) == (403, "forbidden")
    assert office.enrol("v", [photo("visitor")], valid_until="2030-01-01").status_code == 201


def test_an_admin_replaces_a_face(office):
    face = {"files": parts("photos", [photo("visitor")]), "data": {"consent": "true"}}
    assert len(office.http.put("/v1/employees/e17/photos", **face).json()["photos"]) == 1
    assert outcome(office.knock(frame()))[0] == "deny"
    assert office.knock(frame("visitor")).json()["employee"]["id"] == "e17"


def test_keys_rotate_expire_and_are_revoked(office, wait):
    def answer(key):
        return office.http.get("/v1/events", headers=bearer(key["key"]))

    soon = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    first = office.ok("POST", "keys", name="A", role="auditor", expires_at=soon)
    second = office.ok("POST", f"keys/{first['id']}/rotate")
    assert (answer(first).status_code, answer(second).status_code) == (401, 200)
    assert second["key"] not in office.http.get("/v1/keys").text
    wait(office, hours=2)
    assert problem(answer(second)) == (401, "expired_key")
    office.ok("DELETE", f"keys/{first['id']}")
    assert problem(answer(second)) == (401, "unknown_key")
    assert problem(office.http.delete("/v1/keys/first-admin")) == (409, "last_admin")


def test_a_restart_does_not_bring_a_revoked_admin_key_back(start):
    site = start()
    site.key_for("admin")
    site.ok("DELETE", "keys/first-admin")
    assert start().http.get("/v1/keys").status_code == 401


def test_each_key_has_its_own_rate_limit(start):
    site = start(rate_limit=3)
    auditor = site.key_for("auditor")
    replies = [site.http.get("/v1/events", headers=auditor) for _ in range(4)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    assert 1 <= int(replies[-1].headers["Retry-After"]) <= 60
    assert site.items("events") == []

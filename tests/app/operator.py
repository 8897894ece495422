"""An admin and their doors, over HTTP."""

import time
from urllib.parse import quote

from sqlalchemy import func, select

from tests.photos import photo

ADMIN_KEY = "an-admin-key-for-the-tests"


def parts(field, photos):
    return [(field, (f"{number}.jpg", data, "image/jpeg")) for number, data in enumerate(photos)]


def outcome(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["decision"], reply.json()["reason"]


def problem(reply):
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    assert reply.json()["status"] == reply.status_code
    return reply.status_code, reply.json()["code"]


class Operator:
    def __init__(self, client, admin_key, engine=None):
        self.http, self.engine, self.keys = client, engine, {}
        self.store = engine and engine.store
        client.headers["Authorization"] = f"Bearer {admin_key}"

    def enrol(self, id="e17", photos=None, **fields):
        photos = [photo("employee-1"), photo("employee-2")] if photos is None else photos
        badge = "0042" if id == "e17" else ""
        data = {"id": id, "name": "Employee", "consent": "true", "badge": badge} | fields
        return self.http.post("/v1/employees", data=data, files=parts("photos", photos))

    def enrol_all(self, people):
        """From each one's first three photos. Returns those enrolled, by id and badge."""
        replies = [
            self.enrol(f"p{n}", [path.read_bytes() for path in paths[:3]], badge=f"p{n}")
            for n, paths in enumerate(people)
        ]
        return {f"p{n}": people[n] for n, reply in enumerate(replies) if reply.is_success}

    def add_door(self, id="front", liveness="off", **settings):
        """Most tests show it still photos. With `liveness=None` it has the default."""
        settings |= {"id": id, "name": settings.get("name", "Door"), "liveness": liveness}
        reply = self.http.post("/v1/doors", json=settings)
        assert reply.status_code == 201, reply.text
        self.keys[id] = reply.json()["key"]
        return reply.json()

    def as_door(self, door, path, headers=None, **content):
        headers = {"Authorization": f"Bearer {self.keys[door]}", **(headers or {})}
        return self.http.post(
            f"/v1/doors/{quote(door, safe='')}/{path}", headers=headers, **content
        )

    def knock(self, *frames, door="front", headers=None, **fields):
        return self.as_door(door, "access", headers, files=parts("frames", frames), data=fields)

    def show_badge(self, challenge, badge, door="front", headers=None):
        path = f"challenges/{challenge.json()['event_id']}"
        return self.as_door(door, path, headers, json={"badge": badge})

    def verify(self, first, second):
        return self.http.post(
            "/v1/verify", files=parts("first", [first]) + parts("second", [second])
        )

    def items(self, name, **query):
        reply = self.http.get(f"/v1/{name}", params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()["items"]

    def count(self, table):
        with self.store.database.reading() as db:
            return db.scalar(select(func.count()).select_from(table))

    def ok(self, method, path, **json):
        """An admin's call that must succeed."""
        reply = self.http.request(method, f"/v1/{path}", **({"json": json} if json else {}))
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def key_for(self, role, **more):
        """Headers that carry a new key."""
        return bearer(self.ok("POST", "keys", name=role, role=role, **more)["key"])

    def enrol_without_face(self, id="n1", badge="77", pin="024680"):
        fields = {"id": id, "name": "No Face", "badge": badge, "pin": pin}
        return self.http.post("/v1/employees", files={k: (None, v) for k, v in fields.items()})

    def add_person(self, id="e17", name="Employee", **fields):
        fields = {"id": id, "name": name} | fields
        return self.http.post("/v1/employees", files={k: (None, v) for k, v in fields.items()})

    def present(self, door="front", **fields):
        """A badge or a PIN, with no frame."""
        return self.as_door(door, "access", json=fields)

    def give_pin(self, challenge, pin, door="front"):
        return self.as_door(door, f"challenges/{challenge.json()['event_id']}", json={"pin": pin})


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result

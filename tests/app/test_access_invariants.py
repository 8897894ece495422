"""Edits, imports, SCIM, invitations, backups and restores, mixed in a seeded random order.

A plain model holds what each person was last allowed. No door may ever grant more, and nothing
that an enroller does to someone else's record may give them a credential.
"""

import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from app.services.operations.backups import back_up, restore
from tests.app.console.visitor import Visitor
from tests.app.operator import outcome
from tests.app.scim.directory import PATCH, Directory, op

STEPS = 48
INTRUDERS_PIN = "666666"


@dataclass
class Person:
    badge: str | None
    pin: str | None
    in_lab: bool = True
    has_ended: bool = False
    suspended_by: set = field(default_factory=set)
    user: str | None = None  # their id in the directory


class Site:
    def __init__(self, start, folder, seed):
        self.start, self.folder, self.random = start, folder, random.Random(seed)
        self.api, self.people, self.backups = start(scim=True), {}, []
        self.tried, self.seen, self.serial = {}, Counter(), 1000
        self.api.ok("POST", "groups", id="lab", name="Lab")
        self.api.add_door(lockout=False)
        self.api.add_door("lab", rules=[{"group": "lab"}], lockout=False)
        self.scim, self.enroller = Directory(self.api), self.api.key_for("enroller")
        for _ in range(5):
            self.hire()
        self.back_up()

    def fresh(self):
        self.serial += 1
        return str(self.serial)

    def hire(self, *_):
        id, pin = f"p{self.fresh()}", self.fresh() if self.random.random() < 0.7 else None
        self.people[id] = who = Person(self.fresh(), pin)
        assert self.api.add_person(id, groups="lab").is_success
        self.api.ok("PATCH", f"employees/{id}", badge=who.badge, pin=pin)

    def edit(self, id, who):
        flag = self.random.random() < 0.5
        name, value = self.random.choice(
            [
                ("pin", self.fresh()),
                ("badge", self.fresh()),
                ("groups", ["lab"] * flag),
                ("suspended", flag),
                ("valid_until", "2020-01-01" if flag else None),
            ]
        )
        if not self.api.http.patch(f"/v1/employees/{id}", json={name: value}).is_success:
            return
        if name == "suspended":
            who.suspended_by = who.suspended_by | {"admin"} if flag else set()
        else:
            attribute = {"groups": "in_lab", "valid_until": "has_ended"}.get(name, name)
            setattr(who, attribute, value if attribute == name else flag)

    def lose_badge(self, id, who):
        if self.api.http.post(f"/v1/employees/{id}/lost-badge").is_success:
            who.badge = None

    def erase(self, id, who):
        self.api.ok("DELETE", f"employees/{id}")
        del self.people[id]
        self.hire()

    def import_with_a_fault(self, id, who):
        column, cell = self.random.choice(
            [("status", "Left"), ("valid_until", "2020-01-01"), ("groups", "")]
        )
        roster = f"id,name,pin,{column}\n{id},Employee,12,{cell}\n"
        assert self.api.http.post("/v1/imports", files={"roster": ("r.csv", roster)}).is_success
        if column == "status" and not who.suspended_by:
            who.suspended_by.add("admin")
        who.has_ended |= column == "valid_until"
        who.in_lab &= column != "groups"

    def sync(self, id, who):
        who.user = who.user or self.scim.add_user(id)
        if self.random.random() < 0.5:
            self.scim.set_active(who.user, True)
            who.suspended_by.discard("directory")
        else:
            operations = [op("replace", "active", False), op("remove", "userName")]
            body = {"schemas": [PATCH], "Operations": operations[: self.random.randint(1, 2)]}
            self.scim.send("PATCH", f"Users/{who.user}", body)
            who.suspended_by.add("directory")

    def intrude(self, id, who):
        """The model does not change, as none of this may work on someone with a badge."""
        http, url = self.api.http, f"/v1/employees/{id}"
        for change in ({"pin": INTRUDERS_PIN}, {"groups": ["lab"]}, {"suspended": False}):
            assert http.patch(url, json=change, headers=self.enroller).status_code == 403
        link = http.post(f"{url}/invitations", headers=self.enroller)
        if link.is_success and who.badge:
            Visitor(self.api).post(
                f"{link.json()['url']}/decline", pin=INTRUDERS_PIN, pin_again=INTRUDERS_PIN
            )
            for waiting in self.api.items("submissions"):
                http.post(f"/v1/submissions/{waiting['id']}/approve", headers=self.enroller)
                self.api.ok("DELETE", f"submissions/{waiting['id']}")
                self.seen["held"] += 1

    def back_up(self, *_):
        self.backups.append(file := self.folder / self.fresh())
        back_up(self.api.store, file)

    def compact(self, *_):
        self.api.store.compact_journal()

    def restore(self, *_):
        settings, keys = self.api.store.settings, self.api.keys
        restore(settings, self.random.choice(self.backups), [settings.removals], replace=True)
        self.api = self.scim.site = self.start(scim=True)
        self.api.keys = keys
        found = {one["id"] for one in self.api.items("employees")}
        self.people = {id: who for id, who in self.people.items() if id in found}
        self.seen["restores"] += 1
        while len(self.people) < 3:
            self.hire()

    def remember(self):
        for id, who in self.people.items():
            pins = {who.pin, INTRUDERS_PIN if not who.pin else None} - {None}
            self.tried.setdefault(id, set()).update((who.badge, pin) for pin in pins if who.badge)

    def check(self, ids):
        for id in ids:
            who = self.people.get(id)
            for badge, pin in sorted(self.tried.get(id, ())):
                for door in ("front", "lab"):
                    decision, _ = outcome(self.api.present(door, badge=badge, pin=pin))
                    self.seen[decision] += 1
                    if decision == "grant":
                        assert who and (who.badge, who.pin) == (badge, pin), id
                        assert not (who.suspended_by or who.has_ended), id
                        assert door == "front" or who.in_lab, id
                    elif who:  # so that no delay hides a grant
                        self.api.ok("DELETE", f"employees/{id}/lockout")


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.peers) for n in (2, 3))])
def test_nobody_is_granted_whom_the_last_change_shut_out(start, tmp_path, seed):
    site = Site(start, tmp_path, seed)
    steps = [site.edit] * 8 + [site.sync, site.intrude, site.import_with_a_fault] * 2
    steps += [site.hire, site.lose_badge, site.erase, site.back_up, site.compact]
    for number in range(1, STEPS + 1):
        site.remember()
        id = site.random.choice(sorted(site.people))
        step = site.restore if number % 16 == 0 else site.random.choice(steps)
        step(id, site.people[id])
        site.remember()
        site.check(site.tried if step == site.restore else [id])
    assert min(site.seen[name] for name in ("grant", "deny", "restores")) > 2, site.seen

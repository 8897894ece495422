"""The directory gives nobody another's record, and nothing keeps a leaver in."""

import re

import pytest

from app.scim.storage import Storage
from app.services.auth.key_alarms import key_alarms
from app.services.directory.groups import move_members
from tests.app.console.visitor import Visitor
from tests.app.operator import bearer, problem
from tests.app.scim.directory import ENTERPRISE, PATCH, USER, op
from tests.app.scim.test_people import work


def _person(site, id):
    return site.ok("GET", f"employees/{id}")


def test_a_namesake_gets_a_record_of_their_own_until_an_admin_decides(site, scim):
    for id, name in (("akim", "Ana Kim"), ("bo", "Bo Li"), ("cy", "Cy Müller")):
        site.add_person(id, name, badge=id, pin="1234", email=f"{id}@example.com")
    scim.add_user("adam@example.com", externalId="akim", displayName="Adam Kim")
    married = scim.add_user("b.li", "BO", displayName="Bo Li", emails=work("b.li@example.com"))
    scim.add_user("cy", displayName="MULLER, Cy A.", emails=work("CY@example.com"))
    lab = scim.add_group("Lab", married)
    assert [one["id"] for one in site.items("employees", not_in_directory=True)] == ["akim", "bo"]
    doubtful = {one["id"]: one["may_be"] for one in site.items("employees", has_namesake=True)}
    assert doubtful == {"adam@example.com": "akim", "b.li": "bo"}
    assert (_person(site, "akim")["name"], _person(site, "adam@example.com")["badge"]) == (
        "Ana Kim",
        None,
    )

    admin = Visitor.signed_in(site)
    assert "Ana Kim" in admin.http.get("/console/people/adam@example.com").text
    admin.save("/console/people/adam@example.com/match", same_person="false")
    merged = site.ok("POST", "employees/b.li/match", same_person=True)
    assert (merged["id"], merged["email"], merged["groups"]) == ("bo", "b.li@example.com", ["lab"])
    assert site.items("employees", has_namesake=True) == [] and scim.members(lab) == {married}
    scim.set_active(married, False)
    assert _person(site, "bo")["suspended"]


def test_a_rehire_gets_their_record_back_and_a_reused_number_does_not(site, scim):
    old = {n: scim.add_user(f"old{n}", n, displayName=f"Person {n}") for n in ("7", "8")}
    scim.add_group("Lab", old["7"])
    site.ok("PATCH", "employees/7", badge="5")
    body = {"schemas": [USER, ENTERPRISE], "userName": "x", ENTERPRISE: {"employeeNumber": "7"}}
    assert scim.refusal("POST", "Users", body) == (409, "uniqueness")
    for id in old.values():
        scim.set_active(id, False)
    scim.add_user("new7", "7", displayName="Person 7", emails=work("p7@example.com"))
    scim.add_user("new8", "8", displayName="Someone Else")
    back = _person(site, "7")
    assert (back["suspended"], back["badge"], back["groups"]) == (False, "5", [])
    assert scim.refusal("DELETE", f"Users/{old['7']}")[0] == 404
    assert _person(site, "8")["suspended"] and _person(site, "new8")["may_be"] == "8"


def test_an_admins_suspension_during_a_deactivation_outlasts_it(site, scim):
    id = scim.add_user("ann", active=False)
    site.ok("PATCH", "employees/ann", suspended=True)
    for active in (False, True):
        scim.ok("PUT", f"Users/{id}", {"schemas": [USER], "userName": "ann", "active": active})
    assert _person(site, "ann")["suspended"]


@pytest.mark.parametrize(
    "off", [op("Replace", "active", "False"), op("add", value={"Active": False})]
)
def test_a_refused_request_still_takes_access_away(site, scim, off):
    ann, bo, _ = (scim.add_user(name) for name in ("ann", "bo", "taken"))
    lab = scim.add_group("Lab", ann, bo)
    for path, operations in (
        (f"Users/{ann}", [op("replace", "userName", "taken"), off]),
        (f"Groups/{lab}", [op("remove", f'members[value eq "{bo}"]'), op("explode", "members")]),
    ):
        assert scim.refusal("PATCH", path, {"schemas": [PATCH], "Operations": operations})[0] < 500
    assert _person(site, "ann")["suspended"] and scim.members(lab) == {ann}
    assert scim.ok("GET", f"Users/{ann}").items() >= {"userName": "ann", "active": False}.items()


def test_an_add_without_a_path_does_not_undo_a_removal_that_races_it(site, scim, monkeypatch):
    ann, bo = scim.add_user("ann"), scim.add_user("bo")
    lab, update = scim.add_group("Lab", ann), Storage.update

    def update_after_another_replica(self, *arguments, **options):
        move_members(self.store, self.caller, lab, [], [ann])
        return update(self, *arguments, **options)

    monkeypatch.setattr(Storage, "update", update_after_another_replica)
    scim.patch(f"Groups/{lab}", op("add", value={"members": [{"value": bo}]}))
    assert scim.members(lab) == {bo}


def test_a_remove_may_name_its_value_and_a_filter_may_hold_anything(site, scim):
    ann = scim.add_user("ann", displayName="Ann", emails=work("a@example.com"))
    lab = scim.add_group("Lab", ann)
    named = {
        "title": "Chemist",
        f"{ENTERPRISE}:manager": "42",
        "displayName": "Ann",
        "emails": "a@example.com",
    }
    scim.patch(f"Users/{ann}", *(op("Remove", path, value) for path, value in named.items()))
    scim.patch(f"Groups/{lab}", op("Remove", "members", ann))
    assert scim.ok("GET", f"Users/{ann}").keys().isdisjoint({"displayName", "emails"})
    assert scim.members(lab) == set()
    for kind, name in (("Users", "externalId"), ("Users", "userName"), ("Groups", "displayName")):
        assert scim.send("GET", kind, filter=rf'{name} eq "a\udfff"').status_code in (200, 400)
    broken = rb'{"schemas": ["%s"], "userName": "\ud800"}' % USER.encode()
    assert scim.refusal("POST", "Users", broken)[0] == 400


def test_the_sites_own_keys_outlive_an_admin_for_a_time_and_a_refusal_is_an_alarm(site, wait):
    def works(key):
        path = "/scim/v2/Users" if key.startswith("postern_scim") else "/v1/doors/front/heartbeat"
        method = "GET" if "scim" in path else "POST"
        return site.http.request(method, path, headers=bearer(key)).is_success

    def alarms():
        return sorted(alarm.kind for alarm in key_alarms(site.store))

    site.add_door()
    ann, admin = Visitor.signed_in(site, username="ann"), Visitor.signed_in(site)
    shown = ann.post("/console/settings/keys", name="Entra", role="scim").text
    assert "http://testserver/scim/v2<" in shown and "/scim/v2/Users" in shown
    door = ann.post(f"/console/settings/keys/{site.items('keys')[1]['id']}/rotate", x="").text
    code = re.search(
        r"\w{5}-\w{5}(?=<)", ann.post("/console/doors/front/kiosk", name="Tablet").text
    )[0]
    secrets = [re.search(r"postern_\w+_[\w-]+", text)[0] for text in (shown, door)]
    secrets.append(Visitor(site).post("/kiosk/pair", code=code).cookies["postern_kiosk"])
    admin.http.delete("/console/settings/accounts/ann", headers=admin.headers)
    assert all(map(works, secrets)) and alarms() == ["key_to_replace"] * 3
    ids = {key["name"]: key["id"] for key in site.items("keys")}
    assert problem(site.http.post(f"/v1/keys/{ids['Tablet']}/rotate")) == (409, "kiosk_key")
    assert problem(site.http.post(f"/v1/keys/{ids['Entra']}/keep")) == (409, "not_a_kiosk")
    admin.save(f"/console/settings/keys/{ids['Tablet']}/keep", x="")

    wait(site, days=30, minutes=1)
    assert list(map(works, secrets)) == [False, False, True] and "directory_refused" in alarms()
    new = [site.ok("POST", f"keys/{ids[name]}/rotate")["key"] for name in ("Entra", "Door")]
    assert all(map(works, new)) and alarms() == []
    assert not works("postern_scim_guess") and alarms() == []
    assert not works(secrets[0]) and alarms() == ["directory_refused"]

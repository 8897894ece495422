"""scim2-tester, and requests in the shapes that Entra ID's and Okta's own documents show.

Microsoft's are "Develop and plan provisioning for a SCIM endpoint" and "Known issues and
resolutions with SCIM 2.0 protocol compliance". Okta's is "Okta and SCIM Version 2.0".
"""

import pytest
from fastapi.testclient import TestClient
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import check_server

from app.db.tables.directory import DirectoryUser
from tests.app.operator import bearer
from tests.app.scim.directory import ENTERPRISE, GROUP, PATCH, USER, op

WORK_EMAIL = 'emails[type eq "work"].value'


@pytest.mark.slow
def test_scim2_tester_finds_no_fault(site, scim):
    http = TestClient(site.http.app, "http://testserver/scim/v2", headers=scim.key)
    results = check_server(SyncSCIMClient(http), seed=0)
    assert [(one.title, one.reason) for one in results if one.status.name != "SUCCESS"] == []
    assert len(results) > 100


def test_entra_ids_requests_for_users(site, scim):
    for test in ('userName eq "5b50642d-79fc"', "externalId eq jyoung"):
        assert scim.ok("GET", "Users", filter=test, aadOptscim062020="")["totalResults"] == 0
    sent = {
        "externalId": "jyoung",
        "userName": "JYoung@example.com",
        "active": True,
        "emails": [{"primary": True, "type": "work", "value": "Joy@example.com"}],
        "name": {"formatted": "Joy Young", "familyName": "Young", "givenName": "Joy"},
    }
    unused = dict.fromkeys(("addresses", "phoneNumbers", "title", "department", "manager"))
    unused |= {"roles": [], "meta": {"resourceType": "User"}}
    schemas = [USER, "urn:ietf:params:scim:schemas:extension:enterprise:2.0User"]  # as written
    reply = scim.send("POST", "Users", {"schemas": schemas, **sent, **unused})
    user = f"Users/{(id := reply.json()['id'])}"
    assert reply.status_code == 201 and reply.headers["Location"].endswith(f"/scim/v2/{user}")
    assert scim.ok("GET", user).items() >= sent.items()
    for test in (
        'userName eq "jyoung@example.com"',
        "externalId eq jyoung",
        f'{WORK_EMAIL} eq "joy@example.com"',
    ):
        assert scim.find("Users", test) == [id]
    assert scim.find("Users", f'id eq "{id}" and manager eq "2819c223"', attributes="id") == []

    def person():
        return site.ok("GET", "employees/JYoung@example.com")

    assert person()["name"] == "Joy Young"
    scim.patch(
        user, op("Replace", WORK_EMAIL, "old@example.com"), op("Replace", "name.familyName", "Old")
    )
    assert person()["name"] == "Joy Old"
    scim.patch(
        user,
        op("Replace", "userName", "jold@example.com"),
        op("Add", "nickName", "Babs"),
        op("Add", 'emails[type eq "other"].value', "home@example.com"),
        op("Add", 'addresses[type eq "work"].formatted', "Room 2"),
        op("Add", "manager", [{"$ref": "http://testserver/scim/Users/28", "value": "28"}]),
        op("Add", f"{ENTERPRISE}:manager", "28"),
        op("Replace", f"{ENTERPRISE}:employeeNumber", "Eqpj"),
    )
    values = {"displayName": "Bjfe", "name.givenName": "K", f"{ENTERPRISE}:employeeNumber": "A"}
    scim.patch(user, op("replace", value=values))
    now = scim.ok("GET", user)
    assert (now["name"]["givenName"], now[ENTERPRISE]) == ("K", {"employeeNumber": "A"})
    assert scim.find("Users", 'emails.value eq "home@example.com"') == [id]
    assert (now["userName"], person()["name"]) == ("jold@example.com", "Bjfe")
    for active, is_suspended in (("False", True), ("True", False), (False, True)):
        scim.patch(user, op("Replace", "active", active))
        assert person()["suspended"] is is_suspended
    assert scim.find("Users", 'userName eq "jold@example.com"') == [id]
    assert scim.send("DELETE", user).status_code == 204
    assert scim.refusal("GET", user) == (404, None) and site.items("employees") == []


def test_entra_ids_requests_for_groups(site, scim):
    ann, bo, cy = (scim.add_user(name) for name in ("ann", "bo", "cy"))
    schemas = [GROUP, "http://schemas.microsoft.com/2006/11/ResourceManagement/ADSCIM/2.0/Group"]
    sent = {"schemas": schemas, "externalId": "8aa1", "displayName": "Night Shift"}
    id = scim.ok("POST", "Groups", sent | {"meta": {"resourceType": "Group"}})["id"]
    group = f"Groups/{id}"
    scim.patch(group, op("Add", "members", [{"$ref": None, "value": one} for one in (ann, bo, cy)]))
    assert "members" not in scim.ok("GET", group, excludedAttributes="members")
    assert scim.find("Groups", 'displayName eq "night shift"', excludedAttributes="members") == [id]
    scim.patch(group, op("Replace", "displayName", "Nights"))
    scim.patch(group, op("Remove", "members", [{"$ref": None, "value": ann}]))
    scim.patch(group, op("remove", f'members[value eq "{bo}"]'))
    assert scim.members(id) == {cy}
    for test in ('members eq "{}"', 'members[value eq "{}"]'):
        asked = [scim.find("Groups", f'id eq "{id}" and {test.format(one)}') for one in (bo, cy)]
        assert asked == [[], [id]]
    assert (
        site.items("groups")[1].items()
        >= {"id": "night-shift", "name": "Nights", "members": 1}.items()
    )
    assert scim.send("DELETE", group).status_code == 204 and len(site.items("groups")) == 1


def test_oktas_requests(site, scim):
    asked = scim.ok("GET", "Users", filter='userName eq "t@example.com"', startIndex=1, count=100)
    assert (asked["totalResults"], asked["startIndex"], asked["Resources"]) == (0, 1, [])
    sent = {
        "schemas": [USER],
        "userName": "t@example.com",
        "name": {"givenName": "Test", "familyName": "User"},
        "emails": [{"primary": True, "value": "t@example.com", "type": "work"}],
        "displayName": "Test User",
        "locale": "en-US",
        "externalId": "00ujl29u0le5T6Aj10h7",
        "groups": [],
        "password": "1mz050nq",
        "active": True,
    }
    id = scim.ok("POST", "Users", sent)["id"]
    with site.store.database.reading() as db:
        assert "1mz050nq" not in str(vars(db.get(DirectoryUser, id)))
    assert scim.refusal("POST", "Users", sent) == (409, "uniqueness")
    ids = [id, *(scim.add_user(f"u{number}") for number in range(4))]
    pages = [scim.ok("GET", "Users", startIndex=first, count=2) for first in (1, 3, 5)]
    assert [one["id"] for page in pages for one in page["Resources"]] == ids
    assert [(page["totalResults"], page["itemsPerPage"]) for page in pages] == [
        (5, 2),
        (5, 2),
        (5, 1),
    ]

    def person():
        found = site.ok("GET", "employees/t@example.com")
        return found["name"], found["suspended"]

    whole = scim.ok("GET", user := f"Users/{id}") | {"displayName": "Another", "groups": []}
    whole["name"]["middleName"], whole["emails"][0]["display"] = "Excited", "t@example.com"
    assert scim.ok("PUT", user, whole)["displayName"] == "Another"
    assert person() == ("Another", False)
    scim.patch(user, op("replace", value={"active": False}))
    scim.patch(user, op("replace", value={"password": "another"}))
    assert person() == ("Another", True)
    for active in (True, False):
        assert scim.ok("PUT", user, whole | {"active": active})["active"] is active
        assert person() == ("Another", not active)

    group = f"Groups/{(team := scim.add_group('Test SCIMv2'))}"
    listed = [{"value": one, "display": "t@example.com"} for one in ids]
    scim.patch(group, op("add", "members", listed[:2]))
    scim.patch(group, op("replace", value={"id": team, "displayName": "Renamed"}))
    scim.patch(group, op("remove", f'members[value eq "{id}"]'), op("add", "members", listed[2:3]))
    assert scim.members(team) == set(ids[1:3])
    scim.patch(group, op("replace", "members", listed[2:4]))
    assert scim.members(team) == set(ids[2:4])
    whole = scim.ok("GET", "Groups", startIndex=1, count=100)["Resources"][0]
    assert scim.ok("PUT", group, whole | {"members": listed[4:]})["displayName"] == "Renamed"
    assert scim.members(team) == {ids[4]}
    assert scim.send("DELETE", group).status_code == 204


def test_only_a_scim_key_gets_in_and_it_gets_in_nowhere_else(site, scim):
    for path, methods in site.http.get("/openapi.json").json()["paths"].items():
        for method in methods if path.startswith(("/v1", "/metrics")) else []:
            assert site.http.request(method, path, headers=scim.key).status_code == 403, path
    for scim.key, status in ((bearer("x"), 401), ({}, 403), (site.key_for("enroller"), 403)):
        assert scim.refusal("GET", "Users") == (status, None)


def test_bad_requests_are_refused_and_change_nothing(site, scim, monkeypatch):
    ann, bo = scim.add_user("ann", "1"), scim.add_user("bo")
    group, _ = f"Groups/{scim.add_group('Lab')}", scim.add_group("Shop")

    def patch(*operations):
        return {"schemas": [PATCH], "Operations": operations}

    user, join = {"schemas": [USER, ENTERPRISE]}, op("add", "members", [{"value": ann}])
    events = site.items("events", kind="change")
    for status, *request in (
        (400, "POST", "Users", b"{"),
        (400, "POST", "Users", b"[" * 5000),
        (400, "POST", "Users", user),
        (400, "POST", "Users", user | {"userName": " "}),
        (400, "POST", "Users", user | {"userName": "x" * 501}),
        (400, "POST", "Users", user | {"userName": "\ud800"}),
        (409, "POST", "Users", user | {"userName": "ANN"}),
        (409, "POST", "Users", user | {"userName": "cy", ENTERPRISE: {"employeeNumber": "1"}}),
        (413, "POST", "Users", b" " * 70_000),
        (409, "PATCH", f"Users/{bo}", patch(op("replace", "userName", "Ann"))),
        (400, "PATCH", f"Users/{bo}", patch(op("replace", "active", "perhaps"))),
        (404, "PATCH", "Users/%00", patch(op("replace", "active", False))),
        (409, "POST", "Groups", {"schemas": [GROUP], "displayName": "lab"}),
        (409, "POST", "Groups", {"schemas": [GROUP], "displayName": "Everyone"}),
        (400, "POST", "Groups", {"schemas": [GROUP], "displayName": "\0"}),
        (409, "PATCH", group, patch(join, op("replace", "displayName", "shop"))),
        (400, "PATCH", group, patch(join, op("remove", "displayName"))),
        (400, "PATCH", group, patch(join, op("add", "members", [7]))),
        (404, "PATCH", "Groups/none", patch(join)),
        (404, "GET", "Doors"),
    ):
        assert scim.refusal(*request)[0] == status, request
    assert site.items("events", kind="change") == events
    for test in ("userName eq", "(" * 2000, "shoeSize eq 1", ""):
        assert scim.refusal("GET", "Users", filter=test) == (400, "invalidFilter"), test
    assert scim.ok("GET", "Users", startIndex=10**30)["Resources"] == []
    assert scim.find("Users", 'userName sw "A" or userName eq "x"') == [ann]
    monkeypatch.setattr("app.scim.storage._MOST_SCANNED", 1)
    assert scim.refusal("GET", "Users", filter='userName sw "a"') == (400, "tooMany")
    assert scim.find("Users", f'{ENTERPRISE}:employeeNumber eq "1"') == [ann]

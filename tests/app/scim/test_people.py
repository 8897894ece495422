import io
import json
import socket
import subprocess
import sys
import zipfile

import pytest
from sqlalchemy import select

from app.db.tables.directory import DirectoryUser
from app.db.tables.invitations import Invitation
from app.db.tables.people import Photo
from app.services.directory import users
from ml.types import InputError
from tests.app.console.visitor import Visitor
from tests.app.operator import outcome, problem
from tests.app.scim.directory import ENTERPRISE, USER, Directory, op
from tests.photos import frame


def work(address):
    return [{"type": "work", "value": address}]


def test_the_next_knock_on_any_replica_follows_the_directory(site, scim, start):
    site.enrol(name="ANN")
    site.ok("POST", "groups", id="lab", name="The Lab")
    site.add_door(rules=[{"group": "lab"}], lockout=False)
    (replica := start()).keys = site.keys
    frames = (frame(number=number) for number in range(20))

    def knocks():
        return {outcome(one.knock(next(frames), badge="0042")) for one in (replica, site)}

    id = scim.add_user("ann@example.com", "E17", displayName="Ann", emails=work("a@example.com"))
    assert [(one["id"], one["name"], one["email"]) for one in site.items("employees")] == [
        ("e17", "Ann", "a@example.com")
    ]
    lab = scim.add_group("the lab", id)
    assert {decision for decision, _ in knocks()} == {"grant"}
    # A value that Postern cannot take must not keep a leaver in.
    unusable = op("replace", value={"emails": work("not an address"), "displayName": "x" * 600})
    scim.patch(f"Users/{id}", unusable, op("replace", "active", False))
    assert knocks() == {("deny", "suspended")}
    scim.ok("PUT", f"Users/{id}", {"schemas": [USER], "userName": "ann@example.com"})
    assert site.ok("GET", "employees/e17")["suspended"]
    scim.set_active(id, True)
    assert {decision for decision, _ in knocks()} == {"grant"}
    scim.ok("DELETE", f"Groups/{lab}")
    assert knocks() == {("deny", "not_allowed")} and site.items("groups")[1]["id"] == "lab"

    exported = zipfile.ZipFile(io.BytesIO(site.http.get("/v1/employees/e17/export").content))
    assert json.loads(exported.read("directory.json"))["userName"] == "ann@example.com"
    scim.ok("DELETE", f"Users/{id}")
    assert {decision for decision, _ in knocks()} == {"deny"}
    assert (site.count(Photo), site.count(DirectoryUser), site.items("employees")) == (0, 0, [])
    files = site.store.settings.data_dir.glob("postern.db*")
    assert not any(b"ann@example.com" in file.read_bytes() for file in files)


def test_people_who_were_enrolled_earlier_are_linked_and_not_copied(site, scim):
    for number, id in enumerate(("42", "Bo", "cy", "late", "7", "007")):
        site.enrol_without_face(id, badge=str(number))
    scim.add_user("ann", "00042")
    bo = scim.add_user("bo")
    scim.add_user("cy@example.com", externalId="cy")
    scim.add_user("james", "007")
    scim.patch(f"Users/{bo}", op("replace", "userName", "robert"))
    scim.add_user("bo", externalId="bo2")  # someone else, who has been given the old name
    late = scim.add_user("dee", active=False)
    scim.add_group("Lab", late, "a nested group")
    scim.patch(f"Users/{late}", op("add", f"{ENTERPRISE}:employeeNumber", "late"))
    people = {one["id"]: one for one in site.items("employees")}
    assert {id: bool(one["directory_fields"]) for id, one in people.items()} == {
        **dict.fromkeys(("42", "Bo", "bo2", "cy", "late", "007"), True),
        "7": False,
    }
    assert (people["late"]["groups"], people["late"]["suspended"]) == (["lab"], True)
    site.enrol_without_face("07", badge="9")
    unclear = {"schemas": [USER], "userName": "0007"}
    assert "07 and 7" in scim.send("POST", "Users", unclear).json()["detail"]


def test_the_directorys_fields_are_its_own_until_its_key_is_revoked(site, scim):
    id = scim.add_user("ann", displayName="Ann <b>", emails=work("ann@example.com"))
    lab = scim.add_group("Lab", id)
    site.ok("POST", "groups", id="gym", name="Gym")
    site.enrol_without_face()
    site.ok("PATCH", "employees/n1", groups=["lab"])
    scim.patch(f"Groups/{lab}", op("replace", "members", [{"value": id}]))
    assert scim.members(lab) == {id} and site.ok("GET", "employees/n1")["groups"] == ["lab"]

    site.ok("PATCH", "employees/ann", suspended=True, badge="5", groups=["gym", "lab"])
    for active in (False, True):
        scim.set_active(id, active)
    assert site.ok("GET", "employees/ann")["suspended"]  # an admin's suspension is theirs to lift
    site.ok("PATCH", "employees/ann", suspended=False)
    scim.set_active(id, False)
    changes = ({"name": "A"}, {"email": None}, {"suspended": False}, {"groups": ["gym"]})
    refused = [site.http.patch("/v1/employees/ann", json=change) for change in changes]
    refused += [site.http.patch("/v1/groups/lab", json={"name": "A"})]
    refused += [site.http.delete("/v1/groups/lab")]
    assert set(map(problem, refused)) == {(409, "directory_owns")}
    admin = Visitor.signed_in(site)
    page = admin.http.get("/console/people/ann").text
    assert page.count("Set by the directory") == 3 and "Lift suspension" not in page
    assert "Save name" not in page and "Ann &lt;b&gt;" in page

    site.ok("DELETE", f"keys/{next(k['id'] for k in site.items('keys') if k['role'] == 'scim')}")
    assert "Set by the directory" not in admin.http.get("/console/people/ann").text
    for change in changes:
        site.ok("PATCH", "employees/ann", **change)
    assert Directory(site).ok("GET", f"Users/{id}")["active"]  # so the directory can see it


def test_a_change_that_races_a_deactivation_does_not_undo_it(site, scim, monkeypatch):
    id, update = scim.add_user("ann", active=True), users.update_user

    def update_after_another_replica(store, caller, uid, version, sent):
        monkeypatch.setattr(users, "update_user", update)
        off = {"active": False, "document": sent.document | {"active": False, "displayName": None}}
        update(store, caller, uid, version, users.SentUser(**vars(sent) | off))
        return update(store, caller, uid, version, sent)

    monkeypatch.setattr(users, "update_user", update_after_another_replica)
    scim.patch(f"Users/{id}", op("replace", "displayName", "Ann"))
    assert site.ok("GET", "employees/ann").items() >= {"name": "Ann", "suspended": True}.items()


def test_a_new_user_is_invited_once_when_they_can_be(start):
    mail = {"public_url": "https://example.com", "smtp_from": "doors@example.com"}
    with socket.socket() as closed:  # our own port, on which nothing listens: the emails wait
        closed.bind(("127.0.0.1", 0))
        mail |= {"smtp_host": "127.0.0.1", "smtp_port": closed.getsockname()[1]}
        scim = Directory(site := start(scim=True, scim_invite=True, **mail))
        site.enrol_without_face()
        scim.add_user("n1", emails=work("n1@example.com"))
        later = scim.add_user("bo", emails=work("bo@example.com"), active=False)
        no_email = scim.add_user("cy")
        assert site.count(Invitation) == 0
        scim.add_user("ann", emails=work("ann@example.com"))
        scim.patch(f"Users/{no_email}", op("add", "emails", work("cy@example.com")))
        for active in (True, False, True):
            scim.set_active(later, active)
        with site.store.database.reading() as db:
            assert [bool(one) for one in db.scalars(select(Invitation.delivery))] == [True] * 3


def test_without_the_extras_it_starts_as_before_and_names_what_to_install(start, monkeypatch):
    oidc = {"oidc_issuer": "http://127.0.0.1", "oidc_client_id": "postern", "oidc_admins": "it"}
    for settings, message in (
        ({"scim": True, "scim_invite": True}, "POSTERN_SMTP_HOST"),
        ({"password_sign_in": False}, "POSTERN_OIDC_ISSUER"),
        ({"oidc_admins": "it"}, "POSTERN_OIDC_ADMINS needs POSTERN_OIDC_ISSUER"),
        (oidc | {"oidc_issuer": "http://example.invalid"}, "https://"),
        (oidc | {"oidc_client_id": ""}, "POSTERN_OIDC_CLIENT_ID"),
        (oidc | {"oidc_admins": " , "}, "Nobody could sign in"),
    ):
        with pytest.raises(InputError, match=message):
            start(**settings)
    libraries = ("scim2_server", "scim2_models", "authlib", "joserfc")
    for name in libraries:
        monkeypatch.setitem(sys.modules, name, None)
    for settings, extra in (({"scim": True}, "scim"), (oidc, "oidc")):
        with pytest.raises(InputError, match=f"`{extra}` extra"):
            start(**settings)
    # In a new process, as this one may have imported the modules that need them.
    script = f"import sys; sys.modules.update(dict.fromkeys({libraries})); import app.main"
    subprocess.run([sys.executable, "-c", script], check=True)
    site = start()
    assert site.http.get("/scim/v2/Users").status_code == 404
    assert "company account" not in site.http.get("/console/sign-in").text
    assert Visitor(site).post("/console/sign-in/sso", time_zone="").status_code == 404

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.app.console.visitor import Visitor
from tests.app.operator import bearer, problem


@pytest.mark.parametrize("removal", ["deleted", "demoted"])
def test_what_an_admin_issued_ends_with_their_rights(empty, removal):
    def works(key):
        return empty.http.get("/v1/doors", headers=bearer(key)).status_code != 401

    def pairing_code():
        return re.search(
            r"\w{5}-\w{5}(?=<)", ann.post("/console/doors/front/kiosk", name="Kiosk").text
        )[0]

    def new_key():
        shown = ann.post("/console/settings/keys", name="K", role="admin").text
        return re.search(r"postern_admin_[\w-]+", shown)[0]

    admin, ann = Visitor.signed_in(empty), Visitor.signed_in(empty, username="ann")
    door_key, own = empty.add_door()["key"], new_key()
    child = empty.http.post("/v1/keys", json={"name": "C", "role": "auditor"}, headers=bearer(own))
    new_key()
    taken_over = empty.ok("POST", f"keys/{empty.items('keys')[-1]['id']}/rotate")["key"]
    kiosk = Visitor(empty).post("/kiosk/pair", code=pairing_code()).cookies["postern_kiosk"]
    invitation = ann.post("/console/settings/accounts", username="spare", role="admin").text
    link, code = re.search(r"/console/welcome/[\w-]+", invitation)[0], pairing_code()
    keys = (own, child.json()["key"], kiosk, taken_over, door_key)
    assert all(map(works, keys))
    assert (
        "rotate them first: K, C. These work for 30"
        in admin.http.get("/console/settings/accounts").text
    )

    if removal == "deleted":
        admin.http.delete("/console/settings/accounts/ann", headers=admin.headers)
    else:
        admin.save("/console/settings/accounts/ann", role="auditor")
    assert list(map(works, keys)) == [False, False, True, True, True]
    assert "This code is wrong" in Visitor(empty).post("/kiosk/pair", code=code).text
    assert Visitor(empty).http.get(link).status_code == 404


def test_an_expired_key_is_not_rotated(empty, wait):
    soon = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    key = empty.ok("POST", "keys", name="A", role="auditor", expires_at=soon)
    wait(empty, hours=2)
    assert problem(empty.http.post(f"/v1/keys/{key['id']}/rotate")) == (409, "key_expired")


def test_the_admin_key_file_never_holds_a_replaced_key(start):
    site = start(admin_key=None)
    file = site.store.settings.admin_key_file
    site.http.headers.update(bearer(file.read_text().strip()))
    rotated = site.ok("POST", "keys/first-admin/rotate")["key"]
    assert (file.read_text().strip(), file.stat().st_mode & 0o777) == (rotated, 0o600)
    start()  # with POSTERN_ADMIN_KEY
    assert not file.exists()

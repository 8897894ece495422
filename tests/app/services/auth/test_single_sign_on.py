import base64
import json
import re
import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from app.db.tables.auth import Account
from app.policy.roles import HOST
from app.services.auth import accounts
from app.services.auth.single_sign_on import recheck_accounts
from ml.types import InputError
from tests.app.console.visitor import PASSWORD, Visitor
from tests.app.operator import bearer
from tests.app.scim.directory import Directory
from tests.app.services.auth.mock_provider import CLIENT, mock_provider, new_key

CALLBACK = "/console/sign-in/callback"


@pytest.fixture
def provider():
    with mock_provider() as provider:
        yield provider


@pytest.fixture
def start_with(start, provider, monkeypatch):
    # The tests run that job themselves.
    monkeypatch.setattr("app.services.operations.lifecycle.recheck_accounts", lambda store: None)
    usual = {"oidc_issuer": provider.url, "oidc_client_id": CLIENT, "oidc_client_secret": "secret"}
    usual |= {"oidc_admins": "it, Security team", "oidc_auditors": "audit"}
    return lambda **settings: start(**usual | settings)


@pytest.fixture
def site(start_with):
    return start_with()


def leave(visitor, provider):
    reply = visitor.post("/console/sign-in/sso", time_zone="Europe/Berlin")
    return provider.approve(reply.headers["HX-Redirect"])


def arrive(site, provider, **claims):
    provider.claims, visitor = claims, Visitor(site)
    visitor.reply = visitor.http.get(CALLBACK, params=leave(visitor, provider))
    return visitor


def roles(site):
    return {one.username: one.role for one in accounts.list_accounts(site.store)}


def unsigned(claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "none", "kid": "one"}, claims))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts) + "."


def test_a_token_or_state_that_is_wrong_in_any_way_is_refused(site, provider, wait):
    def assert_refused(visitor, reply, cause):
        assert reply.status_code == 403 and cause in reply.text, cause
        assert not visitor.is_signed_in and site.count(Account) == 0

    past = int(time.time()) - 600
    for cause, claims in (
        ("&#39;iss&#39;", {"iss": f"{provider.url}/another"}),
        ("&#39;aud&#39;", {"aud": "another"}),
        ("&#39;aud&#39;", {"aud": "another", "azp": CLIENT}),
        ("&#39;nonce&#39;", {"nonce": "another"}),
        ("&#39;nonce&#39;", {"nonce": None}),
        ("expired", {"iat": past - 60, "exp": past}),
        ("None of your groups", {"groups": ["sales", "IT"]}),
        ("None of your groups", {"groups": None}),
        ("too many groups", {"groups": None, "_claim_names": {"groups": "src1"}}),
    ):
        assert_refused(visitor := arrive(site, provider, **claims), visitor.reply, cause)
    provider.key, sign = new_key(), provider.sign
    assert_refused(visitor := arrive(site, provider), visitor.reply, "bad_signature")
    provider.key, provider.sign = provider.published, unsigned
    assert_refused(visitor := arrive(site, provider), visitor.reply, "algorithm")
    provider.sign = sign

    answer, other = leave(visitor, provider), Visitor(site)
    leave(other, provider)
    assert_refused(other, other.http.get(CALLBACK, params=answer), "another browser")
    for state in ("", "\0é; x", answer["state"] + "x"):
        reply = visitor.http.get(CALLBACK, params=answer | {"state": state})
        assert_refused(visitor, reply, "Start again")
    denial = {"state": answer["state"], "error": "access_denied", "error_description": "<b>No"}
    assert_refused(visitor, visitor.http.get(CALLBACK, params=denial), "&lt;b&gt;No")
    wait(site, minutes=16)
    assert_refused(visitor, visitor.http.get(CALLBACK, params=answer), "too old")
    site.http.app.state.guesses_by_address._windows.clear()
    assert arrive(site, provider).is_signed_in


def test_groups_give_the_role_and_a_name_takes_over_no_account(site, provider, start_with):
    local = Visitor.signed_in(site, "admin", "ann@example.com")
    ann = arrive(site, provider, groups="audit")
    assert "Europe/Berlin" in ann.http.get("/console/account").text
    provider.user_info = {"groups": ["audit", "Security team"]}
    assert arrive(site, provider, sub="2", groups=None).is_signed_in
    arrive(site, provider, sub="3", preferred_username="CORP\\bo/\n")
    assert roles(site) == {
        "ann@example.com": "admin",
        "ann@example.com (2)": "auditor",
        "ann@example.com (3)": "admin",
        "corp-bo-": "admin",
    }
    assert not arrive(site, provider, sub="4", groups=[]).is_signed_in and local.is_signed_in
    for end, fields in (("", {"role": "admin"}), ("/reset", {"x": ""})):
        reply = local.post(f"/console/settings/accounts/ann@example.com (2){end}", **fields)
        assert "uses single sign-on" in reply.text

    # Two tabs, each of which comes back to another replica.
    provider.claims, tabs, replica = {}, Visitor(site), Visitor(start_with())
    answers = [leave(tabs, provider) for _ in range(2)]
    replica.http.cookies = tabs.http.cookies
    assert [replica.http.get(CALLBACK, params=one).status_code for one in answers] == [200, 200]
    assert tabs.http.get(CALLBACK, params=answers[0]).status_code == 403
    assert roles(site)["ann@example.com (2)"] == "admin"


def test_losing_the_group_ends_the_sign_ins_and_keys_but_stops_no_door(site, provider, wait):
    def later(minutes=5):
        wait(site, minutes=minutes)
        recheck_accounts(site.store)

    ann = arrive(site, provider)
    key = re.search(
        r"postern_admin_[\w-]+", ann.post("/console/settings/keys", name="A", role="admin").text
    )[0]
    site.http.headers.update(bearer(key))
    site.add_door()
    for _ in range(3):
        later(50)
        assert ann.is_signed_in
    provider.claims = {"groups": ["audit"]}
    later()
    assert roles(site) == {"ann@example.com": "auditor"}
    assert site.http.get("/v1/keys").status_code == 401
    assert site.as_door("front", "heartbeat").is_success
    provider.claims = {"groups": None}  # a refreshed token need not list them
    later()
    assert ann.is_signed_in and roles(site) == {"ann@example.com": "auditor"}
    provider.claims = {"groups": []}
    later()
    assert not ann.is_signed_in and roles(site) == {}

    ann = arrive(site, provider)
    assert not arrive(site, provider, groups=["sales"]).is_signed_in and not ann.is_signed_in

    ann = arrive(site, provider)
    provider.refresh_tokens.clear()  # as when the provider disables her
    later()
    assert not ann.is_signed_in

    again, provider.is_down = arrive(site, provider), True
    assert "does not answer" in Visitor(site).post("/console/sign-in/sso", time_zone="").text
    later(55)
    assert again.is_signed_in and not ann.is_signed_in
    later()
    assert not again.is_signed_in


def test_without_passwords_only_the_host_can_let_a_local_account_in(site, provider, start_with):
    before = Visitor.signed_in(site)
    invited = before.post("/console/settings/accounts", username="bo", role="admin").text
    strict = start_with(password_sign_in=False)
    visitor = Visitor(strict)
    visitor.http.cookies = before.http.cookies
    assert not visitor.is_signed_in and "Username" not in visitor.http.get("/console/").text
    assert visitor.sign_in("admin").status_code == 403
    assert visitor.http.get(re.search(r"/console/welcome/[\w-]+", invited)[0]).status_code == 403
    ann = arrive(strict, provider)
    assert ann.post("/console/settings/accounts", username="cy", role="admin").status_code == 403
    assert ann.post("/console/settings/accounts/admin/reset", x="").status_code == 403

    provider.is_down, host = True, Visitor(strict)
    token = accounts.reset_password(strict.store, HOST, "admin")
    host.post(f"/console/welcome/{token}", username="admin", password=PASSWORD)
    assert host.http.get("/console/settings/keys", follow_redirects=False).status_code == 200
    assert Visitor(strict).sign_in("admin").status_code == 403


def test_deactivation_through_scim_deletes_their_account_at_once(start_with, provider):
    scim = Directory(site := start_with(scim=True))
    ann, local = arrive(site, provider), Visitor.signed_in(site, username="bo")
    for name in ("ANN@example.com", "bo"):
        scim.set_active(scim.add_user(name), False)
    assert not ann.is_signed_in and local.is_signed_in and roles(site) == {"bo": "admin"}


def test_a_leaver_cannot_sign_in_again_until_the_directory_takes_them_back(start_with, provider):
    scim = Directory(site := start_with(scim=True))
    claims = {"preferred_username": "ann", "email": "ANN@example.com"}
    id = scim.add_user("ann@example.com", active=False)
    assert "deactivated" in arrive(site, provider, **claims).reply.text
    scim.set_active(id, True)
    assert arrive(site, provider, **claims).is_signed_in
    scim.ok("DELETE", f"Users/{id}")
    assert not arrive(site, provider, **claims).is_signed_in and roles(site) == {}


def test_groups_are_read_as_providers_send_them(start_with, provider):
    ldap = "cn=door-admins,ou=groups,dc=example,dc=com"
    site = start_with(oidc_groups_claim="realm_access.roles", oidc_admins=f"it, {ldap}, cn=b,dc=c")
    for sub, sent in enumerate(
        (["it"], {"it": {"1": "example.com"}}, [ldap.upper()], "cn=b, dc=c")
    ):
        assert arrive(site, provider, sub=str(sub), realm_access={"roles": sent}).is_signed_in
    assert not arrive(site, provider, sub="9", realm_access={"roles": ["dc=com"]}).is_signed_in
    # Keycloak's own mapper puts roles in the access token alone.
    for sub, is_theirs in (("another", False), ("9", True)):
        access = {"iss": provider.url, "sub": sub, "realm_access": {"roles": ["it"]}}
        provider.access_token = provider.sign(access)
        assert arrive(site, provider, sub="9").is_signed_in == is_theirs


def test_each_provider_is_asked_in_the_way_that_it_takes(start_with, provider):
    def asked(**metadata):
        provider.metadata = metadata
        url = Visitor(site).post("/console/sign-in/sso", time_zone="").headers["HX-Redirect"]
        query = dict(parse_qsl(urlsplit(url).query))
        assert query["redirect_uri"] == f"https://doors.example.com{CALLBACK}"
        return "offline_access" in query["scope"], query.get("prompt"), query.get("access_type")

    site = start_with(public_url="https://doors.example.com")
    assert asked() == (True, "consent", None)
    assert asked(scopes_supported=["openid", "email", "profile"]) == (False, "consent", "offline")
    assert asked(cloud_instance_name="microsoftonline.com") == (True, None, None)
    provider.wants_secret_in_form = True
    assert arrive(start_with(), provider).is_signed_in
    with pytest.raises(InputError, match="POSTERN_OIDC_ISSUER must name your own tenant"):
        start_with(oidc_issuer=f"{provider.url}/organizations/v2.0")


def test_a_failure_after_a_refresh_does_not_lose_the_new_token(site, provider, wait):
    arrive(site, provider)
    provider.claims = {"groups": ["audit"]}
    for broken, role in (({"/keys"}, "admin"), (set(), "auditor")):
        provider.broken_paths = broken
        wait(site, minutes=5)
        recheck_accounts(site.store)
        assert roles(site) == {"ann@example.com": role}

import ssl
import subprocess
import sys

import httpx
import pytest

from app.cli.local_server import free_port
from app.db.tables.auth import Account
from app.policy.roles import HOST
from app.services.auth import accounts
from tests.app.cli.test_commands import postern
from tests.app.console.visitor import PASSWORD, Visitor
from tests.app.operator import eventually


def test_the_printed_link_makes_one_admin_and_then_no_link_of_its_kind_works(empty):
    first, spare = (accounts.first_account_token(empty.store) for _ in range(2))
    visitor = Visitor(empty)
    assert visitor.http.get("/").url.path == "/console/sign-in"
    short = visitor.post(f"/console/welcome/{first}", username="Root", password="short")
    assert "at least 12" in short.text
    visitor.post(f"/console/welcome/{first}", username="Root", password=PASSWORD)
    assert visitor.is_signed_in
    for token in (first, spare):
        again = Visitor(empty).post(f"/console/welcome/{token}", username="x", password=PASSWORD)
        assert again.status_code == 404
    assert [(a.username, a.role) for a in accounts.list_accounts(empty.store)] == [
        ("root", "admin")
    ]
    assert accounts.first_account_token(empty.store) is None


def test_links_and_sign_ins_expire(empty, wait):
    token = accounts.first_account_token(empty.store)
    wait(empty, minutes=61)
    assert empty.http.get(f"/console/welcome/{token}").status_code == 404
    visitor = Visitor.signed_in(empty)
    wait(empty, hours=11)
    assert visitor.is_signed_in
    wait(empty, hours=2)
    assert not visitor.is_signed_in


def test_a_password_is_argon2_and_its_cookie_is_kept_from_scripts_and_other_sites(empty):
    Visitor.signed_in(empty)
    cookie = Visitor(empty, base_url="https://testserver").sign_in(" ADMIN ").headers["set-cookie"]
    assert all(flag in cookie for flag in ("HttpOnly", "SameSite=strict", "Secure", "Max-Age"))
    with empty.store.database.reading() as db:
        assert db.query(Account).one().password_hash.startswith("$argon2id$")


def test_guessing_is_throttled_and_tells_no_usernames(empty):
    Visitor.signed_in(empty)
    guesser = Visitor(empty)
    assert guesser.sign_in("nobody").text == guesser.sign_in("admin", "wrong").text
    replies = [guesser.sign_in("admin", f"guess {n}") for n in range(10)]
    assert replies[-1].status_code == 429 and "Retry-After" in replies[-1].headers
    assert guesser.sign_in("admin").status_code == 429
    assert [guesser.sign_in(f"user {n}") for n in range(20)][-1].status_code == 429


def test_signing_out_a_new_password_and_deletion_each_end_a_sign_in(empty):
    admin, other, thief = Visitor.signed_in(empty), Visitor(empty), Visitor(empty)
    other.sign_in("admin")
    thief.http.cookies = dict(other.http.cookies)
    other.post("/console/sign-out")
    assert not thief.is_signed_in

    other.sign_in("admin")
    change = {"current_password": "wrong", "new_password": "another long password"}
    assert "is wrong" in admin.post("/console/account", **change).text
    admin.save("/console/account", **change | {"current_password": PASSWORD})
    assert admin.is_signed_in and not other.is_signed_in

    auditor = Visitor.signed_in(empty, "auditor")
    admin.save("/console/settings/accounts/auditor", role="enroller")
    assert auditor.http.get("/console/events").status_code == 403
    assert "your own" in admin.post("/console/settings/accounts/admin", role="auditor").text
    accounts.delete_account(empty.store, HOST, "auditor")
    assert not auditor.is_signed_in


def test_the_command_line_resets_a_password(empty, monkeypatch):
    monkeypatch.setenv("POSTERN_DATA_DIR", str(empty.store.settings.data_dir))
    visitor = Visitor.signed_in(empty)
    link = httpx.URL(postern("accounts", "reset", "Admin").strip())
    assert not visitor.is_signed_in and "is wrong" in visitor.sign_in("admin").text
    visitor.post(link.path, username="admin", password="a brand new password")
    assert visitor.is_signed_in
    assert "/console/welcome/" in postern("accounts", "add", "desk", "--role", "enroller")
    assert postern("accounts", "list").split() == ["admin", "admin", "enroller", "desk"]


@pytest.mark.slow
def test_serve_speaks_https_with_a_certificate_made_as_the_docs_say(tmp_path, monkeypatch):
    monkeypatch.setenv("POSTERN_DATA_DIR", str(tmp_path / "data"))
    chain, key, port = tmp_path / "cert.pem", tmp_path / "key.pem", free_port()
    assert "cert.pem" in postern("serve", "--tls-cert", chain, status=2)
    make = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=postern",
        "-addext",
    ]
    names = "subjectAltName=IP:127.0.0.1"
    subprocess.run([*make, names, "-keyout", key, "-out", chain], check=True, capture_output=True)
    serve = [sys.executable, "-m", "app.cli", "serve", "--port", str(port)]
    serve += ["--tls-cert", chain, "--tls-key", key]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = server.stdout.readline().split()[-1]
            trust = ssl.create_default_context(cafile=chain)

            def answer():
                try:
                    return httpx.get(link, verify=trust, trust_env=False)
                except httpx.ConnectError:
                    return None

            assert link.startswith("https://") and "first account" in eventually(answer).text
            with pytest.raises(httpx.TransportError):
                httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False)
        finally:
            server.terminate()

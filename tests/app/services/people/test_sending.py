import ssl
import subprocess
from collections import Counter

import pytest
from aiosmtpd.smtp import AuthResult
from pydantic import ValidationError

from app.notify import mail
from app.policy.roles import HOST
from app.services.core.fields import email_address
from app.services.people.changes import add_person
from app.services.people.invitations.links import add_invitation
from app.settings import Settings
from tests.app.console.visitor import Visitor
from tests.app.operator import eventually, problem
from tests.app.services.imports.sending import results, run

ROSTER = (
    "Emp ID,Name,Badge,Personal email,Work Email\n"
    'a,"Zoë <b>\r\nBcc: x@example.com",1,home@example.org,Ann <a@EXAMPLE.com>\n'
    "b,B,2,,b@example.com\nc,C,3,,c@example.com\nd,D,4,,#N/A\n"
)


def test_a_failed_delivery_is_shown_and_loses_nothing(start, mailbox):
    site = start(**mailbox.settings)
    imported = run(site, ROSTER)
    assert set(results(imported).values()) == {"enrolled"} and "not an address" in imported.text
    assert [site.ok("POST", "invitations")["queued"] for _ in range(2)] == [3, 0]
    failed = eventually(lambda: site.items("invitations/undelivered"))
    assert failed[0]["will_retry"] and "cannot be used" in failed[0]["error"]

    mailbox.refusals = {"b@example.com": "550 No such user", "c@example.com": "451 Later"}
    mailbox.start()
    (message,) = mailbox.of("a@example.com")
    assert "Zoë <b> Bcc: x@example.com" in message.get_content()
    assert not any("Zo" in value or "x@" in value for value in (message["To"], message["Subject"]))
    assert "Bcc" not in message
    eventually(lambda: site.ok("GET", "invitations")["failed"])
    assert "550 No such user" in Visitor.signed_in(site).http.get("/console/invitations").text
    del mailbox.refusals["c@example.com"]
    link, guest = mailbox.link("c@example.com"), Visitor(site)

    guest.post(f"{mailbox.link('a@example.com')}/decline", pin="1234", pin_again="1234")
    mailbox.refusals.clear()
    eventually(lambda: not site.ok("GET", "invitations")["queued"])
    assert site.ok("POST", "invitations", remind=True)["queued"] == 2
    assert mailbox.of("c@example.com", 2)[1]["Subject"].startswith("Reminder")
    assert mailbox.link("c@example.com") == link and mailbox.of("b@example.com")
    site.ok("PATCH", "employees/c", email="right@example.com")
    assert guest.http.get(link).status_code == 404
    refused = site.http.post("/v1/employees/d/invitations", json={"send": True})
    assert problem(refused) == (409, "no_email")


def test_a_queue_outlives_its_server_and_two_replicas_send_each_email_once(start, mailbox):
    first = start()
    assert problem(first.http.post("/v1/invitations")) == (409, "no_mail_server")
    with first.store.writing() as write:
        for number in range(150):
            (who := add_person(write, f"p{number}", "P")).email = f"p{number}@example.com"
            add_invitation(write, HOST, who, send=True)
    first.ok("PATCH", "employees/p0", suspended=True)
    replicas = [start(**mailbox.settings) for _ in range(2)]
    mailbox.start()
    eventually(lambda: replicas[0].ok("GET", "invitations")["sent"] == 149, 90)
    expected = Counter(f"p{number}@example.com" for number in range(1, 150))
    assert Counter(to for to, _ in mailbox.messages) == expected


def test_nothing_is_sent_in_the_clear_unless_that_is_asked_for(start, mailbox):
    mailbox.start()
    site = start(**mailbox.settings | {"smtp_security": "starttls"})
    site.add_person(email="a@example.com")
    site.ok("POST", "employees/e17/invitations", send=True)
    assert "STARTTLS" in eventually(lambda: site.items("invitations/undelivered"))[0]["error"]
    assert mailbox.messages == []


def test_it_logs_in_over_verified_tls(start, mailbox, tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=m -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*command.split(), "-keyout", key, "-out", cert], check=True, capture_output=True
    )
    (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(cert, key)

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=tuple(given) == (b"doors", b"a secret"))

    mailbox.start(tls_context=tls, require_starttls=True, auth_required=True, authenticator=check)
    login = {"smtp_security": "starttls", "smtp_username": "doors", "smtp_password": "a secret"}
    site = start(**mailbox.settings | login)
    site.add_person(email="a@example.com")
    site.ok("POST", "employees/e17/invitations", send=True)
    assert "CERTIFICATE" in eventually(lambda: site.items("invitations/undelivered"))[0]["error"]
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    mail._tls.cache_clear()
    assert mailbox.link("a@example.com")


def test_addresses_and_mail_settings_are_checked():
    for typed in (" a@bü.de;", "mailto:a@BÜ.de", "A, B <a@xn--b-eha.de>"):
        assert email_address(typed) == "a@xn--b-eha.de"
    for typed in ("a", "a@b", "a@b.c, d@e.f", "a b@c.d", "a@b..c", "<a@b.c>\nBcc: <d@e.f>"):
        with pytest.raises(ValueError, match="one address"):
            email_address(typed)
    for wrong in ({"smtp_host": "127.0.0.1"}, {"public_url": "doors.example.com"}):
        with pytest.raises(ValidationError):
            Settings(**wrong)

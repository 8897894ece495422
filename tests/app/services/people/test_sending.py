import ssl
import subprocess
from collections import Counter
from datetime import timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from pydantic import ValidationError

from app.notify import mail
from app.notify.messages import Undelivered
from app.policy.roles import HOST
from app.services.core.fields import email_address
from app.services.people.changes import add_person
from app.services.people.invitations import sending
from app.services.people.invitations.links import add_invitation
from app.settings import Settings
from tests.app.console.visitor import Visitor
from tests.app.operator import eventually, problem
from tests.app.services.auth.mock_provider import mock_provider
from tests.app.services.imports.sending import results, run

ROSTER = (
    "Emp ID,Name,Badge,Personal email,Work Email\n"
    'a,"Zoë <b>\r\nBcc: x@example.com",1,home@example.org,Ann <a@EXAMPLE.com>\n'
    "b,B,2,,b@example.com\nc,C,3,,c@example.com\nd,D,4,,#N/A\n"
)


@pytest.mark.slow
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


def _invite(site, *names):
    for name in names:
        site.add_person(name, email=f"{name}@example.com")
    return site.ok("POST", "invitations")["queued"]


@pytest.mark.peers
def test_a_slow_server_gets_each_message_once_from_two_replicas(start, mailbox, monkeypatch):
    monkeypatch.setattr(sending, "_LEASE", timedelta(seconds=6))
    mailbox.delay = 12
    mailbox.start()
    site, _ = start(**mailbox.settings), start(**mailbox.settings)
    _invite(site, "a", "b")
    eventually(lambda: site.ok("GET", "invitations")["sent"] == 2, 90)
    assert sorted(to for to, _ in mailbox.messages) == ["a@example.com", "b@example.com"]


def test_a_quota_only_delays_and_inviting_again_retries_a_failure(start, mailbox):
    mailbox.start()
    own = {"smtp_from": "Müller, Inc. <doors@example.com>", "public_url": "https://192.0.2.7"}
    site = start(**mailbox.settings | own)
    mailbox.refusals = {"a@example.com": "550 5.1.1 No such user"}
    _invite(site, "a")
    eventually(lambda: site.ok("GET", "invitations")["failed"])
    mailbox.refusals = {"a@example.com": "554 5.2.0 SubmissionQuotaExceededException"}
    assert _invite(site) == 1
    assert eventually(lambda: site.items("invitations/undelivered"))[0]["will_retry"]
    mailbox.refusals.clear()
    (sender,) = mailbox.of("a@example.com")[0]["From"].addresses
    assert (sender.display_name, sender.addr_spec) == ("Müller, Inc.", "doors@example.com")
    assert mailbox.greetings == {"[192.0.2.7]"}


@pytest.mark.parametrize("unoffered", [[], ["PLAIN"]])
def test_it_logs_in_with_any_password_or_with_oauth(mailbox, unoffered):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == "grüße".encode(), handled=False)

    def send(**more):
        with mail.connected(Settings(**mailbox.settings, smtp_username="doors", **more)) as server:
            server.send("a@example.com", "Subject", "Body")

    mailbox.start(auth_require_tls=False, authenticator=check, auth_exclude_mechanism=unoffered)
    send(smtp_password="grüße")
    with pytest.raises(Undelivered, match="535") as refused:
        send(smtp_password="grüßé")
    assert str(refused.value).isascii()
    with mock_provider() as provider:
        good = {"grant_type": "client_credentials", "client_id": "app", "client_secret": "right"}
        token, error = {"access_token": "a-token"}, {"error": "invalid_client"}
        provider.answer = lambda _, form: token if form.items() >= good.items() else error
        oauth = {"smtp_token_url": f"{provider.url}/token", "smtp_client_id": "app"}
        send(smtp_password="right", **oauth)
        with pytest.raises(Undelivered, match="POSTERN_SMTP_TOKEN_URL.*invalid_client"):
            send(smtp_password="wrong", **oauth)
    assert len(mailbox.messages) == 2

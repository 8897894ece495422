"""Sending plain-text email through the site's SMTP server."""

import base64
import ipaddress
import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.charset import QP, Charset
from email.mime.text import MIMEText
from email.utils import formataddr, formatdate, make_msgid
from functools import cache
from urllib.parse import urlsplit

import httpx

from app.notify.messages import Undelivered
from app.settings import Settings, split_sender

_CONNECTING = 30  # seconds
_SENDING = 600  # RFC 5321, 4.5.3.2.6: giving up sooner on the end of a message makes copies of it
_UTF8 = Charset("utf-8")
_UTF8.body_encoding = QP
# A limit on the sender. Gmail and Exchange give it a final code, though it passes within a day.
_OVER_QUOTA = re.compile(r"\b5\.4\.5\b|(sending|daily|rate|submission).{0,20}(limit|quota)", re.I)


class Bounced(Exception):
    """The server refused this one message, and may take others."""

    def __init__(self, code: int, reply: str | bytes) -> None:
        super().__init__(_said(code, reply))
        self.is_final = code >= 500


class MailServer:
    def __init__(self, smtp: smtplib.SMTP, sender: str) -> None:
        self._smtp, self._sender = smtp, split_sender(sender)

    def send(self, to: str, subject: str, body: str) -> None:
        """`to` is a checked address. No other text of a user goes into a header."""
        message, sender = MIMEText(body, "plain", _UTF8), self._sender[1]  # type: ignore[arg-type]
        message["From"], message["To"], message["Subject"] = formataddr(self._sender), to, subject
        message["Date"], message["Auto-Submitted"] = formatdate(usegmt=True), "auto-generated"
        message["Message-ID"] = make_msgid(domain=sender.rpartition("@")[2])
        try:
            self._smtp.sendmail(sender, [to], message.as_string())
        except smtplib.SMTPRecipientsRefused as error:
            raise _refusal(*error.recipients[to]) from None
        except smtplib.SMTPDataError as error:
            raise _refusal(error.smtp_code, error.smtp_error) from None


@contextmanager
def connected(settings: Settings) -> Iterator[MailServer]:
    """Raises Undelivered if the server cannot be used at all."""
    address = (settings.smtp_host or "", settings.smtp_port, _own_name(settings))
    try:
        smtp = (
            smtplib.SMTP_SSL(*address, timeout=_CONNECTING, context=_tls())
            if settings.smtp_security == "tls"
            else smtplib.SMTP(*address, timeout=_CONNECTING)
        )
        with closing(smtp):
            if settings.smtp_security == "starttls":
                smtp.starttls(context=_tls())
            smtp.ehlo_or_helo_if_needed()
            if settings.smtp_username:
                _log_in(smtp, settings.smtp_username, settings)
            assert smtp.sock
            smtp.sock.settimeout(_SENDING)
            yield MailServer(smtp, settings.smtp_from or "")
            with suppress(OSError):  # it has taken the messages
                if smtp.sock:
                    smtp.sock.settimeout(_CONNECTING)
                smtp.quit()
    except smtplib.SMTPResponseException as error:
        raise Undelivered(_said(error.smtp_code, error.smtp_error)) from None
    except UnicodeError:  # its text would quote what could not be encoded
        raise Undelivered(
            "A POSTERN_SMTP setting holds a character that mail cannot carry."
        ) from None
    except OSError as error:
        raise Undelivered(f"The mail server cannot be used: {error}") from None


def _own_name(settings: Settings) -> str:
    """For EHLO, which takes an IP address only in brackets."""
    host = urlsplit(settings.public_url or "").hostname or "localhost"
    try:
        return f"[IPv6:{host}]" if ipaddress.ip_address(host).version == 6 else f"[{host}]"
    except ValueError:
        return host.encode("idna", "strict").decode()


def _log_in(smtp: smtplib.SMTP, user: str, settings: Settings) -> None:
    password = settings.smtp_password.get_secret_value() if settings.smtp_password else ""
    if settings.smtp_token_url:
        answers = [f"user={user}\1auth=Bearer {_access_token(settings, password)}\1\1"]
        mechanism = "XOAUTH2"
    elif (user + password).isascii():
        smtp.login(user, password)
        return
    elif "PLAIN" in smtp.esmtp_features.get("auth", "").upper().split():
        mechanism, answers = "PLAIN", [f"\0{user}\0{password}"]
    else:
        mechanism, answers = "LOGIN", [user, password]
    # smtplib's own `auth` can send only ASCII, and RFC 4616 asks for UTF-8.
    code, reply = smtp.docmd("AUTH", mechanism)
    for answer in (*answers, ""):  # XOAUTH2 explains a refusal in a challenge, and awaits a blank
        if code == 334:
            code, reply = smtp.docmd(base64.b64encode(answer.encode()).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _access_token(settings: Settings, client_secret: str) -> str:
    """By OAuth's client credentials, which Microsoft 365 wants in place of a password."""
    grant = {"grant_type": "client_credentials", "scope": settings.smtp_scope}
    grant |= {"client_id": settings.smtp_client_id or "", "client_secret": client_secret}
    try:
        reply = httpx.post(
            settings.smtp_token_url or "", data=grant, timeout=_CONNECTING, verify=_tls()
        )
        match reply.json():
            case {"access_token": str(token)}:
                return token
            case {"error": str(code)}:
                cause = code[:100]
            case _:
                cause = f"status {reply.status_code}"
    except (httpx.HTTPError, ValueError) as error:
        cause = type(error).__name__
    raise Undelivered(f"POSTERN_SMTP_TOKEN_URL gave no token: {cause}.")


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _refusal(code: int, reply: str | bytes) -> Exception:
    said = _said(code, reply)
    return Undelivered(said) if _OVER_QUOTA.search(said) else Bounced(code, reply)


def _said(code: int, reply: str | bytes) -> str:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return f"The mail server said: {code} {' '.join(text.split())[:200]}"

"""A real SMTP server on loopback, which keeps what it is sent."""

import asyncio
import re
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from app.cli.local_server import free_port
from tests.app.operator import eventually


class Mailbox:
    def __init__(self):
        self.port, self.messages, self.refusals = free_port(), [], {}
        self.settings = {
            "smtp_host": "127.0.0.1",
            "smtp_port": self.port,
            "smtp_security": "none",
            "smtp_from": "Doors <doors@example.com>",
            "public_url": "https://doors.example.com",
        }
        self._server, self.delay, self.greetings = None, 0, set()

    def start(self, **options):
        self._server = Controller(self, "127.0.0.1", self.port, ready_timeout=30, **options)
        self._server.start()

    def stop(self):
        if self._server:
            self._server.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        self.messages += [(to, message) for to in envelope.rcpt_tos]
        self.greetings.add(session.host_name)
        await asyncio.sleep(self.delay)
        return "250 OK"

    async def auth_XOAUTH2(self, server, _):
        sent = await server.challenge_auth("")
        return AuthResult(success=sent == b"user=doors\1auth=Bearer a-token\1\1", handled=False)

    def of(self, address, count=1):
        def found():
            return [message for to, message in self.messages if to == address]

        eventually(lambda: len(found()) >= count)
        return found()

    def link(self, address):
        """The path of the link in their last email."""
        text = self.of(address)[-1].get_content()
        return re.search(r"^https://doors.example.com(/enrol/\w+)\s*$", text, re.M)[1]

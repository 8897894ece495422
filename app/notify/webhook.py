"""Webhooks, signed as the Standard Webhooks specification says."""

import base64
import hmac
import json
import time

import httpx

from app.notify.messages import TIMEOUT, Message, Undelivered


class Webhook:
    def __init__(self, url: str, secret: bytes) -> None:
        self._url, self._secret = url, secret
        self._http = httpx.Client(timeout=TIMEOUT)  # it follows no redirect

    def send(self, message: Message) -> None:
        body, sent_at = json.dumps(message).encode(), str(int(time.time()))
        signed = hmac.digest(self._secret, f"{message['id']}.{sent_at}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message["id"],
            "webhook-timestamp": sent_at,
            "webhook-signature": f"v1,{base64.b64encode(signed).decode()}",
        }
        try:
            # Streamed, so that the reply's body is never read.
            with self._http.stream("POST", self._url, content=body, headers=headers) as reply:
                if not reply.is_success:
                    raise Undelivered(f"It answered {reply.status_code}.")
        except httpx.HTTPError as error:
            raise Undelivered(f"No answer ({type(error).__name__}).") from None

    def close(self) -> None:
        self._http.close()

"""An OpenID provider on loopback that says whatever a test tells it to."""

import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT = "postern"


def new_key():
    return ECKey.generate_key("P-256", {"kid": "one"})


class MockProvider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.published = f"http://127.0.0.1:{self.server_port}", new_key()
        self.sign = lambda claims: jwt.encode({"alg": "ES256", "kid": "one"}, claims, self.key)
        self.key, self.claims, self.user_info = self.published, {}, {}
        self.nonces, self.refresh_tokens, self.is_down = {}, set(), False
        self.metadata, self.access_token, self.broken_paths = {}, "access", set()
        self.wants_secret_in_form = False

    def approve(self, url):
        """The query with which a browser comes back."""
        asked = dict(parse_qsl(urlsplit(url).query))
        self.nonces[code := secrets.token_hex()] = asked["nonce"]
        return {"code": code, "state": asked["state"]}

    def answer(self, path, form):
        if path == "/token":
            return self._tokens(form)
        if path == "/keys":
            return {"keys": [self.published.as_dict(private=False)]}
        if path == "/user":
            return {"sub": self.claims.get("sub", "1")} | self.user_info
        ends = {"authorization_endpoint": "auth", "token_endpoint": "token", "jwks_uri": "keys"}
        ends["userinfo_endpoint"] = "user"
        found = {name: f"{self.url}/{end}" for name, end in ends.items()}
        return (
            found
            | self.metadata
            | {"issuer": self.url, "id_token_signing_alg_values_supported": ["ES256"]}
        )

    def _tokens(self, form):
        """Each code and each refresh token works once."""
        if self.wants_secret_in_form and "client_secret" not in form:
            return {"error": "invalid_client"}
        nonce, now = self.nonces.pop(form.get("code"), None), int(time.time())
        if not nonce and form.get("refresh_token") not in self.refresh_tokens:
            return {"error": "invalid_grant"}
        self.refresh_tokens.discard(form.get("refresh_token"))
        self.refresh_tokens.add(refresh := secrets.token_hex())
        claims = {"iss": self.url, "aud": CLIENT, "iat": now, "exp": now + 60, "nonce": nonce}
        claims |= {"sub": "1", "preferred_username": "Ann@example.com", "groups": ["it"]}
        signed = self.sign({k: v for k, v in (claims | self.claims).items() if v is not None})
        tokens = {"access_token": self.access_token, "refresh_token": refresh, "id_token": signed}
        return tokens | {"token_type": "Bearer"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        is_down = self.server.is_down or self.path in self.server.broken_paths
        answer = {} if is_down else self.server.answer(self.path, form)
        self.send_response(503 if is_down else 400 if "error" in answer else 200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def mock_provider():
    with MockProvider() as provider:
        threading.Thread(target=provider.serve_forever, args=(0.02,)).start()
        try:
            yield provider
        finally:
            provider.shutdown()

"""The OpenID provider, through Authlib. Only this module needs the `oidc` extra."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import (
    BaseApp,
    FrameworkIntegration,
    OAuth2Mixin,
    OpenIDMixin,
)
from authlib.integrations.httpx_client import OAuth2Client
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from app.services.auth.claims import groups_in
from app.services.core.errors import Busy, Forbidden
from app.settings import Settings

_OFFLINE = "offline_access"
_SECRET_METHODS = ("client_secret_basic", "client_secret_post")
_log = logging.getLogger("postern")


class Identity(NamedTuple):
    claims: dict[str, Any]
    refresh_token: str | None


class _Client(OAuth2Mixin, OpenIDMixin, BaseApp):
    client_cls = OAuth2Client


def authorization(settings: Settings, callback: str) -> dict[str, str]:
    """The `url` to send a browser to, with the `state`, `nonce` and `code_verifier` to keep."""
    with _provider(settings) as client:
        metadata, scopes, options = client.load_server_metadata(), settings.oidc_scopes.split(), {}
        if _OFFLINE in scopes and _OFFLINE not in metadata.get("scopes_supported", [_OFFLINE]):
            scopes.remove(_OFFLINE)  # Google refuses the scope, and has its own way to ask
            options["access_type"] = "offline"
        # OIDC Core 11 gives a refresh token only after a consent prompt. Entra ID needs none, and
        # with one it would turn away every user who may not give consent themselves.
        if _OFFLINE in settings.oidc_scopes.split() and "cloud_instance_name" not in metadata:
            options["prompt"] = "consent"
        client.client_kwargs["scope"] = " ".join(scopes)
        return client.create_authorization_url(callback, **options)


def redeem(settings: Settings, callback: str, code: str, verifier: str, nonce: str) -> Identity:
    with _provider(settings) as client:
        token = _fetch_token(
            client,
            redirect_uri=callback,
            grant_type="authorization_code",
            code=code,
            code_verifier=verifier,
        )
        if not (claims := client.parse_id_token(token, nonce)):
            raise Forbidden("invalid_token", "The provider sent no ID token.")
        return Identity(_with_groups(settings, client, token, claims), token.get("refresh_token"))


def refresh(
    settings: Settings, refresh_token: str, subject: str, keep: Callable[[str], None]
) -> dict[str, Any]:
    """Their claims now. A new refresh token goes to `keep` at once, since the old one is spent."""
    with _provider(settings) as client:
        # No scope means those that were granted, which may be fewer than were asked for.
        token = _fetch_token(
            client, grant_type="refresh_token", refresh_token=refresh_token, scope=None
        )
        if rotated := token.get("refresh_token"):
            keep(rotated)
        claims = client.parse_id_token(token, None) or {"sub": subject}
        if claims["sub"] != subject:
            raise Forbidden("invalid_token", "The provider answered for another user.")
        return _with_groups(settings, client, token, claims)


def _fetch_token(client: _Client, **grant: Any) -> dict[str, Any]:
    """A client is registered for one way to send its secret, and the metadata may not say which."""
    if not client.client_secret:
        return client.fetch_access_token(**grant)
    offered = client.load_server_metadata().get("token_endpoint_auth_methods_supported", [])
    first, second = sorted(_SECRET_METHODS, key=lambda method: method not in offered)
    try:
        client.client_kwargs["token_endpoint_auth_method"] = first
        return client.fetch_access_token(**grant)
    except AuthlibBaseError as error:
        if error.error != "invalid_client":
            raise
    client.client_kwargs["token_endpoint_auth_method"] = second
    return client.fetch_access_token(**grant)


def _with_groups(
    settings: Settings, client: _Client, token: dict[str, Any], claims: dict[str, Any]
) -> dict[str, Any]:
    """Some providers give groups only as user info, and Keycloak only in the access token."""
    if groups_in(settings, claims) is None and "userinfo_endpoint" in client.server_metadata:
        claims = client.userinfo(token=token | {"userinfo": claims}) | claims
    if groups_in(settings, claims) is None:
        metadata = client.server_metadata
        with suppress(JoseError, ValueError):  # most access tokens are not for the client to read
            keys = KeySet.import_key_set(client.fetch_jwk_set())
            algorithms = metadata.get("id_token_signing_alg_values_supported", ["RS256"])
            signed = [name for name in algorithms if name != "none"]
            access = jwt.decode(token.get("access_token", ""), keys, signed).claims
            if (access.get("iss"), access.get("sub")) == (metadata["issuer"], claims["sub"]):
                claims = access | claims
    return claims


@contextmanager
def _provider(settings: Settings) -> Iterator[_Client]:
    """A new client each time, so that a key which the provider has withdrawn is not trusted."""
    secret, issuer = settings.oidc_client_secret, settings.oidc_issuer
    options = {"scope": settings.oidc_scopes, "code_challenge_method": "S256", "timeout": 10}
    try:
        yield _Client(
            FrameworkIntegration("postern"),
            client_id=settings.oidc_client_id,
            client_secret=secret and secret.get_secret_value(),
            server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs=options,
        )
    except AuthlibBaseError as error:
        _log.warning("Single sign-on failed: %s", error)
        cause = str(error).rstrip(": ")
        if error.error == "invalid_client":
            cause = "the provider refuses POSTERN_OIDC_CLIENT_ID or POSTERN_OIDC_CLIENT_SECRET"
        raise Forbidden(error.error or "invalid_token", f"Single sign-on failed: {cause}") from None
    except (httpx2.HTTPError, ValueError) as error:  # ValueError: its answer was not JSON
        _log.warning("The OpenID provider %s gave no usable answer: %r", issuer, error)
        raise Busy("provider_silent", "The sign-on provider does not answer. Try again.") from None

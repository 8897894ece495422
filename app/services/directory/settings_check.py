"""Refusing to start with settings for SCIM or single sign-on that could not work."""

from importlib.util import find_spec
from urllib.parse import urlsplit

from app.services.auth.claims import groups_by_role
from app.settings import Settings
from ml.types import InputError

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def check_directory_settings(settings: Settings) -> None:
    if settings.scim:
        _require_extra("POSTERN_SCIM", "scim", "scim2_server")
    if settings.scim_invite and not (settings.scim and settings.smtp_host):
        raise InputError("POSTERN_SCIM_INVITE needs POSTERN_SCIM and POSTERN_SMTP_HOST.")
    if settings.oidc_issuer:
        _check_single_sign_on(settings)
    elif given := sorted(name for name in settings.model_fields_set if name.startswith("oidc_")):
        raise InputError(f"POSTERN_{given[0].upper()} needs POSTERN_OIDC_ISSUER.")
    elif not settings.password_sign_in:
        raise InputError("POSTERN_PASSWORD_SIGN_IN can be off only with POSTERN_OIDC_ISSUER.")


def _check_single_sign_on(settings: Settings) -> None:
    _require_extra("POSTERN_OIDC_ISSUER", "oidc", "authlib")
    issuer = urlsplit(settings.oidc_issuer)
    if not (issuer.scheme == "https" or issuer.scheme == "http" and issuer.hostname in _LOOPBACK):
        raise InputError("POSTERN_OIDC_ISSUER must start with https://.")
    if "/.well-known/" in issuer.path:
        raise InputError("POSTERN_OIDC_ISSUER is the provider's address without /.well-known/...")
    if issuer.path.strip("/").partition("/")[0].lower() in ("common", "organizations", "consumers"):
        raise InputError(
            "POSTERN_OIDC_ISSUER must name your own tenant, as in "
            "https://login.microsoftonline.com/TENANT-ID/v2.0."
        )
    if not settings.oidc_client_id:
        raise InputError("POSTERN_OIDC_ISSUER needs POSTERN_OIDC_CLIENT_ID.")
    if "openid" not in settings.oidc_scopes.split():
        raise InputError("POSTERN_OIDC_SCOPES must include openid, with spaces between scopes.")
    if not any(groups_by_role(settings).values()):
        raise InputError("Nobody could sign in. Name a group in POSTERN_OIDC_ADMINS.")


def _require_extra(setting: str, extra: str, module: str) -> None:
    if not find_spec(module):
        raise InputError(f"{setting} needs Postern's `{extra}` extra: pip install '.[{extra}]'")

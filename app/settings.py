"""Every POSTERN_* variable. docs/settings.md describes them."""

import os
import re
from pathlib import Path
from typing import Literal

from pydantic import (
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from ml.types import InputError

_ADDRESS = r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def split_sender(text: str) -> tuple[str, str]:
    """A name and one address. The name may hold commas without being quoted."""
    found = re.fullmatch(rf'"?([^<>\r\n]*?)"? *<({_ADDRESS})>|({_ADDRESS})', text.strip(), re.ASCII)
    if not found:
        raise ValueError("write it as doors@example.com, or as Reception <doors@example.com>")
    return found[1] or "", found[2] or found[3]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="POSTERN_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("postern-data")
    database_url: str | None = None
    database_password_file: Path | None = None
    model_dir: Path | None = None
    download_liveness: bool = True
    model: Path | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int = Field(default_factory=_cores, ge=1)
    encryption_key_file: Path | None = None
    admin_key: SecretStr | None = None
    checkpoint_file: Path | None = None
    rate_limit: int = Field(6000, ge=1)
    queue: int = Field(64, ge=1)
    public_url: str | None = None
    smtp_from: str | None = None
    smtp_host: str | None = None
    smtp_port: int = Field(587, ge=1, le=65535)
    smtp_security: Literal["starttls", "tls", "none"] = "starttls"
    smtp_username: str | None = None
    smtp_password: SecretStr | None = None
    smtp_client_id: str | None = None
    smtp_token_url: str | None = None
    smtp_scope: str = "https://outlook.office365.com/.default"
    compreface: bool = False
    compreface_wipe: bool = False
    scim: bool = False
    scim_invite: bool = False
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid profile email offline_access"
    oidc_groups_claim: str = "groups"
    oidc_admins: str = ""
    oidc_enrollers: str = ""
    oidc_auditors: str = ""
    password_sign_in: bool = True

    @property
    def database_file(self) -> Path:
        return self.data_dir / "postern.db"

    @property
    def key_file(self) -> Path:
        return self.encryption_key_file or self.data_dir / "encryption.key"

    @property
    def checkpoints(self) -> Path:
        return self.checkpoint_file or self.data_dir / "audit-checkpoints.txt"

    @property
    def removals(self) -> Path:
        return self.checkpoints.with_name("removals.jsonl")

    @property
    def admin_key_file(self) -> Path:
        return self.data_dir / "admin.key"

    @field_validator("public_url")
    @classmethod
    def _is_an_origin(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"(?i)https?://[^\s/?#@]+/?", url := url.strip()):
            raise ValueError("write it as https://doors.example.com, with no path")
        return url and url.rstrip("/")

    @field_validator("smtp_from")
    @classmethod
    def _is_a_sender(cls, sender: str | None) -> str | None:
        if sender:
            split_sender(sender)
        return sender

    @field_validator("smtp_token_url")
    @classmethod
    def _can_ask_for_a_token(cls, url: str | None, given: ValidationInfo) -> str | None:
        if url and not re.match(r"https://|http://(localhost|127\.0\.0\.1)[:/]", url):
            raise ValueError("it must start with https://")
        needed = ("smtp_username", "smtp_password", "smtp_client_id")
        if url and (absent := [name for name in needed if not given.data.get(name)]):
            raise ValueError(f"it needs POSTERN_{absent[0].upper()} too")
        return url

    @field_validator("smtp_host")
    @classmethod
    def _can_write_an_email(cls, host: str | None, given: ValidationInfo) -> str | None:
        if host and not (given.data.get("public_url") and given.data.get("smtp_from")):
            raise ValueError("it needs POSTERN_PUBLIC_URL and POSTERN_SMTP_FROM too")
        return host


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"POSTERN_{str(one['loc'][0]).upper()}: {one['msg']}" for one in error.errors())
        raise InputError("; ".join(faults)) from None

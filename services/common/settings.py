"""Every `MASKWRIGHT_*` variable, checked once at start. See docs/reference/settings.md."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from .choices import Method
from .errors import InvalidInput, Unauthorized
from .hosts import HostRule, parse_hosts
from .resources import usable_cores, usable_memory

_MOST_AT_ONCE = 8  # more threads mostly wait for the interpreter
_BYTES_AN_IMAGE = 1_500_000_000  # of a process that has loaded the networks


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MASKWRIGHT_", env_ignore_empty=True)

    data: Path = Path("maskwright-data")
    redis_url: SecretStr | None = None
    blob_url: str | None = None

    token: SecretStr | None = None
    metrics_token: SecretStr | None = None
    url: str | None = None

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    public_url: str | None = Field(None, pattern=r"^https?://[^/?#]+/?$")
    trusted_proxies: int = Field(0, ge=0)
    gateway_processes: int = Field(1, ge=1)
    max_sockets: int = Field(600, ge=1)
    requests_per_second: int = Field(2000, ge=1)
    link_requests_per_second: int = Field(100, ge=1)
    webhook_allow: str = ""

    sam_model: str = "facebook/sam2.1-hiera-tiny"
    dino_model: str = "facebook/dinov2-small"
    detr_model: str = "facebook/detr-resnet-50"
    detector: str = "facebook/detr-resnet-50"
    quality_model: FilePath | None = None
    classic_quality_model: FilePath | None = None
    threads: int = Field(1, ge=1)
    cache_mb: int = Field(4096, ge=0)
    idle_seconds: float = Field(600, gt=0)

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def __init__(self, **overrides: Any) -> None:
        try:
            super().__init__(**overrides)
        except ValidationError as error:
            faults = (f"MASKWRIGHT_{str(e['loc'][0]).upper()}: {e['msg']}." for e in error.errors())
            raise InvalidInput(" ".join(faults)) from None

    @field_validator("webhook_allow")
    @classmethod
    def _names_hosts(cls, text: str) -> str:
        parse_hosts(text)
        return text

    @property
    def webhook_hosts(self) -> list[HostRule]:
        return parse_hosts(self.webhook_allow)

    @property
    def token_file(self) -> Path:
        return self.data / "token"

    @property
    def url_file(self) -> Path:
        return self.data / "url"

    @property
    def log_file(self) -> Path:
        return self.data / "server.log"

    @property
    def local_url(self) -> str:
        """Where this machine reaches a gateway that has these settings."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{self.address(host)}"

    def address(self, host: str) -> str:
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"

    @property
    def cache_folder(self) -> Path:
        """It is emptied, so its name is one that no folder of the user's has."""
        return self.data / "maskwright-cache"

    @property
    def images_at_once(self) -> int:
        """The default number of threads or processes that segment a batch."""
        by_memory = usable_memory() / _BYTES_AN_IMAGE
        return max(1, int(min(usable_cores() // self.threads, by_memory, _MOST_AT_ONCE)))

    def model_for(self, method: Method) -> Path | None:
        """The user's own quality model for `method`, or None for the one in the package."""
        return self.quality_model if method == "neural" else self.classic_quality_model

    def server_url(self) -> str:
        """A stored token goes only to where its own server listens, unless an address was set."""
        is_stored = not (self.url or self.token) and self.url_file.exists()
        return self.url_file.read_text() if is_stored else self.url or "http://127.0.0.1:8000"

    def admin_token(self) -> str:
        """The token that was set, or else the one that the server's first start stored."""
        if self.token:
            if token := self.token.get_secret_value().strip():
                return token
            raise InvalidInput("MASKWRIGHT_TOKEN is blank.")
        if self.token_file.exists() and (token := self.token_file.read_text().strip()):
            return token
        raise Unauthorized(
            "No token. Set MASKWRIGHT_TOKEN, or set MASKWRIGHT_DATA to the server's data folder."
        )

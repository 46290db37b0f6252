"""The settings of the HTTP API, the dashboard and the webhook."""

import base64
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveInt, SecretStr, model_validator

from planloop_contracts.base import Message
from planloop_contracts.limits import MIB
from planloop_runtime.outside_settings import WebAddress, web_address

DEFAULT_HTTP_PORT = 8420


def _secret_address(url: SecretStr) -> SecretStr:
    web_address(url.get_secret_value())
    return url


def _signing_key(secret: SecretStr) -> SecretStr:
    try:
        key = base64.b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < 24:
        raise ValueError("it must be at least 24 bytes in base64, such as `openssl rand -base64 32` prints")
    return secret


class GatewaySettings(Message):
    gateway: bool = True
    http_host: str = "127.0.0.1"
    http_port: int | None = Field(None, ge=1, le=65535)
    http_url: WebAddress | None = None
    """Where people reach the gateway, if that is not where it listens."""
    http_names: list[str] = []
    http_requests_per_minute: PositiveInt = 6000
    max_request_bytes: PositiveInt = 64 * MIB
    submitter_autonomy: int = Field(2, ge=0, le=4)
    trace_url: WebAddress | None = None
    webhook_url: Annotated[SecretStr, AfterValidator(_secret_address)] | None = None
    webhook_secret: Annotated[SecretStr, AfterValidator(_signing_key)] | None = None

    def gateway_url(self, port: int) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.http_host, self.http_host)
        return (self.http_url or f"http://{f'[{host}]' if ':' in host else host}:{port}").rstrip("/")

    @model_validator(mode="after")
    def _webhook_is_signed(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("webhook_url needs webhook_secret, such as `openssl rand -base64 32` prints")
        return self

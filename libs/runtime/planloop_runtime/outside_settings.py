"""The settings of the tools that reach outside the workspace."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, PositiveFloat, PositiveInt, model_validator

from planloop_contracts.base import Authored, Id, Message
from planloop_contracts.hosts import HostPatternText
from planloop_contracts.limits import MIB
from planloop_contracts.references import secrets_in


def _quoted(given: Any) -> Any:
    if isinstance(given, dict):
        raise ValueError('put it in quotes, as in "{{secrets.NAME}}"')
    return str(given).lower() if isinstance(given, bool) else str(given) if isinstance(given, int | float) else given


def _names_a_secret(template: str) -> str:
    if not secrets_in(template):
        raise ValueError('store the value with `planloop secrets set NAME`, and write "{{secrets.NAME}}" here')
    return template


def web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("it must start with http:// or https://")
    return url


Template = Annotated[str, BeforeValidator(_quoted)]
SecretReference = Annotated[Template, AfterValidator(_names_a_secret)]
WebAddress = Annotated[str, AfterValidator(web_address)]


class McpServerConfig(Authored):
    command: str | None = None
    args: list[Template] = []
    env: dict[str, Template] = {}
    cwd: str | None = None
    url: WebAddress | None = None
    headers: dict[str, Template] = {}
    timeout: PositiveFloat = 120
    start_timeout: PositiveFloat = 60
    harmless: list[str] = []
    repeatable: list[str] = []

    @property
    def secrets(self) -> list[str]:
        return secrets_in([*self.env.values(), self.url, *self.headers.values()])

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("an MCP server needs either a `command` or a `url`")
        if self.url and (self.args or self.env or self.cwd):
            raise ValueError("only a server with a `command` takes `args`, `env` and `cwd`")
        if self.command and self.headers:
            raise ValueError("only a server with a `url` takes `headers`")
        if secrets_in(list(self.args)):
            raise ValueError("every user of the machine can read a program's `args`, so pass a secret in `env`")
        return self


class OutsideSettings(Message):
    egress_allow: list[HostPatternText] = []
    egress_deny: list[HostPatternText] = []
    egress_private: list[HostPatternText] = []
    egress_per_minute: PositiveInt = 240
    max_download_bytes: PositiveInt = 10 * MIB
    download_seconds: PositiveFloat = 60

    searxng_url: WebAddress | None = None
    brave_key: SecretReference | None = None
    github_token: SecretReference | None = None
    github_url: WebAddress | None = None
    mcp_servers: dict[Id, McpServerConfig] = {}

"""Settings: PLANLOOP_* variables, then the home's .env, then its config.yaml."""

import codecs
import os
import re
import socket
from pathlib import Path
from typing import Any, Literal, Self

from platformdirs import user_cache_path, user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from planloop_contracts.base import Authored, Id, PlanloopError, describe_invalid
from planloop_contracts.inference import Tier
from planloop_contracts.limits import Limits
from planloop_runtime.documents import read_document

_HOSTED_URLS = {
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "deepseek": "https://api.deepseek.com",
}
_LOCAL_URLS = {"ollama": "http://127.0.0.1:11434", "anythingllm": "http://127.0.0.1:3001"}
_OLLAMA_CLOUD = re.compile(r"https?://([^/]*[.@])?ollama\.com([:/]|$)", re.IGNORECASE)


class ExecutorConfig(Authored):
    backend: Literal["llamacpp", "ollama", "openai", "anythingllm", "tools"]
    profile: Literal["openai", "openrouter", "deepseek", "litellm", "vllm", "llamacpp"] | None = None
    model: str | None = None
    url: str | None = None
    api_key: SecretStr | None = None
    tier: Tier = "local"
    slots: PositiveInt = 1
    context_tokens: PositiveInt | None = None
    price_per_million_tokens: float = Field(0.0, ge=0)

    @property
    def hosted(self) -> bool:
        return self.profile in _HOSTED_URLS

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        backend, profile = str(given.get("backend")), str(given.get("profile"))
        if profile in _HOSTED_URLS:
            free = profile == "openrouter" and str(given.get("model")).endswith(":free")
            return {"url": _HOSTED_URLS[profile], "tier": "free" if free else "paid", **given}
        if backend == "ollama" and _OLLAMA_CLOUD.match(str(given.get("url"))):
            return {"tier": "paid", **given}
        return {"url": _LOCAL_URLS[backend], **given} if backend in _LOCAL_URLS else given

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.profile and self.backend != "openai":
            raise ValueError("only the openai backend takes a `profile`")
        if self.backend in ("openai", *_LOCAL_URLS) and not (self.url or "").startswith(("http://", "https://")):
            example = _LOCAL_URLS.get(self.backend, "http://127.0.0.1:8080/v1")
            raise ValueError(f"the {self.backend} backend needs a url such as {example}")
        if self.hosted and not self.model:
            raise ValueError(f"the {self.profile} profile needs a `model`")
        if self.backend == "anythingllm" and not self.model:
            raise ValueError("the anythingllm backend needs a workspace's slug as its `model`")
        if (name := self.profile or self.backend) in ("litellm", "anythingllm") and "tier" not in self.model_fields_set:
            raise ValueError(f"{name} can pass prompts on to a hosted model, so set its `tier`: local, free or paid")
        return self


def home_folder() -> Path:
    return Path(os.environ.get("PLANLOOP_HOME") or user_data_path("planloop")).expanduser().absolute()


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="PLANLOOP_", env_ignore_empty=True, extra="ignore", frozen=True)

    home: Path = Field(default_factory=home_folder)
    cache: Path = Field(default_factory=lambda: user_cache_path("planloop"))
    node: Id = Field(default_factory=lambda: re.sub(r"[^A-Za-z0-9_-]", "-", socket.gethostname())[:64])
    nats_url: str | None = None
    postgres_dsn: str | None = None
    executors: list[ExecutorConfig] | None = None
    idle_exit_seconds: PositiveFloat = 300
    health_host: str = "127.0.0.1"
    health_port: int = 0

    max_autonomy: int = Field(4, ge=0, le=4)
    protected: list[str] = []
    trust_after: PositiveInt | None = None
    notify_command: str | None = None
    model_tier: Tier = "local"
    max_replans: int = Field(3, ge=0)
    retention_days: PositiveFloat | None = None

    max_active_tasks: PositiveInt = 500
    request_seconds: PositiveFloat = 60
    lease_seconds: PositiveFloat = 10
    step_timeout_seconds: PositiveFloat = 600
    model_call_seconds: PositiveFloat = 300
    sandbox_memory_mib: PositiveInt = 2048

    legacy_encoding: str = "cp1252"
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None

    @field_validator("home", "cache")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("legacy_encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding") from None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # config.yaml arrives as the constructor's arguments, and ranks last.
        return env_settings, dotenv_settings, init_settings


def load_settings(home: Path | None = None) -> Settings:
    home = (home or home_folder()).expanduser().absolute()
    try:
        settings = Settings(
            _env_file=home / ".env", _env_file_encoding="utf-8-sig", **_read_config(home / "config.yaml")
        )
    except ValidationError as error:
        raise PlanloopError("bad_settings", f"bad setting: {describe_invalid(error)}") from None
    except (SettingsError, UnicodeError) as error:
        raise PlanloopError("bad_settings", f"bad setting in the environment or {home / '.env'}: {error}") from None
    return settings.model_copy(update={"home": home})


def _read_config(path: Path) -> dict[str, Any]:
    config = (read_document(path) if path.exists() else None) or {}
    if not isinstance(config, dict):
        raise PlanloopError("bad_settings", f"{path} must hold `name: value` lines")
    if unknown := [str(name) for name in config if name not in Settings.model_fields]:
        raise PlanloopError("bad_settings", f"{path}: no such setting: {', '.join(unknown)}")
    return config

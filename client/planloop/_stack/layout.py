"""Where the stack keeps things under its home."""

from pathlib import Path


class Layout:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.logs = home / "logs"
        self.nats_store = home / "nats"
        self.postgres_data = home / "postgres"
        self.token = home / "token"
        self.history = home / "shell_history"
        self.control = home / "stack"
        self.access = self.control / "access.json"
        self.nats_config = self.control / "nats.conf"
        self.logins = self.control / "logins.json"
        self.certificates = self.control / "tls"
        self.authority = self.certificates / "ca.pem"
        self.state = self.control / "state.json"
        self.pin = self.control / "pinned"
        self.supervisor_lock = self.control / "supervisor.lock"
        """Held by the supervisor for its whole life."""
        self.gate_lock = self.control / "gate.lock"
        """Held briefly by commands, so that none sees a new supervisor's lock beside an old one's state."""
        self.hold_lock = self.control / "hold.lock"
        """Shared by live commands. The supervisor takes it alone before it exits for being idle."""

    def create(self) -> None:
        for folder in (self.home, self.control, self.logs):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def owner_token(self) -> str | None:
        return self.token.read_text(encoding="utf-8", errors="replace").strip() if self.token.exists() else None

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

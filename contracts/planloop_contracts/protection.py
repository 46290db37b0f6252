"""Which files are protected: keys and credentials, what git excludes, and what the setting `protected` lists."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from planloop_contracts.files import FileEntry, covered, digest_of
from planloop_contracts.limits import KIB

Reason = Literal["listed", "key", "excluded"]
REASONS: dict[Reason, str] = {
    "listed": "the setting `protected` lists it",
    "key": "a key or credential file",
    "excluded": "git excludes it",
}

# Plain endings and not globs, since every path of every task is tested.
_SSH_KEYS = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_ENDINGS = (
    *(".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".keytab", ".kdbx", ".ovpn"),
    *(".env", "/.envrc", ".tfstate", ".tfvars", "kubeconfig", "/.kube/config", "/.docker/config.json"),
    *("/.netrc", "/_netrc", "/.pgpass", "/.my.cnf", "/.npmrc", "/.pypirc", "/.git-credentials", "/.htpasswd"),
    *("/credentials", "credentials.json", "/secrets.json", "/secrets.yaml", "/secrets.yml", "/secrets.toml"),
    *("passwords.csv", "passwords.txt"),
)
_STARTS = (*_SSH_KEYS, ".env.", "client_secret", "service-account", "service_account")
_FOLDERS = ("/.ssh/", "/.gnupg/", "/.aws/")
_MEANT_TO_BE_SHARED = (".pub", ".example", ".sample", ".template", ".py", ".md")
KEY_FILE_BYTES = 64 * KIB
"""Only a smaller file is searched for a key."""
_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File-\d")


def has_key(data: bytes) -> bool:
    # Without its zeros, UTF-16 reads as ASCII. PowerShell saves a key so.
    return len(data) < KEY_FILE_BYTES and bool(_KEY.search(data.replace(b"\0", b"")))


def entry_of_given(data: bytes) -> FileEntry:
    """For a file that comes with a goal, and from no folder."""
    return FileEntry(digest=digest_of(data), size=len(data), private="key" if has_key(data) else None)


def is_credential(path: str) -> bool:
    path = f"/{path.lower()}"
    return (
        path.endswith(_ENDINGS)
        or path.startswith(_STARTS, path.rindex("/") + 1)
        or ("/." in path and any(folder in path for folder in _FOLDERS))
    ) and not path.endswith(_MEANT_TO_BE_SHARED)


def protected_among(patterns: Sequence[str], files: Mapping[str, FileEntry | None]) -> dict[str, Reason]:
    """`patterns` is the setting `protected`: lines of a .gitignore, of which `!PATTERN` lifts any protection."""
    found: dict[str, Reason] = {}
    for path, entry in files.items():
        if is_credential(path):
            found[path] = "key"
        elif entry and entry.private:
            found[path] = entry.private
    for path in covered([line[1:] for line in patterns if line.startswith("!")], found) if found else ():
        del found[path]
    if lists_any(patterns):
        found.update(dict.fromkeys(covered(patterns, files), "listed"))
    return found


def lists_any(patterns: Sequence[str]) -> bool:
    """Whether the setting protects anything, and does not only lift."""
    return any(not line.startswith("!") for line in patterns)

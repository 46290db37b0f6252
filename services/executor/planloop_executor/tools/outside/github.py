"""`github_read` and `github_create`. They are two and not twenty, since each tool costs a small model attention."""

import re
from base64 import b64encode
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote

from pydantic import Field, PositiveInt

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_bytes
from planloop_contracts.tools import Guide
from planloop_executor.tools.outside.github_api import GitHub, body_of, document_of
from planloop_executor.tools.outside.web import Web
from planloop_runtime.outside_settings import OutsideSettings
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import Tool, tool

Value = TypeVar("Value")
_NAME = re.compile(
    r"(?:https?://[^/]+/|github\.com/)?([\w-]+)(?:/(?!\.+(?:\.git)?/?$)([\w.-]+?)(?:\.git)?)?/?", re.ASCII
)
_REPOSITORY = ("full_name", "description", "default_branch", "language", "stargazers_count", "private", "html_url")
_ISSUE = ("number", "title", "state", "created_at", "html_url")
_PULL = ("draft", "merged", "mergeable", "additions", "deletions", "changed_files")
_READ = Guide(title="Read from {repo} on GitHub: {what}", listing="on_request", advanced=("ref", "limit"))
_CREATE = Guide(title="Create in {repo} on GitHub: {what}", listing="on_request", advanced=("base",))


def github_tools(web: Web, settings: OutsideSettings) -> list[Tool]:
    @tool(effects="outside", repeatable=True, guide=_READ)
    async def github_read(
        step: StepContext,
        repo: str,
        what: Literal["repository", "repositories", "file", "issues", "issue", "pulls", "pull", "diff"],
        number: PositiveInt | None = None,
        path: str = "",
        ref: str | None = None,
        state: Literal["open", "closed", "all"] = "open",
        limit: Annotated[int, Field(ge=1, le=10_000)] = 30,
    ) -> Any:
        """Reads from the GitHub repo OWNER/NAME. what: repository, file (with path), issues, pulls, or issue, pull or
        diff (with number). With repo OWNER: repositories."""
        github = GitHub(web, step)
        if what == "repositories":
            return await _repositories(github, _split(repo)[0], limit)
        root = _root(repo)
        if what == "repository":
            return _only(await github.call(root), _REPOSITORY)
        if what == "file":
            return await _file(github, root, path, ref)
        if what in ("issues", "pulls"):
            # GitHub lists pull requests among the issues too.
            found = await github.listing(f"{root}/{what}", limit, lambda each: "pull_request" not in each, state=state)
            return [_summary(each) for each in found]
        number = _needed(number, "number", what)
        if what == "diff":
            return body_of(await github.ask(f"{root}/pulls/{number}", accept="application/vnd.github.diff"))
        one = await github.call(f"{root}/{what}s/{number}")
        comments = await github.listing(f"{root}/issues/{number}/comments", limit)
        said = [{"author": _author(comment), "body": comment.get("body")} for comment in comments]
        return _summary(one) | {"body": one.get("body"), "comments": said}

    @tool(effects="outside", guide=_CREATE)
    async def github_create(
        step: StepContext,
        repo: str,
        what: Literal["issue", "comment", "pull", "file", "branch", "repository"],
        title: str | None = None,
        text: str = "",
        number: PositiveInt | None = None,
        path: str | None = None,
        branch: str | None = None,
        base: str | None = None,
    ) -> dict[str, Any]:
        """Creates in the GitHub repo OWNER/NAME. what: issue (title, text), comment (number, text), branch (branch),
        file (path, text, branch), pull (title, text, branch) or repository."""
        github, root = GitHub(web, step), _root(repo)
        if what == "issue":
            made = await github.call(f"{root}/issues", "POST", title=_needed(title, "title", what), body=text)
        elif what == "comment":
            issue = f"{root}/issues/{_needed(number, 'number', what)}"
            made = await github.call(f"{issue}/comments", "POST", body=_needed(text, "text", what))
        elif what == "file":
            made = await _commit_file(github, _contents(root, _needed(path, "path", what)), text, title, branch)
        elif what == "repository":
            owner, name = _split(repo)
            place = "/user" if await _is_own(github, owner) else f"/orgs/{owner}"
            made = await github.call(
                f"{place}/repos", "POST", name=name, description=text, private=True, auto_init=True
            )
        else:
            branch = _needed(branch, "branch", what)
            base = base or (await github.call(root))["default_branch"]
            if what == "pull":
                title = _needed(title, "title", what)
                made = await github.call(f"{root}/pulls", "POST", title=title, body=text, head=branch, base=base)
            else:
                start = await github.call(f"{root}/git/ref/heads/{_segments(base, 'base')}")
                made = await github.call(
                    f"{root}/git/refs", "POST", ref=f"refs/heads/{branch}", sha=start["object"]["sha"]
                )
        return _only(made, ("number", "ref", "html_url"))

    return [github_read, github_create] if settings.github_token else [github_read] if settings.github_url else []


async def _repositories(github: GitHub, owner: str, limit: int) -> list[dict[str, Any]]:
    """Only the routes for oneself and for an organisation list private ones."""
    if await _is_own(github, owner):
        found = await github.listing("/user/repos", limit, affiliation="owner")
    else:
        is_organisation = (await github.call(f"/users/{owner}")).get("type") == "Organization"
        found = await github.listing(f"/{'orgs' if is_organisation else 'users'}/{owner}/repos", limit)
    return [_only(each, _REPOSITORY) for each in found]


async def _is_own(github: GitHub, owner: str) -> bool:
    answer = await github.ask("/user")
    return answer.head.is_success and str(document_of(answer).get("login")).lower() == owner.lower()


async def _file(github: GitHub, root: str, path: str, ref: str | None) -> bytes | list[str]:
    found = await github.call(_contents(root, path), ref=ref)
    if isinstance(found, list):
        return [entry["path"] + "/" * (entry["type"] == "dir") for entry in found]
    # The JSON form leaves out the content of a file above 1 MB.
    return body_of(await github.ask(_contents(root, path), accept="application/vnd.github.raw+json", ref=ref))


async def _commit_file(github: GitHub, place: str, text: str, message: str | None, branch: str | None) -> Any:
    existing = await github.ask(place, ref=branch)
    old = {} if existing.head.status_code == 404 else document_of(existing)
    if isinstance(old, list):
        raise PlanloopError("bad_arguments", "path: it names a folder")
    message = message or f"{'Update' if old else 'Add'} a file"
    content = b64encode(as_bytes(text)).decode()
    return (await github.call(place, "PUT", message=message, content=content, branch=branch, sha=old.get("sha")))[
        "commit"
    ]


def _split(repo: str) -> tuple[str, str | None]:
    if not (named := _NAME.fullmatch(repo.strip())):
        raise PlanloopError("bad_arguments", f"repo: {repo[:100]!r} is not OWNER/NAME")
    return named[1], named[2]


def _root(repo: str) -> str:
    owner, name = _split(repo)
    if name is None:
        raise PlanloopError("bad_arguments", f"repo: {owner!r} is not OWNER/NAME")
    return f"/repos/{owner}/{name}"


def _contents(root: str, path: str) -> str:
    return f"{root}/contents/{_segments(path, 'path')}"


def _segments(path: str, argument: str) -> str:
    segments = [segment for segment in path.split("/") if segment not in ("", ".")]
    if ".." in segments:
        raise PlanloopError("bad_arguments", f"{argument}: it cannot hold `..`")
    return quote("/".join(segments))


def _needed(value: Value | None, argument: str, what: str) -> Value:
    if not value:
        raise PlanloopError("bad_arguments", f"{argument}: `what: {what}` needs it")
    return value


def _only(document: dict[str, Any], fields: tuple[str, ...]) -> dict[str, Any]:
    return {"url" if field == "html_url" else field: document[field] for field in fields if field in document}


def _author(document: dict[str, Any]) -> str | None:
    return (document.get("user") or {}).get("login")


def _summary(issue: dict[str, Any]) -> dict[str, Any]:
    labels = [label["name"] for label in issue.get("labels", [])]
    branches = {end: issue[end]["ref"] for end in ("head", "base") if end in issue}
    return _only(issue, _ISSUE + _PULL) | {"author": _author(issue), "labels": labels} | branches

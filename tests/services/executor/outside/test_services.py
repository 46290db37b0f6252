"""Search and GitHub, against servers that answer as those services' documents say."""

import json
import time
from base64 import b64decode

import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.outside.search import search_tools
from planloop_executor.tools.outside.web import Web
from planloop_runtime.secrets.store import set_secret
from tests.support.sites import Page
from tests.support.steps import call

REPO = "/repos/acme/tools"


def in_turn(*pages):
    remaining = iter(pages)
    return lambda _: next(remaining)


@pytest.fixture
async def github(outside, site):
    tools = await outside(github_url=site.url, github_token="{{secrets.hub}}", egress_private=[])
    set_secret(tools.home, "hub", "token-123456")

    async def use(tool, what, repo="acme/tools", **args):
        result = await tools.use(f"github_{tool}", repo=repo, what=what, **args)
        return json.loads(result) if result[:1] in b"[{" else result

    use.step = tools.step
    return use


async def test_they_are_offered_only_when_configured(outside, site):
    assert list((await outside()).tools) == ["fetch_page", "http"]
    assert list((await outside(github_url=site.url)).tools)[2:] == ["github_read"]


async def test_searxng_needs_no_listing_and_opens_its_address_to_no_other_tool(outside, site):
    hits = [{"url": f"https://{n}.test/", "title": f"T{n}", "content": "about"} for n in range(9)]
    down = {"results": [], "unresponsive_engines": [["one", "timeout"]]}
    site.pages["/search"] = in_turn({"results": hits}, Page("", 403), down, "<html>")
    tools = await outside(searxng_url=f"{site.url}/", egress_private=[])
    found = json.loads(await tools.use("web_search", query="ferries & tides", count=2))
    assert found[1:] == [{"title": "T1", "url": "https://1.test/", "snippet": "about"}]
    assert site.visits[0].query == {"q": "ferries & tides", "format": "json"}
    for cause in ("search.formats", "one: timeout", "did not answer with search results"):
        with pytest.raises(PlanloopError, match=cause):
            await tools.use("web_search", query="x")
    with pytest.raises(PlanloopError, match="private address"):
        await tools.use("http", url=site.url)


async def test_brave_gets_its_key_and_its_limits_are_kept(outside, site):
    def limited(remaining):
        return Page("", 429, {"X-RateLimit-Remaining": remaining, "X-RateLimit-Reset": "0, 1419704"})

    hit = {"title": "Tides", "url": "https://a.test/", "description": "High <strong>tide</strong> &amp; low"}
    site.pages["/"] = in_turn(limited("0, 5"), {"web": {"results": [hit]}}, {"type": "search"}, limited("1, 0"))
    tools = await outside(brave_key="{{secrets.brave}}")
    set_secret(tools.home, "brave", "brave-key")
    (search,) = search_tools(Web(tools.proxy), tools.step.settings, f"{site.url}/")
    assert json.loads(await call(search, tools.step, query="tide " * 60))[0]["snippet"] == "High tide & low"
    assert site.visits[1].headers["X-Subscription-Token"] == "brave-key"
    assert len(site.visits[1].query["q"].split()) == 50
    assert await call(search, tools.step, query="nothing") == b"[]"
    with pytest.raises(PlanloopError, match="try again in 1,419,704 s"):
        await call(search, tools.step, query="tide")


async def test_issues_are_read_across_pages_without_the_pull_requests(github, site):
    def issues(visit):
        page = int(visit.query.get("page", 1))
        link = {"Link": f'<{site.url}/repositories/7/issues?page={page + 1}>; rel="next"'} if page < 3 else {}
        return Page([{"number": page, "user": {"login": "ada"}}, {"number": 99, "pull_request": {}}], headers=link)

    site.pages = {f"{REPO}/issues": issues, "/repositories/7/issues": issues}
    assert [each["number"] for each in await github("read", "issues", "https://github.com/acme/tools.git")] == [1, 2, 3]
    assert site.visits[2].headers["Authorization"] == "Bearer token-123456" and not github.step.warnings
    assert len(await github("read", "issues", limit=2)) == 2 and "raise `limit`" in github.step.warnings[0]
    site.pages[f"{REPO}/pulls"] = Page([], headers={"Link": f'<http://other.test:{site.port}/x>; rel="next"'})
    with pytest.raises(PlanloopError, match="another site"):
        await github("read", "pulls")


async def test_repositories_files_and_pull_requests_are_read(github, site):
    pull = {"number": 4, "body": "Why", "head": {"ref": "fix"}, "base": {"ref": "main"}}
    site.pages = {
        REPO: {"full_name": "acme/tools", "node_id": "x"},
        "/users/acme": {"type": "Organization"},
        "/orgs/acme/repos": [{"full_name": "acme/tools"}],
        f"{REPO}/contents/": [{"path": "docs", "type": "dir"}, {"path": "a #1.md", "type": "file"}],
        f"{REPO}/contents/a%20%231.md": lambda visit: "text" if "raw" in visit.headers["Accept"] else {"type": "file"},
        f"{REPO}/pulls/4": lambda visit: "diff --git" if "diff" in visit.headers["Accept"] else pull,
        f"{REPO}/issues/4/comments": [{"user": None, "body": "Fine"}],
    }
    assert [await github("read", "repository")] == await github("read", "repositories", "acme")
    assert await github("read", "file") == ["docs/", "a #1.md"]
    assert await github("read", "file", path="a #1.md", ref="v1") == b"text" and site.visits[-1].query == {"ref": "v1"}
    assert await github("read", "diff", number=4) == b"diff --git"
    read = await github("read", "pull", number=4)
    assert (read["head"], read["body"], read["comments"]) == ("fix", "Why", [{"author": None, "body": "Fine"}])


async def test_a_change_is_proposed_from_branch_to_comment(github, site):
    made = Page({"number": 5, "html_url": "u", "commit": {"html_url": "c"}}, 201)
    site.pages = {REPO: {"default_branch": "main"}, f"{REPO}/git/ref/heads/main": {"object": {"sha": "abc"}}}
    site.pages |= {f"POST {REPO}/{end}": made for end in ("git/refs", "pulls", "issues", "issues/5/comments")}
    site.pages |= {f"GET {REPO}/contents/a.md": {"sha": "old"}, f"PUT {REPO}/contents/a.md": made}
    site.pages |= {"/user": {"login": "Acme"}, "POST /user/repos": made}
    await github("create", "branch", branch="fix")
    assert await github("create", "file", path="a.md", text="é", title="Mend", branch="fix") == {"url": "c"}
    assert await github("create", "pull", title="Mend", branch="fix") == {"number": 5, "url": "u"}
    await github("create", "comment", number=5, text="Ready")
    await github("create", "issue", title="Bug", text="Broken")
    await github("create", "repository")
    branch, file, pull, comment, issue, repository = (visit.json for visit in site.visits if visit.body)
    assert branch == {"ref": "refs/heads/fix", "sha": "abc"}
    assert (b64decode(file.pop("content")).decode(), file) == ("é", {"message": "Mend", "branch": "fix", "sha": "old"})
    assert pull == {"title": "Mend", "body": "", "head": "fix", "base": "main"}
    assert (comment, issue, repository["private"]) == ({"body": "Ready"}, {"title": "Bug", "body": "Broken"}, True)


async def test_a_short_rate_limit_is_waited_out_and_other_refusals_are_told(github, site):
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": int(time.time()) + 3600}
    invalid = {"message": "Validation Failed", "errors": [{"message": "title is too long"}]}
    site.pages[f"{REPO}/issues"] = in_turn(
        Page("", 403, {"Retry-After": "0"}), {"number": 1}, Page("", 403, spent), Page(invalid, 422), Page("", 401)
    )
    assert await github("create", "issue", title="x") == {"number": 1}
    for cause in (r"try again in 3,\d+ s", "Validation Failed; title is too long", "github_token"):
        with pytest.raises(PlanloopError, match=cause):
            await github("create", "issue", title="x")


@pytest.mark.parametrize(
    ("what", "args"),
    [("issue", {}), ("file", {"path": "../../x"}), ("issues", {"repo": "acme/.."}), ("issues", {"repo": "acme"})],
)
async def test_bad_arguments_send_nothing(github, site, what, args):
    with pytest.raises(PlanloopError) as failed:
        await github("read", what, **args)
    assert (failed.value.code, site.visits) == ("bad_arguments", [])

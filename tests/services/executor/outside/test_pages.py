import gzip
import time
from itertools import repeat

import pytest

from planloop_contracts.base import PlanloopError
from planloop_runtime.secrets.store import set_secret
from tests.support.documents import pdf
from tests.support.sites import Page, Site

KEY = "s3cr3t/k+y=42"
ARTICLE = """<html><head><script>track()</script></head><body><nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>
<article><h1>The café by the lock</h1><p>It opens at nine, and has served the boats since the canal was dug.</p>
<p>{}</p></article><footer>Cookie settings</footer></body></html>""".format("The keeper bakes every morning. " * 12)


async def test_a_page_becomes_its_main_text_in_its_own_encoding(outside, site):
    site.pages["/old"] = Page(status=301, headers={"Location": "/cafe"})
    site.pages["/cafe"] = Page(ARTICLE.encode("latin-1"), headers={"Content-Type": "text/html; charset=ISO-8859-1"})
    tools = await outside()
    text = (await tools.use("fetch_page", url=f" {site.url}/old\n")).decode()
    assert "café by the lock" in text and "opens at nine" in text
    assert not any(noise in text for noise in ("track", "Cookie", "<p>"))
    assert [source.path for source in tools.step.sources] == [f"{site.url}/cafe"]


async def test_other_text_comes_as_it_is_and_bytes_only_through_http(outside, site):
    site.pages = {"/data": {"a": "é"}, "/zipped": Page(gzip.compress(b"a,b"), headers={"Content-Encoding": "gzip"})}
    site.pages["/image"] = Page(b"\x89PNG\0\xff", headers={"Content-Type": "image/png"})
    tools = await outside()
    assert await tools.use("fetch_page", url=f"{site.url}/data") == b'{"a": "\\u00e9"}'
    assert await tools.use("fetch_page", url=f"{site.url}/zipped") == b"a,b"
    assert await tools.use("http", url=f"{site.url}/image") == b"\x89PNG\0\xff"
    with pytest.raises(PlanloopError, match="image/png, not text"):
        await tools.use("fetch_page", url=f"{site.url}/image")


async def test_a_pdf_is_fetched_as_its_text(outside, site):
    site.pages = {"/terms": pdf(["Payable in 30 days"])}
    assert await (await outside()).use("fetch_page", url=f"{site.url}/terms") == b"Payable in 30 days"


def dripping():
    while True:
        time.sleep(0.02)
        yield b"."


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (lambda _: Page(repeat(b"x" * 65536)), "larger than 100,000 bytes .setting max_download_bytes"),
        (Page(gzip.compress(bytes(10**6)), headers={"Content-Encoding": "gzip"}), "larger than"),
        (lambda _: Page(dripping()), "did not finish within 0.3 s"),
        (Page("half", headers={"Content-Length": 100}), "broke off"),
        (Page(None), "broke off"),
        (Page(status=302, headers={"Location": "/bad"}), "redirects more than 10 times"),
        (Page(status=302, headers={"Location": "ftp://site.test/"}), "cannot send|redirects"),
        (Page("out of order", 503), "503 Service Unavailable: out of order"),
    ],
)
async def test_a_bad_page_fails_with_its_cause_and_the_next_one_works(outside, site, page, cause):
    site.pages = {"/bad": page, "/good": "fine"}
    with pytest.raises(PlanloopError, match=cause):
        tools = await outside(max_download_bytes=100_000, download_seconds=0.3 if "0.3" in cause else 60)
        await tools.use("fetch_page", url=f"{site.url}/bad")
    tools.step.settings = tools.step.settings.model_copy(update={"download_seconds": 60})
    assert await tools.use("fetch_page", url=f"{site.url}/good") == b"fine"


@pytest.mark.parametrize("url", ["", "file:///notes.txt", "http://", "http://site.test:x/", "http://no such.test/"])
async def test_what_is_no_web_address_is_a_bad_argument(outside, url):
    with pytest.raises(PlanloopError) as failed:
        await (await outside()).use("fetch_page", url=url)
    assert failed.value.code == "bad_arguments"


async def test_a_write_is_sent_once_and_a_lost_answer_leaves_it_in_doubt(outside, site):
    site.pages = {"POST /items": lambda visit: visit.body, "POST /lost": Page(None)}
    tools = await outside()
    sent = await tools.use("http", {"a": "é"}, url=f"{site.url}/items", method="post", body={"name": "{{a}}"})
    assert (sent.decode(), site.visits[0].headers["Content-Type"]) == ('{"name": "é"}', "application/json")
    with pytest.raises(PlanloopError) as failed:
        await tools.use("http", url=f"{site.url}/lost", method="POST", body="x")
    assert (failed.value.code, len(site.visits)) == ("timeout", 2)
    assert (tools.tools["http"].spec.repeatable, tools.tools["fetch_page"].spec.repeatable) == (False, True)


async def test_a_secret_is_sent_and_never_comes_back(outside, site):
    site.pages["/echo"] = lambda visit: f"{visit.headers['X-Key']} {visit.target}"
    site.pages["/fail"] = lambda visit: Page("." * 392 + visit.headers["X-Key"], 401)
    tools = await outside()
    set_secret(tools.home, "key", KEY)
    headers = {"X-Key": "{{secrets.KEY}}"}
    echoed = await tools.use("http", url=site.url + "/echo?k={{secrets.key}}", headers=headers)
    assert (echoed, site.visits[0].headers["X-Key"]) == (b"[secret key] /echo?k=[secret key]", KEY)
    with pytest.raises(PlanloopError, match="401") as failed:
        await tools.use("http", url=f"{site.url}/fail", headers=headers)
    assert KEY[:5] not in failed.value.message + "".join(tools.step.log_lines)


async def test_a_result_cannot_name_a_secret(outside, site):
    site.pages["/"] = "ok"
    tools = await outside()
    set_secret(tools.home, "key", KEY)
    await tools.use("http", {"page": "{{secrets.key}}"}, url=site.url, method="POST", body="{{page}}")
    assert site.visits[0].body == b"{{secrets.key}}"


async def test_a_redirect_to_another_site_takes_no_header_no_body_and_no_bound_secret(outside, site):
    with Site({"/": "there"}) as other:
        site.pages["/"] = Page(status=307, headers={"Location": f"http://other.test:{other.port}/"})
        tools, url = await outside(), f"http://site.test:{site.port}/"
        set_secret(tools.home, "free", KEY)
        set_secret(tools.home, "bound", KEY[::-1], ["site.test"])
        with pytest.raises(PlanloopError, match="redirects the POST to another site"):
            await tools.use("http", url=url, method="POST", body="{{secrets.free}}")
        for first in (url, other.url):
            with pytest.raises(PlanloopError, match=r"bound to site\.test, and not to"):
                await tools.use("http", url=first, headers={"X-Key": "{{secrets.bound}}"})
        assert other.visits == []
        assert await tools.use("http", url=url, headers={"X-Key": "{{secrets.free}}"}) == b"there"
        assert other.visits[0].headers["X-Key"] is None

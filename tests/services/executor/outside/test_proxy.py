import asyncio
import logging
import ssl
import tempfile
from ipaddress import ip_address
from pathlib import Path

import httpx
import pytest
import trustme

from planloop_contracts.base import PlanloopError
from planloop_contracts.hosts import Target
from planloop_executor.tools.outside import gate, web
from planloop_executor.tools.outside.gate import Gate, Pass, is_private
from planloop_runtime.egress import publish_proxy
from planloop_runtime.outside_settings import OutsideSettings
from tests.support.sites import LISTED, UNLISTED, Page, Resolver, Site, running_proxy


@pytest.fixture
def inner(site):
    """On the site's port, at an address that is not listed."""
    with Site({"/": "private"}, UNLISTED, site.port) as running:
        yield running
    assert running.visits == []


@pytest.fixture
def secure(monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(context)
    monkeypatch.setattr(web, "tls_context", lambda: context)
    with Site({"/": "over TLS"}, certificate=authority.issue_cert("site.test")) as running:
        yield running


def test_which_addresses_are_private():
    private = "10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 127.0.0.1 0.0.0.0 169.254.7.7 192.0.0.99 224.0.0.1 :: ::1"
    wrapped = "fe80::1 fd12::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::"
    assert all(is_private(ip_address(text)) for text in f"{private} {wrapped}".split())
    assert not any(is_private(ip_address(text)) for text in ("11.0.0.1", "2600::1", "64:ff9b::11.0.0.1"))


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    "host", [UNLISTED, "inner.test", "INNER.test.", f"[::ffff:{UNLISTED}]", f"site.test@{UNLISTED}"]
)
async def test_a_private_address_is_refused_however_it_is_named(outside, inner, scheme, host):
    with pytest.raises(PlanloopError, match=r"private address.*egress_private") as refused:
        await (await outside()).use("http", url=f"{scheme}://{host}:{inner.port}/")
    assert refused.value.code == "egress_refused"


async def test_loopback_is_refused_by_default_and_a_listing_holds_only_for_its_port(outside, site):
    site.pages["/"] = "here"
    for listed in ([], [f"{LISTED}:{site.port + 1}"]):
        with pytest.raises(PlanloopError, match="private address"):
            await (await outside(egress_private=listed)).use("http", url=site.url)
    assert site.visits == []
    for listed in (f"{LISTED}:{site.port}", "127.0.0.0/31", "*.test"):
        assert (
            await (await outside(egress_private=[listed])).use("http", url=f"http://site.test:{site.port}") == b"here"
        )


async def test_a_redirect_is_checked_like_the_first_request(outside, site, inner):
    site.pages["/"] = Page(status=302, headers={"Location": f"http://inner.test:{inner.port}/"})
    with pytest.raises(PlanloopError, match=rf"inner.test:\d+ \({UNLISTED}\) is a private"):
        await (await outside()).use("fetch_page", url=site.url)


async def test_it_connects_to_the_address_that_it_checked(outside, site, inner):
    site.pages["/"] = "public"
    resolver = Resolver(shifty=[[UNLISTED, LISTED], [UNLISTED]])
    tools = await outside(resolver)
    assert await tools.use("http", url=f"http://shifty.test:{site.port}/") == b"public"
    assert resolver.asked == ["shifty.test"]
    with pytest.raises(PlanloopError, match="private address"):
        await tools.use("http", url=f"http://shifty.test:{site.port}/")


async def test_the_lists_decide_before_a_name_is_looked_up(outside, site):
    site.pages["/"], resolver = "here", Resolver()
    tools = await outside(resolver, egress_allow=["site.test", "other.test"], egress_deny=["oth*.test"])
    for host, setting in (("other.test", "egress_deny"), ("third.test", "egress_allow")):
        with pytest.raises(PlanloopError, match=setting):
            await tools.use("http", url=f"http://{host}:{site.port}/")
    assert await tools.use("http", url=f"http://site.test:{site.port}/") == b"here"
    assert resolver.asked == ["site.test"]


async def test_a_denied_range_holds_for_the_names_in_it(outside, site):
    with pytest.raises(PlanloopError, match=rf"is at {LISTED}.*egress_deny"):
        await (await outside(egress_deny=["127.0.0.0/8"])).use("http", url=f"http://site.test:{site.port}/")
    assert site.visits == []


async def test_each_host_gets_its_rate_and_a_long_queue_is_refused(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(max(round(seconds), 0))

    monkeypatch.setattr(gate.asyncio, "sleep", sleep)
    monkeypatch.setattr(gate, "time", type("Stopped", (), {"monotonic": lambda: 100.0}))
    limited = Gate(OutsideSettings(egress_per_minute=6, egress_private=[LISTED]), Resolver())
    for host in ("site.test",) * 4 + ("other.test",):
        await limited.admit(Target(host, 80), Pass())
    assert waits == [0, 5, 15, 25, 0]
    with pytest.raises(PlanloopError, match="egress_per_minute"):
        await limited.admit(Target("site.test", 80), Pass())


async def test_tls_goes_through_a_tunnel_is_verified_and_is_logged_with_task_and_step(outside, secure, caplog):
    caplog.set_level(logging.INFO, "egress")
    tools = await outside()
    assert await tools.use("http", url=f"site.test:{secure.port}/?key=1") == b"over TLS"
    assert f"task=task step=step CONNECT site.test:{secure.port} via {LISTED}" in caplog.messages
    with pytest.raises(PlanloopError, match="certificate"):
        await tools.use("http", url=f"https://other.test:{secure.port}/")


async def test_it_serves_only_those_with_a_pass_and_keeps_the_pass_from_the_site(outside, site, caplog):
    caplog.set_level(logging.INFO, "egress")
    site.pages["/"] = "here"
    tools = await outside()
    tools.home.mkdir()
    publish_proxy(tools.home, tools.proxy.port, tools.proxy.key)
    with tools.proxy.url_for(Pass()) as ended:
        pass
    for url, status in ((f"http://{LISTED}:{tools.proxy.port}", 407), (ended, 407), (tools.step.proxy, 200)):
        async with httpx.AsyncClient(proxy=url, trust_env=False, verify=web.tls_context()) as client:
            assert (await client.get(site.url, headers={"Host": "elsewhere"})).status_code == status
    (visit,) = site.visits
    assert (visit.headers["Proxy-Authorization"], visit.headers["Host"]) == (None, f"{LISTED}:{site.port}")
    assert any(line.startswith("task=task step=step GET") for line in caplog.messages)


async def test_a_unix_socket_has_the_same_rules_and_survives_nonsense(outside, site, inner):
    site.pages["/"] = "here"
    proxy = (await outside()).proxy

    async def exchange(text):
        reader, writer = await asyncio.open_unix_connection(path)
        writer.write(text.encode())
        answer = await reader.read()
        writer.close()
        return answer.decode()

    with tempfile.TemporaryDirectory() as folder:
        async with proxy.socket_for(Pass(["task/setup"]), path := Path(folder, "proxy")):
            assert await exchange("\x16\x03 nonsense\r\n\r\n") == ""
            assert " 400 " in await exchange("GET / HTTP/1.1\r\nHost: x\r\n\r\n")
            assert " 403 " in await exchange(f"CONNECT {UNLISTED}:{inner.port} HTTP/1.1\r\nHost: x\r\n\r\n")
            two = "".join(f"GET {url}/ HTTP/1.1\r\nHost: x\r\n\r\n" for url in (site.url, inner.url))
            assert (await exchange(two)).endswith("here") and len(site.visits) == 1
        assert not path.exists()


async def test_an_upstream_proxy_carries_what_was_admitted(outside, site, secure, inner):
    site.pages["/"], upstream_names = "here", Resolver()
    async with running_proxy(OutsideSettings(egress_private=[LISTED]), upstream_names) as upstream:
        with upstream.url_for(Pass()) as url:
            names = Resolver()
            del names.answers["site.test"]
            tools = await outside(names, {"HTTP_PROXY": url, "https_proxy": url, "no_proxy": ".direct.test, <local>"})
            assert await tools.use("http", url=f"http://site.test:{site.port}/") == b"here"
            assert await tools.use("http", url=f"https://site.test:{secure.port}/") == b"over TLS"
            assert await tools.use("http", url=site.url) == b"here"
            for host, cause in (("inner.test", "private"), ("nas", "private"), ("a.direct.test", "does not resolve")):
                with pytest.raises(PlanloopError, match=cause):
                    await tools.use("http", url=f"http://{host}:{site.port}/")
            assert upstream_names.asked == ["site.test", "site.test"]
        with pytest.raises(PlanloopError, match=r"upstream proxy .* answered 407"):
            await tools.use("http", url=f"https://site.test:{secure.port}/")

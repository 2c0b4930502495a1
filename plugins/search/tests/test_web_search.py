"""`web_search`, against stand-ins on loopback that follow each provider's documentation."""

from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

PAGE = {"url": "https://example.org/owls", "title": "Owls"}


@pytest.fixture
def provider(start):
    @asynccontextmanager
    async def provider(name, env=None):
        """Yields `search(answer, **arguments)`, and the requests that arrived."""
        seen, answers = [], []

        async def handle(request):
            seen.append(
                (
                    request.path,
                    request.headers,
                    await request.json() if request.body_exists else request.query,
                )
            )
            answer = answers.pop()
            return answer if isinstance(answer, web.Response) else web.json_response(answer)

        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handle)
        async with (
            TestServer(app) as server,
            start({"web": name, "web_url": str(server.make_url(""))}, env=env) as bot,
        ):

            async def search(answer, query="owls", **arguments):
                answers[:] = [answer]
                return await bot.inn.alice.call("web_search", query=query, **arguments)

            yield search, seen

    return provider


async def test_tavily_needs_no_key(provider):
    async with provider("tavily") as (search, seen):
        results = [
            PAGE | {"content": "They hoot.", "score": 0.9},
            {"url": "javascript:alert(1)", "title": "x"},
        ]
        result = await search({"results": results}, within="week")
        assert result.text == "Owls\nhttps://example.org/owls\nThey hoot."
        assert ([source.url for source in result.sources], result.untrusted) == ([PAGE["url"]], True)
        [(path, headers, body)] = seen
        assert (path, headers["X-Tavily-Access-Mode"]) == ("/search", "keyless")
        assert body == {"query": "owls", "max_results": 5, "time_range": "week"}

        for answer, told in [
            (web.Response(status=432), "quota is spent"),
            (web.Response(status=503), "answered 503"),
            (web.Response(text="<html>"), "did not answer with search results"),
            (web.Response(text='{"x":' + "[" * 5000), "did not answer with search results"),
            (web.Response(body=b" " * (5 << 20)), "more than 4 MiB"),
        ]:
            result = await search(answer)
            assert (result.error, told in result.text) == (True, True), result.text


async def test_tavily_uses_a_key_when_there_is_one(provider):
    async with provider("tavily", {"TAVILY_API_KEY": "tvly-0123456789"}) as (search, seen):
        result = await search(web.Response(status=401, text="bad key tvly-0123456789"))
        assert seen[0][1]["Authorization"] == "Bearer tvly-0123456789"
        assert "X-Tavily-Access-Mode" not in seen[0][1]
        assert "Check TAVILY_API_KEY" in result.text
        assert "0123456789" not in result.text


async def test_brave(provider):
    async with provider("brave", {"BRAVE_API_KEY": "brave-0123456789"}) as (search, seen):
        found = {"web": {"results": [PAGE | {"description": "Owls &amp; kin", "page_age": "2025-01-02"}]}}
        result = await search(found, "owls & c++", within="month", limit=3)
        assert result.text.endswith("2025-01-02\nOwls & kin")
        path, headers, query = seen[0]
        assert (path, headers["X-Subscription-Token"]) == ("/res/v1/web/search", "brave-0123456789")
        assert (query["q"], query["count"], query["freshness"]) == ("owls & c++", "3", "pm")
        assert (await search({"type": "search"})).text == "The search found nothing."
        assert "Check BRAVE_API_KEY" in (await search(web.Response(status=422))).text
        assert "at most 400 characters and 50 words" in (await search({}, "a " * 51)).text
        assert len(seen) == 3


async def test_searxng(provider):
    async with provider("searxng") as (search, seen):
        result = await search({"results": [PAGE | {"content": None}] * 2}, "!!g css !important :fr a!b")
        assert result.text == "Owls\nhttps://example.org/owls"
        assert dict(seen[0][2]) == {"q": "g css important fr a!b", "format": "json"}
        assert "search.formats" in (await search(web.Response(status=403))).text
        silent = await search({"results": [], "unresponsive_engines": [["bing", "timeout"]]})
        assert (silent.error, "bing: timeout" in silent.text) == (True, True)

"""The limits of a connection, a list of tools and a call."""

import base64

import anyio
import pytest
from loopback_mcp import server as simulated
from loopback_mcp import text, tool

SEARCH = "mcp__notes__search_notes"


@pytest.fixture
async def inn(start, mcp, notes):
    async with start(notes, mcp={"servers": {"notes": {"url": notes.url}}}) as inn:
        await mcp(inn, "enable", "notes", "*")
        yield inn


async def test_a_connections_name_address_and_token_are_limited(inn, notes):
    longest = {"name": "n" * 32, "url": f"{notes.url}?".ljust(2000, "a"), "token": "t" * 16_000}
    for key, said in (("name", "at most 32"), ("url", "must be a URL"), ("token", "at most 16,000")):
        assert said in (await inn.admin.call("/mcp add", **longest | {key: longest[key] + "a"})).text
    assert (await inn.admin.call("/mcp add", **longest)).text.startswith("Added")


@pytest.mark.parametrize(
    ("count", "page", "length"), [(201, 1, 1), (140, 100, 61_000)], ids=["pages", "size"]
)
async def test_a_list_of_too_many_pages_or_bytes_is_refused(
    start, mcp, serve, monkeypatch, count, page, length
):
    monkeypatch.setattr(simulated, "PAGE", page)
    server = await serve([tool(f"t{n}", properties={"a": {"title": "x" * length}}) for n in range(count)])
    async with start(mcp={"servers": {"s": {"url": server.url}}}) as inn:
        said = " ".join((await mcp(inn, "test", "--connect", fails=True)).split())
        assert "200 pages" in said and "8 MiB" in said


async def test_a_long_name_is_left_out_and_a_long_description_cut(start, mcp, serve):
    server = await serve([tool("a" * 200, "q" * 2001), tool("b" * 201)])
    async with start(mcp={"servers": {"s": {"url": server.url}}}) as inn:
        await mcp(inn, "enable", "s", "*")
        (offered,) = [one for one in inn.bot.tools.installed()["mcp"] if "__" in one.name]
        assert offered.description.count("q") == 2000


async def test_a_result_has_8_files_and_10_sources_and_a_large_image_is_only_attached(inn, notes):
    def image(size):
        data = base64.b64encode(b"\x89PNG".ljust(size)).decode()
        return {"type": "image", "data": data, "mimeType": "image/png"}

    links = [{"type": "resource_link", "uri": f"https://notes.example/{n}", "name": "A"} for n in range(11)]
    notes.handlers["search_notes"] = lambda _: {"content": [image(3_750_001), *[image(9)] * 8, *links]}
    result = await inn.alice.call(SEARCH, text="tea")
    assert (len(result.files), len(result.media), len(result.sources)) == (8, 7, 10)
    assert "a result has at most 8" in result.text


async def test_a_calls_fourth_question_is_cancelled(inn, notes):
    async def ask(exchange):
        return text(" ".join([str(await exchange.elicit("Sure?", properties={})) for _ in range(4)]))

    notes.handlers["search_notes"] = ask
    said = (await inn.alice.call(SEARCH, text="tea", approve=True)).text
    assert (said.count("accept"), said.count("cancel"), len(inn.surface.approvals)) == (3, 1, 3)


async def test_the_17th_call_at_once_waits(inn, notes):
    done = anyio.Event()

    async def slow(exchange):
        await done.wait()
        return text("Done.")

    notes.handlers["search_notes"] = slow
    async with anyio.create_task_group() as group:
        for number in range(17):
            group.start_soon(inn.bot.tools.call, SEARCH, {"text": str(number)}, inn.alice.member, inn.general)
        await inn.until(lambda: len(notes.calls) >= 16)
        await anyio.sleep(0.1)
        at_once = len(notes.calls)
        done.set()
    assert (at_once, len(notes.calls)) == (16, 17)

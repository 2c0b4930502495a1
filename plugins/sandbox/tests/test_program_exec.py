from contextlib import asynccontextmanager

import anyio
import pytest
from innkeep_sdk import OWNER, Call, Effect, Problem, Result, Source, hookimpl, tool
from innkeep_sdk.testing import open_inn


class Pantry:
    def __init__(self):
        self.counted, self.eaten = [], []
        self.all_in = anyio.Event()

    @hookimpl
    def register_tools(self):
        @tool(effect=Effect.READ)
        async def count(call: Call, item: str, together: int = 1) -> dict[str, object]:
            """Count an item. It answers only once `together` calls have arrived."""
            if item == "dragon":
                raise Problem("There are no dragons.")
            self.counted.append(item)
            if len(self.counted) >= together:
                self.all_in.set()
            await self.all_in.wait()
            return {"left": len(item), "asker": call.asker.name}

        @tool(effect=Effect.READ, untrusted=True)
        async def label(call: Call) -> Result:
            """Read a label."""
            return Result("Best before May", sources=(Source("A jar"),))

        @tool(effect=Effect.READ, who=OWNER)
        async def safe(call: Call) -> str:
            """Open the safe."""
            return "gold"

        @tool(effect=Effect.PERSONAL)
        async def eat(call: Call) -> None:
            """Eat."""
            self.eaten.append(call.asker.name)

        return [count, label, safe, eat]


@asynccontextmanager
async def open_pantry(**config):
    pantry = Pantry()
    async with open_inn("sandbox", plugins={"pantry": pantry}, config={"sandbox": config}) as inn:
        yield inn, pantry


async def test_calls_run_at_once_as_the_asker_and_leave_receipts():
    code = """const all = await Promise.all(["egg", "flour"].map(item => tools.count({item, together: 2})));
              console.log(all[0].asker); return all[0].left + all[1].left"""
    async with open_pantry() as (inn, _):
        result = await inn.alice.call("program_exec", code=code)
        assert (result.text, result.untrusted) == ("alice\n8", False)
        assert [r.member for r in await inn.bot.receipts.list(tool="count")] == [inn.alice.id] * 2


async def test_it_cannot_change_data_borrow_rights_or_nest():
    code = """const tries = [tools.eat(), tools.safe(), tools.program_exec({code: "1"}), tools.sandbox({command: "id"})];
              return (await Promise.allSettled(tries)).map(one => one.status[0]).join("")"""
    async with open_pantry() as (inn, pantry):
        assert (await inn.alice.call("program_exec", code=code)).text == "rrrr"
        assert (await inn.owner.call("program_exec", code=code)).text == "rfrr"
        assert pantry.eaten == []


async def test_what_it_read_stays_untrusted_and_keeps_its_sources():
    async with open_pantry() as (inn, _):
        result = await inn.alice.call("program_exec", code="return (await tools.label()).toUpperCase()")
        assert (result.text, result.untrusted, result.sources) == (
            "BEST BEFORE MAY",
            True,
            (Source("A jar"),),
        )


async def test_it_makes_at_most_32_calls():
    async with open_pantry() as (inn, pantry):
        result = await inn.alice.call(
            "program_exec", code="for (;;) try { await tools.count({item: 'a'}) } catch {}"
        )
        assert result.error and "at most 32" in result.text
        assert len(pantry.counted) == 32


@pytest.mark.parametrize("code", ["for (;;) {}", "for (;;) await 0"])
async def test_an_endless_program_is_stopped(code):
    async with open_pantry(program_seconds=0.4) as (inn, _):
        result = await inn.alice.call("program_exec", code=code)
        assert result.error and "stopped after 0.4 s" in result.text


async def test_results_and_failures_read_plainly():
    async with open_pantry() as (inn, _):
        for code, error, expected in [
            ("return {big: 2n ** 64n, set: new Set([1])}", False, '{"big":"18446744073709551616","set":[1]}'),
            ("setTimeout(() => console.log('later'), 5)", False, "later"),
            ("return [typeof require, typeof std, typeof os, typeof fetch].join()", False, "undefined," * 3),
            ("return 'x'.repeat(1e6)", False, "[cut at 12000 characters]"),
            ("1 + 1", False, "End it with `return`"),
            (
                "console.log('so far'); await tools.count({item: 'dragon'})",
                True,
                "so far\nError: There are no",
            ),
            ("await tools.count('egg')", True, "one object of named arguments"),
            ("await import('os')", True, "could not load module"),
            ("retur n", True, "SyntaxError"),
            ("const f = () => f(); f()", True, "stack"),
            ("const all = []; for (;;) all.push(new ArrayBuffer(1 << 24))", True, "out of memory"),
            ("await new Promise(() => {})", True, "nothing will settle"),
            ("for (let n = 0; n < 1000; n++) setTimeout(() => {}); return 'set'", False, "set"),
            ("for (let n = 0; n < 1001; n++) setTimeout(() => {})", True, "at most 1000 timers"),
            ("await tools.count({item: 'x'.repeat(1e6 + 2 ** 17)})", True, "arguments too large"),
            (" " * 20_001, True, "at most 20,000 characters"),
        ]:
            result = await inn.alice.call("program_exec", code=code)
            assert (result.error, expected in result.text) == (error, True), (code[:80], result.text[:200])

"""Awaits hooks, which pluggy cannot, each under a time limit."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Final, TypeVar

import anyio
from innkeep_sdk import Card, Place, Problem

from .loader import Implementation

if TYPE_CHECKING:
    from .kernel import Kernel

T = TypeVar("T")

FAILED: Final = object()
WITHHELD = "[withheld]"


class Dispatcher:
    def __init__(self, kernel: "Kernel") -> None:
        self._kernel = kernel

    async def timed(self, one: Implementation, work: Callable[[], Awaitable[Any]]) -> Any:
        with anyio.move_on_after(one.time_limit):
            return await work()
        raise TimeoutError(f"no answer in {one.time_limit:g} s")

    async def call(self, one: Implementation, **arguments: object) -> Any:
        """Returns FAILED, and logs why, if it raises or runs out of time."""
        arguments["bot"] = self._kernel.bot(one.plugin)
        try:
            return await self.timed(one, partial(one.with_those_of, arguments))
        except Exception as error:
            self._kernel.fault(one.plugin, f"{one.hook} failed", error)
            return FAILED

    async def gather(self, hook: str, **arguments: object) -> list[tuple[str, Any]]:
        """Call all at once. Returns each plugin with its result, in the hook's order."""
        found = self._kernel.plugins.implementations(hook)
        results: dict[str, Any] = {}

        async def call(one: Implementation) -> None:
            results[one.plugin] = await self.call(one, **arguments)

        if len(found) == 1:
            await call(found[0])
        elif found:
            async with anyio.create_task_group() as group:
                for one in found:
                    group.start_soon(call, one)
        return [(one.plugin, results[one.plugin]) for one in found]

    async def collect(self, hook: str, wanted: type[T], /, **arguments: object) -> list[T]:
        found = []
        for plugin, result in await self.gather(hook, **arguments):
            if result is FAILED or result is None:
                continue
            if isinstance(result, wanted):
                found.append(result)
            else:
                self._kernel.fault(
                    plugin, f"{hook} failed", TypeError(f"it must return {wanted.__name__} or None")
                )
        return found

    async def render(self, text: str, place: Place) -> str:
        for one in self._kernel.plugins.implementations("render"):
            result = await self.call(one, text=text, place=place)
            if isinstance(result, str):
                text = result
            elif one.guard:
                return WITHHELD
        return text

    async def render_cards(self, cards: tuple[Card, ...], place: Place) -> tuple[Card, ...]:
        async def render(text: str) -> str:
            return text and await self.render(text, place)

        return tuple(
            [
                Card(
                    await render(card.title),
                    await render(card.text),
                    tuple([(await render(name), await render(value)) for name, value in card.fields]),
                    card.controls,
                )
                for card in cards
            ]
        )


def for_people(error: BaseException, otherwise: str) -> str:
    return str(error) if isinstance(error, Problem) else otherwise

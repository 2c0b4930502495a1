"""Anyone can ask for the roster, and a large one takes many of the requests that all servers share."""

from collections import defaultdict
from datetime import datetime, timedelta

import anyio
from innkeep_sdk import Bot

from .layout import Person
from .survey import roster

LARGE = 1000
KEPT = timedelta(minutes=1)


class Rosters:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._large: dict[int, tuple[datetime, list[Person]]] = {}
        self._reading: defaultdict[int, anyio.Lock] = defaultdict(anyio.Lock)

    async def of(self, guild: int) -> list[Person]:
        async with self._reading[guild]:
            now = self._bot.clock.now()
            self._large = {id: held for id, held in self._large.items() if now - held[0] < KEPT}
            if guild in self._large:
                return self._large[guild][1]
            people = await roster(self._bot, guild)
            if len(people) > LARGE:
                self._large[guild] = self._bot.clock.now(), people
            return people

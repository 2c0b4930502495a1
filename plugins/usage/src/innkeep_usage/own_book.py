"""The book of the only process. It counts in memory and writes just behind, which keeps the store off a reply's path."""

from collections.abc import Sequence
from datetime import datetime

from innkeep_sdk import Bot
from msgspec.structs import astuple, replace

from .books import HOLD_LAPSES, Book, Line
from .limits import Account, Limit


class OwnBook(Book):
    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._windows: dict[str, Account] = {}
        self._holds: dict[str, tuple[Sequence[str], float, datetime]] = {}
        self._changed: dict[str, Account] = {}
        self._lines: list[Line] = []

    async def load(self) -> None:
        rows = await self._bot.store.rows("SELECT key, closes, spent, warned FROM usage.windows")
        self._windows = {key: Account(*window) for key, *window in rows}

    def _window(self, key: str, now: datetime) -> Account:
        found = self._windows.get(key)
        return found if found and found.closes and found.closes > now else Account()

    def _change(self, key: str, window: Account) -> Account:
        self._windows[key] = self._changed[key] = window
        self.behind.soon()
        return window

    async def read(self, keys: Sequence[str]) -> dict[str, Account]:
        now, held = self._bot.clock.now(), dict.fromkeys(keys, 0.0)
        for against, dollars, lapses in self._holds.values():
            for key in held.keys() & against if lapses > now else ():
                held[key] += dollars
        return {key: replace(self._window(key, now), held=held[key]) for key in keys}

    async def hold(self, id: str, keys: Sequence[str], dollars: float) -> dict[str, Account]:
        accounts = await self.read(keys)
        self._holds[id] = keys, dollars, self._bot.clock.now() + HOLD_LAPSES
        return accounts

    async def release(self, id: str) -> None:
        self._holds.pop(id, None)

    async def settle(self, id: str, limits: Sequence[Limit], line: Line) -> dict[str, Account]:
        self._holds.pop(id, None)
        self._lines.append(line)
        self.behind.soon()
        changed = {}
        for limit in limits if line.dollars else ():
            was = self._window(limit.key, line.created)
            window = Account(was.closes or line.created + limit.span, was.spent + line.dollars, was.warned)
            changed[limit.key] = self._change(limit.key, window)
        return changed

    async def mark_warned(self, key: str) -> bool:
        was = self._windows[key]
        self._change(key, replace(was, warned=True))
        return not was.warned

    async def clear(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._change(key, Account(closes=self._bot.clock.now()))
        await self.flush()

    async def _write(self) -> None:
        changed, lines, self._changed, self._lines = self._changed, self._lines, {}, []
        if not (changed or lines):
            return
        try:
            async with self._bot.store.transaction() as sql:
                await sql.insert(
                    "usage.windows",
                    ("key", "closes", "spent", "warned"),
                    [(key, one.closes, one.spent, one.warned) for key, one in changed.items()],
                    "ON CONFLICT (key) DO UPDATE SET "
                    "closes = excluded.closes, spent = excluded.spent, warned = excluded.warned",
                )
                await sql.insert("usage.ledger", Line.__struct_fields__, map(astuple, lines))
        except Exception:
            self._changed, self._lines = changed | self._changed, lines + self._lines
            raise

    async def tidy(self) -> None:
        now = self._bot.clock.now()
        self._windows = {key: one for key, one in self._windows.items() if self._window(key, now).closes}
        self._holds = {id: hold for id, hold in self._holds.items() if hold[2] > now}
        await super().tidy()

"""Exports and erasures across all plugins, and the tombstones that erasures leave."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Literal

import msgspec
from innkeep_sdk import Bot, Id, Job, Problem, Subject

from .dispatch import FAILED
from .loader import Implementation

if TYPE_CHECKING:
    from .kernel import Kernel

RETRY = timedelta(minutes=5)
SCRUB_PERIOD = 12 * 3600
"""Erasures of one period share a rewrite, at the end of the next."""


class Privacy:
    def __init__(self, kernel: "Kernel") -> None:
        self._kernel, self._store = kernel, kernel.store
        self._tombstones: dict[Id, datetime] = {}
        kernel.signals.on("erased", self._erased_elsewhere)

    async def _erased_elsewhere(self, id: str | None) -> None:
        self._kernel.transcripts.retract([id] if id else [])
        await self.load(id)

    async def load(self, id: str | None = None) -> None:
        where, params = ("WHERE id = $1", [id]) if id else ("", [])
        self._tombstones |= dict(
            await self._store.rows(f"SELECT id, erased FROM core.tombstones {where}", *params)
        )

    def erased_at(self, id: Id) -> datetime | None:
        return self._tombstones.get(id)

    async def export(self, member: Id) -> bytes:
        await self._kernel.events.caught_up()
        parts = dict(await self._kernel.hooks.gather("export", member=member))
        if failed := [plugin for plugin, part in parts.items() if part is FAILED]:
            raise Problem(f"The export failed in {', '.join(failed)}. Try again, or tell the bot's owner.")
        return msgspec.json.format(msgspec.json.encode({"member": member, **parts}))

    async def erase(self, kind: Literal["member", "place", "server"], id: Id) -> list[str]:
        subject = Subject(kind, id, now := self._kernel.clock.now())
        scheduler = self._kernel.bot("core").scheduler
        async with self._store.transaction() as sql:
            await sql.execute(
                "INSERT INTO core.tombstones VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET erased = $3",
                *(id, kind, now),
            )
            # Added first, so that a crash in the middle is made good too.
            await scheduler.add(self.finish_erasures, "", now + RETRY, sql=sql)
            due = datetime.fromtimestamp((now.timestamp() // SCRUB_PERIOD + 2) * SCRUB_PERIOD, UTC)
            await scheduler.add(self.scrub, due.isoformat(), due, replace=False, sql=sql)
        self._tombstones[id] = now
        await self._kernel.signals.tell_others("erased", id)
        await self._kernel.events.caught_up()
        erasers = self._kernel.plugins.implementations("erase")
        return [one.plugin for one in erasers if not await self._erase_in(one, subject)]

    async def _erase_in(self, one: Implementation, subject: Subject) -> bool:
        if await self._kernel.hooks.call(one, subject=subject) is FAILED:
            return False
        await self._store.execute(
            "INSERT INTO core.erasures VALUES ($1, $2, $3) ON CONFLICT (id, plugin) DO UPDATE SET erased = $3",
            *(subject.id, one.plugin, subject.at),
        )
        return True

    async def catch_up(self) -> bool:
        """Apply the tombstones that a plugin failed on, or was not there for. True if none is left."""
        done = True
        for one in self._kernel.plugins.implementations("erase") if self._tombstones else ():
            for kind, id, at in await self._store.rows(
                "SELECT t.kind, t.id, t.erased FROM core.tombstones t WHERE NOT EXISTS ("
                "SELECT 1 FROM core.erasures e WHERE e.id = t.id AND e.plugin = $1 AND e.erased >= t.erased)",
                one.plugin,
            ):
                done &= await self._erase_in(one, Subject(kind, id, at))
        return done

    async def finish_erasures(self, bot: Bot, job: Job) -> datetime | None:
        return None if await self.catch_up() else bot.clock.now() + RETRY

    async def scrub(self, bot: Bot, job: Job) -> None:
        if warning := await self.clear_disk():
            bot.log.warning(warning)

    async def clear_disk(self) -> str:
        """Returns a warning if erased text may be left."""
        left = await self._store.compact()
        return (
            f"Erased text may stay in the files of {', '.join(left)}: too large to lock, or for the disk to hold twice. "
            "Raise store.rewrite_mib and free some space, or run pg_repack."
            if left
            else ""
        )

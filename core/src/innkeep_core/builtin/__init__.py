"""The kernel's own tools, commands and housekeeping, registered as any plugin's are."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from innkeep_sdk import Bot, Command, Id, Job, JobHandler, Setting, Subject, Tool, events, hookimpl

from ..settings import BUILT_IN
from ..store import schema
from ..turn.toolbox import tool_search
from .commands import COMMANDS
from .info import Terms, bot_info

if TYPE_CHECKING:
    from ..kernel import Kernel


class Builtin:
    def __init__(self, kernel: "Kernel") -> None:
        self._kernel = kernel
        self.erasing = 0

    @hookimpl
    def register_tools(self) -> Sequence[Tool]:
        return [bot_info, tool_search]

    @hookimpl
    def register_commands(self) -> Sequence[Command]:
        return COMMANDS

    @hookimpl
    def register_settings(self) -> Sequence[Setting[Any]]:
        return BUILT_IN

    @hookimpl
    def register_migrations(self, bot: Bot) -> Sequence[str]:
        return schema.migrations(bot.store)

    @hookimpl
    def register_jobs(self) -> Sequence[JobHandler]:
        return [
            self.expire,
            self.erase_server,
            self._kernel.privacy.finish_erasures,
            self._kernel.privacy.scrub,
        ]

    @hookimpl
    async def lifespan(self, bot: Bot) -> AsyncIterator[None]:
        config = self._kernel.config.core
        bot.offer(Terms, Terms(config.limits, config.retention))
        bot.add_surface(self._kernel.command_line)
        bot.spawn(self._kernel.signals.run, vital=True)
        if bot.serving:
            bot.spawn(self._serve, bot, vital=True)
        yield

    async def _serve(self, bot: Bot) -> None:
        await bot.started()
        await bot.scheduler.add(self.expire, "", bot.clock.now() + timedelta(hours=1), replace=False)
        await self._kernel.scheduler.run()

    @hookimpl
    async def observe(self, bot: Bot, event: events.Event) -> None:
        match event:
            case events.MessageEdited(message):
                await self._kernel.transcripts.forget_messages([message.id])
            case events.MessagesDeleted(_, _, messages):
                self._kernel.turns.withdraw(messages)
                await self._kernel.transcripts.forget_messages(messages)
                await bot.store.execute("DELETE FROM core.blobs WHERE message = ANY($1)", messages)
            case events.PlaceDeleted(place):
                self.erasing += 1
                bot.spawn(self._erase_place, bot, place)
            case events.ServerLeft(server):
                grace = timedelta(days=self._kernel.config.core.retention.left_server_days)
                await bot.scheduler.add(self.erase_server, server, bot.clock.now() + grace, server=server)

    async def _erase_place(self, bot: Bot, place: Id) -> None:
        try:
            await bot.privacy.erase("place", place)
        finally:
            self.erasing -= 1

    async def erase_server(self, bot: Bot, job: Job) -> datetime | None:
        # Only the process that would see the server can tell that the bot has not been invited back.
        if not self._kernel.directory.serves(job.key):
            return bot.clock.now() + timedelta(hours=1)
        if job.key not in {server.id for server in await bot.directory.servers()}:
            await bot.privacy.erase("server", job.key)
        return None

    async def expire(self, bot: Bot, job: Job) -> datetime:
        now, keep = bot.clock.now(), self._kernel.config.core.retention
        await self._kernel.transcripts.expire(old := now - timedelta(days=keep.transcript_days))
        await bot.store.execute("DELETE FROM core.blobs WHERE message IS NOT NULL AND created < $1", old)
        await bot.store.execute(
            "DELETE FROM core.receipts WHERE created < $1", now - timedelta(days=keep.receipt_days)
        )
        await bot.store.execute("DELETE FROM core.approvals WHERE expires < $1", now)
        await bot.scheduler.add(self._kernel.privacy.scrub, "", now + timedelta(days=7), replace=False)
        return now + timedelta(hours=6)

    @hookimpl
    async def export(self, bot: Bot, member: Id) -> object:
        return {
            "settings": self._kernel.settings.of_member(member),
            "conversations": await self._kernel.transcripts.of_member(member),
            "receipts": await bot.receipts.list(member=member, limit=100_000),
        }

    @hookimpl
    async def erase(self, bot: Bot, subject: Subject) -> None:
        id = subject.id
        for turn in bot.turns.running(id):
            if subject.kind == "place":
                bot.turns.stop(turn.id, "")
        await self._kernel.transcripts.forget(subject)
        await self._kernel.settings.forget(id)
        await bot.store.execute("DELETE FROM core.blobs WHERE member = $1 OR place = $1 OR server = $1", id)
        theirs = "(member = $1 OR place = $1 OR parent = $1 OR server = $1) AND outcome <> 'running'"
        # Who moderated stays on record, by id only, for as long as the server does.
        moderation = (
            "server IS NOT NULL AND server <> $1 AND effect IN ('public_action', 'destructive', 'money')"
        )
        await bot.store.execute(f"DELETE FROM core.receipts WHERE {theirs} AND NOT ({moderation})", id)
        await bot.store.execute(
            f"UPDATE core.receipts SET arguments = '{{}}', detail = '' WHERE {theirs}", id
        )

"""Server settings, and reading and reshaping a server."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta

from innkeep_sdk import Bot, Command, Id, Job, JobHandler, Subject, Tool, events, hookimpl

from . import journal
from .any_setting import my_settings, settings
from .commands import COMMANDS
from .forgetting import forget, held_on
from .looking import people, server_structure
from .named_settings import SIMPLE, block, ignore
from .reshaping import plans, server_act, server_plan
from .rosters import Rosters
from .running import ENDED, Runs, run_plan
from .watching import channels

SWEEP = timedelta(hours=6)


@hookimpl
def register_tools() -> list[Tool]:
    reshaping = [server_structure, server_act, server_plan, plans]
    return [settings, my_settings, channels, *SIMPLE, ignore, block, people, *reshaping]


@hookimpl
def register_commands() -> list[Command]:
    return COMMANDS


@hookimpl
def register_migrations() -> list[str]:
    return journal.MIGRATIONS


@hookimpl
def register_jobs() -> list[JobHandler]:
    return [run_plan, expire]


async def expire(bot: Bot, job: Job) -> datetime:
    await journal.expire(bot.store, bot.clock.now())
    return bot.clock.now() + SWEEP


@hookimpl
async def lifespan(bot: Bot) -> AsyncIterator[None]:
    bot.offer(Runs, Runs())
    bot.offer(Rosters, Rosters(bot))
    if bot.serving:
        await bot.scheduler.add(expire, "", bot.clock.now() + SWEEP, replace=False)
    yield


@hookimpl
async def observe(bot: Bot, event: events.Event) -> None:
    match event:
        case events.Signal(topic, key) if topic == ENDED and (ended := bot.need(Runs).awaited.get(key)):
            ended.set()


@hookimpl
async def export(bot: Bot, member: Id) -> object:
    return await held_on(bot, member)


@hookimpl
async def erase(bot: Bot, subject: Subject) -> None:
    await forget(bot, subject)

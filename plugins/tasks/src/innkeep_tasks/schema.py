"""The tables, and what is exported, erased and expired from them."""

from datetime import datetime, timedelta
from typing import Literal

from innkeep_sdk import Bot, Id, Job, Problem, Sql, Store, Subject, postgres_indexes

# A row's `id` is random, and is what buttons and the scheduler name. Its `number` is what its member types.
MIGRATIONS = [
    """
    CREATE TABLE tasks.reminders (
        id TEXT PRIMARY KEY, member TEXT NOT NULL, number INTEGER NOT NULL, name TEXT NOT NULL,
        place TEXT NOT NULL, parent TEXT, server TEXT, role TEXT, text TEXT NOT NULL,
        created TIMESTAMPTZ NOT NULL, due TIMESTAMPTZ NOT NULL, state TEXT NOT NULL);
    CREATE TABLE tasks.schedules (
        id TEXT PRIMARY KEY, member TEXT NOT NULL, number INTEGER NOT NULL, name TEXT NOT NULL,
        place TEXT NOT NULL, parent TEXT, server TEXT, prompt TEXT NOT NULL, cron TEXT NOT NULL,
        zone TEXT NOT NULL, ceiling TEXT NOT NULL, paused TEXT, failures INTEGER NOT NULL, run TEXT);
    CREATE TABLE tasks.jobs (
        id TEXT PRIMARY KEY, member TEXT NOT NULL, number INTEGER NOT NULL, name TEXT NOT NULL,
        place TEXT NOT NULL, parent TEXT, server TEXT, goal TEXT NOT NULL, attachments TEXT NOT NULL,
        ceiling TEXT NOT NULL, tainted BOOLEAN NOT NULL, state TEXT NOT NULL, round INTEGER NOT NULL,
        notice TEXT, created TIMESTAMPTZ NOT NULL);
    CREATE TABLE tasks.tasks (
        number BIGINT PRIMARY KEY, member TEXT NOT NULL, name TEXT NOT NULL,
        place TEXT NOT NULL, parent TEXT, server TEXT, title TEXT NOT NULL, notes TEXT NOT NULL,
        assignee TEXT, assignee_name TEXT, due TIMESTAMPTZ, steps TEXT NOT NULL, steps_done INTEGER NOT NULL,
        request TEXT, card TEXT, working BOOLEAN NOT NULL, created TIMESTAMPTZ NOT NULL, closed TIMESTAMPTZ);
    CREATE TABLE tasks.polls (
        message TEXT PRIMARY KEY, member TEXT NOT NULL, place TEXT NOT NULL, parent TEXT, server TEXT,
        question TEXT NOT NULL, created TIMESTAMPTZ NOT NULL);
    CREATE TABLE tasks.cards (
        id TEXT PRIMARY KEY, member TEXT NOT NULL, place TEXT NOT NULL, parent TEXT, server TEXT,
        card TEXT NOT NULL, tainted BOOLEAN NOT NULL, created TIMESTAMPTZ NOT NULL)
    """
]
EXPORTED = {
    "reminders": "number place text created due state",
    "schedules": "number place prompt cron zone paused",
    "jobs": "number place goal state created",
    "tasks": "number place title notes assignee due steps created closed",
    "polls": "message place question created",
    "cards": "place card created",
}
BRIEFLY, LONG = timedelta(days=7), timedelta(days=90)

Numbered = Literal["reminders", "schedules", "jobs"]


def migrations(store: Store) -> list[str]:
    first, *later = MIGRATIONS
    for table in EXPORTED:
        first += postgres_indexes(store, f"tasks.{table}", "member", "place", "parent", "server")
    return [first + postgres_indexes(store, "tasks.tasks", "assignee"), *later]


async def next_number(sql: Sql, table: Numbered, member: Id) -> int:
    """Call it under `lock_of`."""
    return int(await sql.value(f"SELECT max(number) FROM tasks.{table} WHERE member = $1", member) or 0) + 1


def lock_of(member: Id) -> str:
    return f"tasks {member}"


def check_room(held: int, most: int, what: str, cure: str) -> None:
    if held >= most:
        raise Problem(
            f"A member can have {most} {what} at most. {cure}" if most else f"No {what} are allowed."
        )


async def export(bot: Bot, member: Id) -> object:
    held = {}
    for table, names in EXPORTED.items():
        columns = names.split()
        theirs = "$1 IN (member, assignee)" if table == "tasks" else "member = $1"
        rows = await bot.store.rows(f"SELECT {', '.join(columns)} FROM tasks.{table} WHERE {theirs}", member)
        held[table] = [dict(zip(columns, row, strict=True)) for row in rows]
    return held


async def erase(bot: Bot, subject: Subject) -> None:
    """Reminders, schedules and private tasks are their member's, so they outlast the place they were made in."""
    async with bot.store.transaction() as sql:
        for table in EXPORTED:
            where = "$1 IN (member, place, parent, server)"
            if subject.kind == "place" and table in ("reminders", "schedules"):
                continue
            if subject.kind == "place" and table == "tasks":
                where += " AND server IS NOT NULL"
            await sql.execute(f"DELETE FROM tasks.{table} WHERE {where}", subject.id)
        await sql.execute(
            "UPDATE tasks.tasks SET assignee = NULL, assignee_name = NULL WHERE assignee = $1", subject.id
        )


async def expire(bot: Bot, job: Job) -> datetime:
    now = bot.clock.now()
    for table, where, kept in (
        ("reminders", "state = 'rung' AND due < $1", BRIEFLY),
        ("reminders", "state = 'missed' AND due < $1", LONG),
        ("jobs", "state <> 'running' AND created < $1", BRIEFLY),
        ("tasks", "closed < $1", LONG),
        ("polls", "created < $1", LONG),
        ("cards", "created < $1", LONG),
    ):
        await bot.store.execute(f"DELETE FROM tasks.{table} WHERE {where}", now - kept)
    return now + timedelta(days=1)

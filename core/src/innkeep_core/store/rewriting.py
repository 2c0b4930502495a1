"""Gets deleted text out of PostgreSQL's files. A plain VACUUM frees its space, but leaves its bytes."""

from contextlib import suppress
from typing import Any

import anyio
from psycopg import AsyncConnection, errors

from .statements import Unavailable

TRIES = 30
TABLES = """SELECT oid::regclass::text, pg_total_relation_size(oid) FROM pg_class
    WHERE relkind IN ('r', 'm') AND relpersistence <> 't' AND pg_has_role(relowner, 'USAGE')
    AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace) ORDER BY 2"""
# ANALYZE leaves the samples of a table that has become empty. Setting a column's type anew drops them.
STALE_SAMPLES = """SELECT format('ALTER TABLE %s ALTER %I TYPE %s', c.oid::regclass, a.attname, format_type(atttypid, atttypmod))
    FROM pg_stats s JOIN pg_class c ON c.relname = s.tablename AND c.relnamespace = quote_ident(s.schemaname)::regnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = s.attname WHERE c.oid = $1::regclass AND c.reltuples <= 0"""


async def rewrite(connection: AsyncConnection[tuple[Any, ...]], most_bytes: int) -> list[str]:
    """Returns the tables that are too large to lock for a rewrite. Give it a connection of its own."""

    async def rows(query: str, *params: object) -> list[tuple[Any, ...]]:
        return await (await connection.execute(query, params or None)).fetchall()

    async def patiently(statement: str) -> None:
        # While it waits for a lock, all others wait behind it, so it gives way soon.
        for _ in range(TRIES):
            with suppress(errors.LockNotAvailable, errors.DeadlockDetected):
                await connection.execute(statement)
                return
            await anyio.sleep(2)
        raise Unavailable("A long transaction, such as a backup, keeps the tables from being rewritten.")

    await connection.execute(
        "SELECT pg_advisory_lock(hashtextextended('rewrite', 0)); SET lock_timeout = '1500ms'"
    )
    left = []
    for table, size in await rows(TABLES):
        if size > most_bytes:
            left.append(table)
            await patiently(f"ANALYZE {table}")
            continue
        await patiently(f"VACUUM (FULL, ANALYZE) {table}")
        for (statement,) in await rows(STALE_SAMPLES, table):
            with suppress(errors.FeatureNotSupported):  # A view or a generated column rests on it.
                await patiently(statement)
    await patiently("VACUUM FULL pg_statistic")
    with suppress(errors.InsufficientPrivilege):
        await connection.execute("SELECT pg_switch_wal()")
        await connection.execute("CHECKPOINT")
    return left

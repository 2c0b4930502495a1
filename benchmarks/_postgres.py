"""A PostgreSQL server with its default settings, so that every commit reaches the disk."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

import psutil
from innkeep_sdk.testing.postgres import Postgres, programs, running


def durable_postgres() -> AbstractContextManager[Postgres]:
    """The build with pgvector that the tests use, else any."""
    preferred = Path(os.environ.get("INNKEEP_TEST_PGVECTOR_BIN") or "/var/tmp/innkeep-tests/pgvector/bin")
    if not (found := preferred if preferred.is_dir() else programs()):
        raise SystemExit("Install PostgreSQL, or run .ci/setup.d/search.sh.")
    return running(found)


def processor_seconds(server: Postgres) -> float:
    """Of all its processes, those that have ended too."""
    head = psutil.Process(int((server.files / "postmaster.pid").read_text().split()[0]))
    return sum(sum(one.cpu_times()[:4]) for one in (head, *head.children()))

"""pytest fixtures, loaded by entry point."""

from collections.abc import Iterator
from importlib.util import find_spec

import pytest

from .postgres import Postgres, programs, running


@pytest.fixture(scope="session")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    if not (found := programs()) or not find_spec("psycopg"):
        pytest.skip("Install PostgreSQL (apt install postgresql) and innkeep-core[postgres].")
    with running(found, "-c fsync=off") as server:
        yield server


@pytest.fixture(params=["duckdb", "postgres"])
def store_url(request: pytest.FixtureRequest) -> str | None:
    """Runs the test on both stores. Pass it to `open_inn`."""
    if request.param == "duckdb":
        return None
    server: Postgres = request.getfixturevalue("postgres")
    return server.new_database()

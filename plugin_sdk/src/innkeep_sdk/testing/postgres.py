"""A PostgreSQL server for tests and benchmarks."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


class Postgres:
    """A real server on a Unix socket in a temporary folder."""

    def __init__(self, programs: Path, folder: Path, settings: str = "") -> None:
        self._programs, self._folder, self._settings = programs, folder, settings
        self.files = folder / "data"
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self._run(
            "initdb", "--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "-Uinn", "data"
        )

    def _run(self, program: str, *arguments: str) -> None:
        command = [str(self._programs / program), *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)

    def start(self) -> None:
        options = f"-k {self._folder} -h '' {self._settings}"
        self._run("pg_ctl", "start", "--wait", "-Ddata", "--log=log", "-o", options)

    def stop(self) -> None:
        self._run("pg_ctl", "stop", "--wait", "-Ddata", "--mode=immediate")

    def new_database(self) -> str:
        """Returns its URL."""
        name = f"inn_{uuid4().hex}"
        self._run("createdb", f"--host={self._folder}", "-Uinn", name)
        return f"postgresql://inn@/{name}?host={self._folder}"


def programs() -> Path | None:
    """The folder in `INNKEEP_TEST_POSTGRES_BIN`, else Debian's place, else PATH."""
    folders = [os.environ.get("INNKEEP_TEST_POSTGRES_BIN"), *Path("/usr/lib/postgresql").glob("*/bin")]
    path = os.pathsep.join([*(str(folder) for folder in folders if folder), os.environ["PATH"]])
    initdb = shutil.which("initdb", path=path)
    return Path(initdb).resolve().parent if initdb else None


@contextmanager
def running(programs: Path, settings: str = "") -> Iterator[Postgres]:
    """`settings` are options of the server, such as `-c fsync=off`."""
    with tempfile.TemporaryDirectory(prefix="pg") as folder:
        server = Postgres(programs, Path(folder), settings)
        server.start()
        try:
            yield server
        finally:
            server.stop()

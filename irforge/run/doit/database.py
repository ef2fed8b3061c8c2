"""The backend in which doit saves its tasks' values. pyproject.toml registers it as doit's plug-in `irforge`."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any

from doit.dependency import Dependency

FILE = "doit.sqlite"


class Database:
    """Reads doit's SQLite table at the start of a run, and writes the rows that changed at its end.

    doit's own backend would lock the file from the first failure onwards, and end the run on any fault. Here builds can
    share the file. A row that is damaged or cannot be written only makes its task check the store again.
    """

    desc = "SQLite, which several builds can share"

    def __init__(self, name: str, codec: Any, *, module_name: str | None = None) -> None:
        self.name, self._codec = name, codec
        self.rows: dict[str, dict[str, Any]] = {}
        self._changed: set[str] = set()
        for task_id, data in self._read():
            with contextlib.suppress(ValueError, AttributeError, RecursionError):
                if isinstance(row := codec.decode(data.decode()), dict):
                    self.rows[task_id] = row

    def in_(self, task_id: str) -> bool:
        return task_id in self.rows

    def get(self, task_id: str, dependency: str) -> Any:
        return self.rows.get(task_id, {}).get(dependency)

    def set(self, task_id: str, dependency: str, value: Any) -> None:
        self.rows.setdefault(task_id, {})[dependency] = value
        self._changed.add(task_id)

    def remove(self, task_id: str) -> None:
        self.rows.pop(task_id, None)
        self._changed.add(task_id)

    def remove_all(self) -> None:
        self._changed.update(self.rows)
        self.rows.clear()

    def dump(self) -> None:
        if not self._changed:
            return
        kept = [(task_id, self._codec.encode(self.rows[task_id])) for task_id in self._changed & self.rows.keys()]
        with contextlib.suppress(OSError, sqlite3.Error):
            Path(self.name).parent.mkdir(parents=True, exist_ok=True)
            with self._connect() as connection, connection:
                connection.execute("pragma synchronous = off")
                connection.execute(
                    "create table if not exists doit (task_id text not null primary key, task_data json)"
                )
                connection.executemany("delete from doit where task_id = ?", zip(self._changed))
                connection.executemany("insert into doit values (?, ?)", kept)

    def _connect(self) -> contextlib.closing[sqlite3.Connection]:
        return contextlib.closing(sqlite3.connect(self.name, timeout=60))

    def _read(self) -> list[tuple[str, bytes]]:
        """Return the saved rows. A damaged file is removed, so that the next write starts a new one."""
        if not Path(self.name).exists():
            return []
        try:
            with self._connect() as connection:
                if connection.execute("pragma quick_check").fetchone() == ("ok",):
                    return connection.execute("select task_id, cast(task_data as blob) from doit").fetchall()
        except sqlite3.OperationalError:  # It is locked, unreadable or still empty.
            return []
        except (sqlite3.DatabaseError, UnicodeError):
            pass
        with contextlib.suppress(OSError):
            Path(self.name).unlink()
        return []


def open_database(state: Path) -> Any:
    return Dependency(Database, str(state / FILE))


def read_stamps(state: Path) -> dict[str, Any]:
    """Return each task's saved stamp, for commands that run outside doit."""
    database = open_database(state)
    return {task_id: database.get_values(task_id).get("stamp") for task_id in database.backend.rows}

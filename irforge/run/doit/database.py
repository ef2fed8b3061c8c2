"""doit's own database, which for irforge holds nothing that cannot be found again in the store."""

import contextlib
import json
import sqlite3
from pathlib import Path
from typing import Any

import msgspec

IN_MEMORY = ":memory:"


class Codec:
    """A damaged row reads as that of a task that has never run."""

    encode = staticmethod(json.dumps)

    @staticmethod
    def decode(data: str | bytes) -> dict[str, Any]:
        with contextlib.suppress(msgspec.DecodeError, UnicodeError, TypeError):
            return msgspec.json.decode(data, type=dict)
        with contextlib.suppress(ValueError, TypeError, RecursionError):  # A user's task may return NaN.
            return row if isinstance(row := json.loads(data), dict) else {}
        return {}


def usable_database(state: Path) -> str:
    """The database's path. A damaged one is started afresh, and where none can be written the run does without."""
    path = state / "doit.sqlite"
    for _ in range(2):
        try:
            state.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(path, timeout=60)) as connection:
                connection.execute(
                    "create table if not exists doit (task_id text not null primary key, task_data json)"
                )
                if connection.execute("pragma quick_check").fetchone() == ("ok",):
                    connection.execute("begin immediate")  # Fails on a read-only database.
                    return str(path)
        except (OSError, sqlite3.OperationalError):
            break
        except (sqlite3.DatabaseError, UnicodeError):
            pass
        with contextlib.suppress(OSError):
            path.unlink()
    return IN_MEMORY


def read_stamps(state: Path) -> dict[str, Any]:
    """Each task's saved stamp, for commands that run outside doit."""
    path = state / "doit.sqlite"
    with contextlib.suppress(sqlite3.Error, ValueError):
        if path.exists():
            with contextlib.closing(sqlite3.connect(path)) as connection:
                rows = connection.execute("select task_id, cast(task_data as blob) from doit").fetchall()
            return {task: Codec.decode(data).get("_values_:", {}).get("stamp") for task, data in rows}
    return {}


def share(manager: Any) -> None:
    """Lets several builds use the database at once, and keeps a failure to write it from ending the run."""
    if not (database := getattr(manager.backend, "_conn", None)):
        return
    database.execute("pragma busy_timeout = 60000")
    database.execute("pragma synchronous = off")
    # doit would read each task's row in a transaction of its own.
    rows = database.execute("select task_id, cast(task_data as blob) as data from doit")
    manager.backend._cache.update((row["task_id"], Codec.decode(row["data"])) for row in rows)
    remove, close = manager.remove, manager.close

    def remove_and_commit(task: str) -> None:
        # doit deletes a failed task's row, and would hold the write lock until its run ends.
        with contextlib.suppress(sqlite3.Error):
            remove(task)
            database.commit()

    def close_if_possible() -> None:
        with contextlib.suppress(sqlite3.Error):
            close()

    manager.remove, manager.close = remove_and_commit, close_if_possible

"""The backend in which doit saves stamps and the values of a user's tasks."""

import contextlib
import sqlite3

import pytest
from doit.dependency import Dependency, SqliteDB
from doit.task import Task

from irforge.run.doit.database import FILE, open_database, read_stamps

pytestmark = pytest.mark.tier("quick")


def save(database, *names):
    for name in names:
        task = Task(name, None)
        task.values = {"stamp": name.upper()}
        database.save_success(task)
    database.close()


def test_it_reads_what_doits_own_backend_wrote(tmp_path):
    save(Dependency(SqliteDB, str(tmp_path / FILE)), "a", "b")
    assert read_stamps(tmp_path) == {"a": "A", "b": "B"}


def test_a_failure_locks_no_other_build_out_and_each_keeps_the_others_rows(tmp_path):
    save(open_database(tmp_path), "failing", "kept")
    first, second = open_database(tmp_path), open_database(tmp_path)
    first.remove("failing")
    save(second, "b")
    save(first, "a")
    assert read_stamps(tmp_path) == {"kept": "KEPT", "a": "A", "b": "B"}
    first = open_database(tmp_path)
    first.remove_all()
    first.close()
    assert not read_stamps(tmp_path)


@pytest.mark.parametrize("row", ["{", "[]", b"\xff", None])
def test_a_damaged_row_is_a_task_that_never_ran(tmp_path, row):
    save(open_database(tmp_path), "a", "b")
    with contextlib.closing(sqlite3.connect(tmp_path / FILE)) as connection, connection:
        connection.execute("update doit set task_data = ? where task_id = 'a'", [row])
    assert read_stamps(tmp_path) == {"b": "B"}


def test_a_damaged_file_starts_afresh_and_one_that_cannot_be_written_ends_no_run(tmp_path):
    (tmp_path / FILE).write_bytes(b"no database" * 100)
    save(open_database(tmp_path), "a")
    assert read_stamps(tmp_path) == {"a": "A"}
    save(open_database(tmp_path / FILE / "below a file"), "a")

"""The `release` task. It is no stage: it is one task for the whole project, and runs only when it is asked for."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from doit.exceptions import InvalidCommand, TaskFailed

from irforge.base.errors import ConfigError, IrforgeError
from irforge.run.build import Build
from irforge.run.doit.threads import in_this_process
from irforge.stages.table import STAGES

if TYPE_CHECKING:
    from irforge.run.release.releasing import Releaser

NAME = "release"
DOC = "Validate, then pack what passed as a bundle; it takes version="
_MARK = {"irforge": NAME}


def is_release(doit_task: Any) -> bool:
    """Tell irforge's release from any other task, such as a `release` of the user's own."""
    return bool(doit_task.meta == _MARK)


class ReleaseTask:
    def __init__(self, build: Build, before: Callable[[], object]) -> None:
        self._build = build
        self._releaser: Releaser | None = None
        self.messages: list[str] = []
        """The lines to show last, where the build's summary cannot push it off the screen."""

        def create() -> dict[str, Any]:
            before()
            version = build.settings.version
            return {
                "doc": DOC,
                "actions": [in_this_process(self._run)],
                "task_dep": list(STAGES),
                "targets": [str(build.places.bundle(version))] if version else [],
                "io": {"capture": False},
                "meta": _MARK,
            }

        create.basename = NAME  # type: ignore[attr-defined]
        self.create_doit_tasks = create

    def prepare(self) -> "Releaser":
        from irforge.run.release.releasing import Releaser

        try:
            self._releaser = self._releaser or Releaser(self._build, self.messages.append)
        except ConfigError as error:
            raise InvalidCommand(str(error)) from None
        return self._releaser

    def _run(self, doit_task: Any) -> Any:
        try:
            self.prepare().run()
        except IrforgeError as error:
            return TaskFailed(str(error))
        except OSError as error:
            where = error.filename or self._build.places.cache
            return TaskFailed(f"Nothing was released. {where}: {error.strerror}. Free some space or allow it.")
        return None

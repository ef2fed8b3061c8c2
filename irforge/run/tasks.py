"""The tasks of a build: the table of stages, applied to the models that were chosen."""

import functools

from msgspec import Struct

from irforge.spec.manifest.model import Deployment, Model, Target, Variant
from irforge.spec.selection import Chosen
from irforge.stages.table import STAGES, Stage, up_to


class Task(Struct, frozen=True, eq=False):
    """One stage of one model, at one precision and perhaps for one target."""

    stage_name: str
    name: str
    model: Model
    precision: str
    target: Target | None = None
    needs: "tuple[Task | list[Task], ...]" = ()
    """For each stage that its stage needs, the one earlier task or all that it gathers."""
    unlisted: bool = False
    """Whether the command line asked for this target, although the model has targets of its own and not this one."""

    @property
    def stage(self) -> Stage:
        return STAGES[self.stage_name]

    @property
    def variant(self) -> Variant:
        return (
            Deployment(self.model, self.precision, self.target) if self.target else Variant(self.model, self.precision)
        )

    @property
    def earlier(self) -> list["Task"]:
        return [task for need in self.needs for task in (need if isinstance(need, list) else [need])]

    @property
    def waits_for(self) -> list["Task"]:
        """The earlier tasks that no other of them needs."""
        if self.unlisted or not self.needs:
            return []
        nearest = _nearest(self.stage.needs)
        return [task for task in self.earlier if task.stage_name in nearest]


@functools.cache
def _nearest(needs: tuple[str, ...]) -> set[str]:
    return set(needs) - {name for need in needs for name in up_to(need) if name != need}


def _tasks_for(chosen: Chosen, before: list[str], each: list[str], after: list[str]) -> list[Task]:
    model, precision, targets = chosen
    made: dict[tuple[str, str | None], Task] = {}

    def needed(stage_name: str, target: Target | None) -> Task | list[Task]:
        if stage_name not in each:
            return made[stage_name, None]
        return (
            made[stage_name, target.name]
            if target
            else [made[stage_name, t.name] for t, unlisted in targets if not unlisted]
        )

    def add(stage_names: list[str], target: Target | None = None, unlisted: bool = False) -> None:
        tail = f":{model.name}:{precision}" + (f":{target.folder}" if target else "")
        for stage_name in stage_names:
            alone = target and STAGES[stage_name].needs_nothing(target, precision)
            needs = () if alone else tuple([needed(need, target) for need in STAGES[stage_name].needs])
            made[stage_name, target.name if target else None] = Task(
                stage_name, stage_name + tail, model, precision, target, needs, unlisted
            )

    add(before)
    for target, unlisted in targets:
        add(each, target, unlisted)
    add(after)
    return list(made.values())


def tasks_of(chosen: list[Chosen]) -> list[Task]:
    """Return the tasks. Each target's stay together, after those that they need and before any that gather them."""
    each = [stage_name for stage_name, stage in STAGES.items() if stage.per == "target"]
    before = [stage_name for stage_name in STAGES if not set(up_to(stage_name)) & set(each)]
    after = [stage_name for stage_name in STAGES if stage_name not in before + each]
    return [task for choice in chosen for task in _tasks_for(choice, before, each, after)]

"""The tasks of a build: the table of stages, applied to the models that were chosen."""

import functools

from msgspec import Struct

from irforge.spec.manifest.model import Deployment, Model, Target, Variant
from irforge.spec.selection import Chosen
from irforge.stages.table import STAGES, Stage, up_to


class Work(Struct, frozen=True, eq=False):
    """One task."""

    step: str
    name: str
    model: Model
    precision: str
    target: Target | None = None
    needs: "tuple[Work | list[Work], ...]" = ()
    """For each stage that its own needs: the one task, or all that it gathers."""
    unlisted: bool = False
    """The command line asked for this target, but the model has targets of its own and it is not among them."""

    @property
    def stage(self) -> Stage:
        return STAGES[self.step]

    @property
    def variant(self) -> Variant:
        return (
            Deployment(self.model, self.precision, self.target) if self.target else Variant(self.model, self.precision)
        )

    @property
    def earlier(self) -> list["Work"]:
        return [work for need in self.needs for work in (need if isinstance(need, list) else [need])]

    @property
    def waits_for(self) -> list["Work"]:
        """Those of the earlier tasks that no other of them needs."""
        if self.unlisted or not self.needs:
            return []
        nearest = _nearest(self.stage.needs)
        return [work for work in self.earlier if work.step in nearest]


@functools.cache
def _nearest(needs: tuple[str, ...]) -> set[str]:
    return set(needs) - {name for need in needs for name in up_to(need) if name != need}


def _of_one(chosen: Chosen, before: list[str], each: list[str], after: list[str]) -> list[Work]:
    model, precision, targets = chosen
    made: dict[tuple[str, str | None], Work] = {}

    def needed(step: str, target: Target | None) -> Work | list[Work]:
        if step not in each:
            return made[step, None]
        return made[step, target.name] if target else [made[step, t.name] for t, unlisted in targets if not unlisted]

    def add(steps: list[str], target: Target | None = None, unlisted: bool = False) -> None:
        tail = f":{model.name}:{precision}" + (f":{target.folder}" if target else "")
        for step in steps:
            alone = target and STAGES[step].needs_nothing(target, precision)
            needs = () if alone else tuple([needed(need, target) for need in STAGES[step].needs])
            made[step, target.name if target else None] = Work(
                step, step + tail, model, precision, target, needs, unlisted
            )

    add(before)
    for target, unlisted in targets:
        add(each, target, unlisted)
    add(after)
    return list(made.values())


def tasks_of(chosen: list[Chosen]) -> list[Work]:
    """Each target's tasks stay together, after those that they need and before any that gather them."""
    each = [step for step, stage in STAGES.items() if stage.per == "target"]
    before = [step for step in STAGES if not set(up_to(step)) & set(each)]
    after = [step for step in STAGES if step not in before + each]
    return [work for one in chosen for work in _of_one(one, before, each, after)]

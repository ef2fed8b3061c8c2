"""The tasks of a build: the table of stages, applied to the models that were chosen."""

import functools

from msgspec import Struct

from irforge.rules.stages import STAGES, Stage, up_to
from irforge.spec.manifest.model import Deployment, Model, Target, Variant
from irforge.spec.selection import Chosen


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
    def after(self) -> "Work | None":
        """The task just before, as plug-ins for irforge 0.1 know it."""
        return next(iter(self.waits_for), None)

    @property
    def waits_for(self) -> list["Work"]:
        """Those of the earlier tasks that no other of them needs."""
        return [] if self.unlisted else [work for work in self.earlier if work.step in _nearest(self.stage.needs)]


@functools.cache
def _nearest(needs: tuple[str, ...]) -> set[str]:
    return set(needs) - {name for need in needs for name in up_to(need) if name != need}


def _of_one(chosen: Chosen) -> list[Work]:
    model, precision, targets = chosen
    made: dict[tuple[str, str | None], Work] = {}

    def needed(step: str, target: Target | None) -> Work | list[Work]:
        if STAGES[step].per == "precision":
            return made[step, None]
        return made[step, target.name] if target else [made[step, t.name] for t, unlisted in targets if not unlisted]

    for step, stage in STAGES.items():
        for target, unlisted in targets if stage.per == "target" else [(None, False)]:
            name = f"{step}:{model.name}:{precision}" + (f":{target.folder}" if target else "")
            needs = tuple(needed(need, target) for need in stage.needs)
            made[step, target.name if target else None] = Work(step, name, model, precision, target, needs, unlisted)
    # Each target's tasks stay together, after those that they need and before any that gather them.
    places = {target.name: index for index, (target, _) in enumerate(targets)}

    def place(work: Work) -> int:
        return places[work.target.name] if work.target else len(places) if any(map(_fans_out, up_to(work.step))) else -1

    return sorted(made.values(), key=place)


def _fans_out(step: str) -> bool:
    return STAGES[step].per == "target"


def tasks_of(chosen: list[Chosen]) -> list[Work]:
    return [work for one in chosen for work in _of_one(one)]

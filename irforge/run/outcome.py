"""How a task ended: one entry of last-run.json."""

from typing import Any, Literal

from msgspec import Struct

from irforge.run.about import About, Trial

Status = Literal["built", "restored", "up-to-date", "failed", "skipped"]


class Outcome(Struct, omit_defaults=True, kw_only=True):
    step: str
    model: str
    precision: str
    target: str | None
    status: Status
    reason: str
    seconds: float
    outputs: list[str]
    """The paths of its outputs, relative to the manifest."""
    evidence: Literal["device", "proxy", "none"] | None = None
    ran_on: Literal["device", "emulator", "cpu"] | None = None
    metrics: dict[str, int | float | None] | None = None
    source_metrics: dict[str, int | float | None] | None = None
    """The same metrics for the source model."""
    notes: list[str] = []
    """Warnings, and choices that irforge made."""
    size: int | None = None
    """The size of the outputs in bytes."""
    log: str | None = None
    detail: dict[str, Any] | None = None
    """What the HTML report needs: tolerances, and the stored file that holds plots and pictures."""
    artifact: About | None = None
    trial: Trial | None = None
    candidate_of: str | None = None
    objective: str | None = None
    lost: bool = False
    """Whether it is a candidate that failed. That counts as skipped, so long as a rival passes."""
    blameless: bool = False
    """Whether it failed for a fault of irforge or of the machine, and so says nothing of the model."""

    @property
    def passed(self) -> bool:
        return self.status not in ("failed", "skipped")

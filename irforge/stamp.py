"""What a task that passed leaves in doit's database: enough to see that it is up to date, or to say what changed."""

from typing import TYPE_CHECKING, Any

import msgspec

from irforge import probes
from irforge.engine.hashes import UNSETTLED
from irforge.files import digest_of
from irforge.frameworks import SOURCE_KEYS
from irforge.lockfile import Record
from irforge.outcome import Outcome, Status
from irforge.selection import Work

if TYPE_CHECKING:
    from irforge.context import Build

# These follow from the model, so they are named only when nothing else explains a rebuild.
_DERIVED = ("option signature", "option tensors", "option form", "option names", "option shapes")


class Stamp(msgspec.Struct, array_like=True):
    fingerprint: str
    watched: dict[str, str]
    facts: dict[str, str]
    outcome: Outcome
    lock: Record | None

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    def objection(self, build: "Build", work: Work) -> str | None:
        """Why the task must be looked at again. Only file times are read, so it may yet prove unchanged."""
        if self.fingerprint != build.fingerprint(work):
            return "its settings, or irforge itself, changed"
        for probe, reading in self.watched.items():
            if reading == UNSETTLED or probes.read(build, probe) != reading:
                return f"{probe.replace(':', ' ', 1)} may have changed"
        return None


_DECODER = msgspec.json.Decoder(Stamp)


def decode(text: Any) -> Stamp | None:
    try:
        return _DECODER.decode(text)
    except (msgspec.DecodeError, TypeError):
        return None


def explain(previous: Stamp | None, facts: dict[str, str], *, partial: bool = False) -> str | None:
    """A sentence on what changed since the last build, or None if nothing did. `partial`: facts may be missing."""
    if previous is None:
        return "No earlier build is recorded."
    old = previous.facts
    changed = [name for name in facts if old.get(name) != facts[name]]
    if not partial:
        changed += [name for name in old if name not in facts and name.startswith("option")]
    changed = [name for name in changed if name not in _DERIVED] or changed
    changed = list(dict.fromkeys("irforge itself" if name.startswith("irforge's") else name for name in changed))
    if not changed:
        return None
    more = f" and {len(changed) - 3} more" if len(changed) > 3 else ""
    return f"Changed: {', '.join(changed[:3])}{more}."


def options_digest(work: Work) -> str:
    """For models.lock: the settings that shape a task's artifact."""
    table = work.model.table
    parts: list[Any] = [[getattr(table, key) for key in SOURCE_KEYS[work.model.framework]]]
    parts += [work.model.params, table.converter, work.precision]
    if work.precision == "INT8":
        parts += [table.calibration, table.validate, table.inputs]
    if work.target:
        options = msgspec.structs.replace(work.target.options, optional=False, evidence=None)
        parts += [work.target.device, options, work.target.config, [(i.name, i.layout) for i in table.inputs]]
        parts += [table.rescale] if table.rescale else []
    return digest_of(parts)


def outcome_of(work: Work, status: Status, reason: str, **fields: Any) -> Outcome:
    blank: dict[str, Any] = {"seconds": 0.0, "outputs": []}
    blank |= {"evidence": "none", "metrics": {}} if work.step == "validate" else {}
    return Outcome(
        step=work.step,
        model=work.model.name,
        precision=work.precision,
        target=work.target.name if work.target else None,
        status=status,
        reason=reason,
        **(blank | fields),
    )

"""A model's `candidates`: each is a layer over its table, and becomes a model of its own."""

from msgspec.structs import replace

from irforge.spec.manifest import layers
from irforge.spec.manifest.model import Model, name_problem
from irforge.spec.manifest.problems import Problems

_SHARED = ("validate", "objective", "candidates", "baseline", "extends")
"""The keys that are the same for all candidates, so that they can be ranked."""


def tables(name: str, table: layers.Raw, sources: list[tuple[str, ...]], problems: Problems) -> dict[str, layers.Raw]:
    """Return the whole table of each candidate, by its name."""
    listed, whole = table.get("candidates"), {}
    if not isinstance(listed, dict) or not all(isinstance(keys, dict) for keys in listed.values()):
        if listed is not None:
            problems.add(["models", name, "candidates"], "give each a table, such as candidates.small = { … }.")
            del table["candidates"]
        return {}
    if listed and "objective" not in table:
        problems.add(["models", name, "candidates"], 'say how to choose: objective = "smallest" or "fastest".')
    shared = {key: value for key, value in table.items() if key != "candidates"}
    for candidate, keys in listed.items():
        path = ["models", name, "candidates", candidate]
        if problem := name_problem(candidate) or name_problem(f"{name}@{candidate}"):
            problems.add(path, problem)
        for key in keys.keys() & _SHARED:
            problems.add([*path, key], "all candidates share this, so that they can be ranked. Move it to the model.")
        layer = layers.tidy({key: value for key, value in keys.items() if key not in _SHARED}, path, problems)
        whole[candidate] = layers.flatten([candidate], {candidate: layer}, shared, sources)
    return whole


def as_rivals(name: str, models: list[Model], plain: Model | None) -> list[Model]:
    """Return the models as candidates of one. `plain` is that model without any candidate's keys, if it is whole."""
    held_out = tuple(calibration for model in models for calibration in model.held_out)
    standards: list[Model] = []
    for model in filter(None, [plain, *models]):
        if all(model.setup != other.setup for other in standards):
            standards.append(replace(model, candidate_of=name, held_out=held_out))
    several = tuple(standards) if standards[1:] else ()
    return [replace(model, candidate_of=name, held_out=held_out, standards=several) for model in models]

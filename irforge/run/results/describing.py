"""Says, from what a task observed, what its artifact was made from and how it was validated."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from irforge.base.files import digest_of
from irforge.base.redact import redact
from irforge.engine.action import Action
from irforge.run.about import About, Stream, Trial
from irforge.run.recorder import Recorder
from irforge.spec.manifest.model import Model, Target, resolve_path

_TOLD_ELSEWHERE = {"extends", "mo_params", "mo_flags", "batch", "precisions", "targets", "device_config", "objective"}
_OF_NO_EFFECT = {"candidates", "baseline", "description", "license", "license_file", "timeout", "converted_model_dir"}


def _given(value: Any) -> Any:
    """Return a value as plain data, without what is at its default."""
    if isinstance(value, msgspec.Struct):
        config, defaults = value.__struct_config__, value.__struct_defaults__
        padded = [msgspec.NODEFAULT] * (len(value.__struct_fields__) - len(defaults)) + list(defaults)
        fields = ((name, getattr(value, name)) for name in value.__struct_fields__)
        given = {name: _given(item) for (name, item), usual in zip(fields, padded, strict=True) if item != usual}
        return ({config.tag_field: config.tag} if config.tag_field else {}) | _present(given)
    if isinstance(value, dict):
        return _present({key: _given(item) for key, item in value.items()})
    return [_given(item) for item in value] if isinstance(value, list) else value


def _present(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value not in (None, [], {})}


def _flat(prefix: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in sorted(value.items()):
            yield from _flat(f"{prefix}.{key}" if prefix else key, item)
    else:
        text = msgspec.json.encode(value, order="sorted").decode()
        yield prefix, redact(text) if "://" in text else text


def options(model: Model, target: Target) -> dict[str, str]:
    table = {key: value for key, value in _given(model.table).items() if key not in _TOLD_ELSEWHERE | _OF_NO_EFFECT}
    table |= {"mo_params": _given(model.params), "device_config": target.config}
    table["target"] = {key: value for key, value in _given(target.options).items() if key != "device_config"}
    return dict(_flat("", table))


def _sources(recorder: Recorder) -> dict[str, str]:
    """Return the sources' hashes. A download goes by its URL and a plug-in's file by its name, as on every machine."""
    downloads = os.path.join(recorder.label(recorder.build.places.cache / "downloads"), "")
    kept = (pair for pair in sorted(recorder.sources.items()) if not pair[0].startswith(downloads))
    return {label.rpartition("site-packages/")[2]: digest for label, digest in kept}


def about(recorder: Recorder, known: dict[str, Any]) -> About:
    target = recorder.task.target
    assert target
    fields = {
        "device": str(target.device),
        "sources": _sources(recorder),
        "options": options(recorder.task.model, target),
    }
    return msgspec.convert(known | fields | {"toolchains": dict(sorted(recorder.identities.items()))}, About)


def scoring(recorder: Recorder) -> Action[Any] | None:
    """Return the action that read the artifact's outputs for its verdict."""
    asked = recorder.actions.get(recorder.made.report.figures.origin or "") if recorder.made.report else None
    return asked[0] if asked else None


def trial(recorder: Recorder) -> Trial:
    files = action.inputs if (action := scoring(recorder)) else {}
    streams = {name: Stream(file.digest, file.size) for name, file in files.items()}
    inputs, validate = streams.get("streams/inputs.stream"), recorder.task.model.validate
    data: object = validate.data or inputs
    if isinstance(validate.data, str):
        label = recorder.label(resolve_path(recorder.build.manifest.root, validate.data))
        digest = recorder.sources.get(label)  # The samples of one file are named after it.
        data = [digest, os.path.basename(label)] if digest else recorder.sources.get(f"{label}/") or inputs
    timing, timed = next((pair for pair in recorder.actions.values() if pair[0].alone), (None, None))
    earlier, spread = recorder.earlier("compile").sources, timed and timed.data.get("spread_ms")
    return Trial(
        data=digest_of([data, validate.hop])[:16],
        sources={label: digest for label, digest in _sources(recorder).items() if label not in earlier},
        inputs=inputs,
        outputs=streams.get("streams/outputs.stream"),
        spread_ms=(spread[0], spread[-1]) if spread else None,
        machine=digest_of(timing.host)[:16] if timing and timing.host else None,
    )


def lower_is_better(recorder: Recorder, names: Iterable[str]) -> list[str]:
    """Return the names of the metrics that should be low. One with no name of its own starts with its type."""
    lower = [metric for metric in recorder.task.model.validate.metrics if not metric.kind.higher_is_better]
    return [
        name
        for name in names
        if any(name == metric.name if metric.name else name.startswith(metric.type) for metric in lower)
    ]

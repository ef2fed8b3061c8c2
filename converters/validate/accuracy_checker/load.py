"""Checks a configuration without its data, so that a fault in a metric shows before a long run."""

from typing import Any

from ...contracts import Told
from . import library
from .contracts import CHECKER_LOAD, Configured, Loaded
from .failing import Doing, warnings_into
from .failures import CheckerRefused
from .launcher import Launcher, sections


class _NoData(library.dataset.Dataset):  # type: ignore[misc]
    """Stands for any data set with two classes."""

    labels = {0: "background", 1: "object"}
    metadata = {"label_map": labels, "background_label": 0}

    def __len__(self) -> int:
        return 1


def _components(launcher: dict[str, Any], dataset: dict[str, Any]) -> list[tuple[Any, dict[str, Any], str]]:
    """Return each component's kind, its options, and the key that names it."""

    def listed(kind: Any, entries: Any) -> list[tuple[Any, dict[str, Any], str]]:
        return [(kind, dict(entry) if isinstance(entry, dict) else {"type": entry}, "type") for entry in entries or ()]

    components = listed(library.readers.BaseReader, [dataset.get("reader", "opencv_imread")])
    if "annotation_conversion" in dataset:
        components.append((library.converters.BaseFormatConverter, dataset["annotation_conversion"], "converter"))
    components += listed(library.preprocessor.Preprocessor, dataset.get("preprocessing"))
    components += listed(library.adapters.Adapter, filter(None, [launcher.get("adapter")]))
    components += listed(library.postprocessor.Postprocessor, dataset.get("postprocessing"))
    return components + listed(library.metrics.Metric, dataset.get("metrics"))


def _build(kind: Any, options: dict[str, Any], key: str, launcher: Launcher, dataset: _NoData) -> None:
    name = options[key]
    if kind is library.readers.BaseReader:
        kind.provide(name, None, options, postpone_data_source=True)
    elif kind is library.adapters.Adapter:
        library.adapters.create_adapter(options, launcher, dataset)
    elif kind is library.metrics.Metric:
        kind.provide(name, options, dataset, options.get("name", name), state={})
    elif kind is library.preprocessor.Preprocessor:
        kind.provide(name, config=options, name=name)
    elif kind is library.postprocessor.Postprocessor:
        kind.provide(name, config=options, name=name, meta=dataset.metadata, state={})
    else:
        kind.provide(name, options)


@CHECKER_LOAD.serve
def run(request: Configured) -> Loaded:
    library.config.PathField.validate = library.config.BaseField.validate  # Whether a path exists is for later.
    doing, unbuilt = Doing(), {}
    notes: list[Told] = []
    with warnings_into(notes):
        with doing("reading the launcher"):
            launcher_config, dataset_config = sections(request)
            launcher = Launcher(launcher_config, request["signature"])
            launcher.feeder()
        with doing("reading the data set"):
            dataset = _NoData(dataset_config, delayed_annotation_loading=True)
            components = _components(launcher_config, dataset_config)
        for kind, options, key in components:
            what = f"{kind.__provider_type__.replace('_', ' ')} {options.get(key)}"
            with doing(f"reading the {what}"):
                provider = kind.resolve(options.get(key))
                if kind is not library.readers.BaseReader:
                    provider.validate_config(options)
            try:
                with doing(what):
                    _build(kind, options, key, launcher, dataset)
            except CheckerRefused as refusal:
                unbuilt[what] = refusal.text
    return {"unbuilt": unbuilt, "notes": notes}

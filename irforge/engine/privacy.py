"""Tells which results are made of the user's data, and so stay on this machine unless the manifest shares them.

Data enters through the few actions that read it. Whatever an action makes from private files is private too, except
for a model that was calibrated on them. Generated samples come from no file, so they are not private.
"""

import os
from typing import Any, NamedTuple

from irforge.engine.action import Action, File
from irforge.engine.store.entry import Entry

CI_VARIABLES = ("CI", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION")


def in_ci() -> bool:
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in CI_VARIABLES)


def brings_data(action: Action[Any], name: str, file: File) -> bool:
    """Tell whether an input is data in itself. A stream of unknown origin, as a saved report names, may be."""
    if action.privacy == "reads data" and name.startswith("data/"):
        return True
    return name.endswith(".stream") and not file.origin


class Private(NamedTuple):
    """What must stay on this machine, of a result that was made from the user's data."""

    whole: bool = True
    """Whether even its entry is kept back, as for a download or the predictions for each picture."""
    has_model: bool = False

    @classmethod
    def of(cls, action: Action[Any]) -> "Private":
        return cls(whole=action.privacy == "never shared", has_model=action.privacy == "makes a model")

    def files(self, entry: Entry) -> set[str]:
        """Return the files' hashes. An empty file tells nothing, and equals the weights of a model with none."""
        data = (f for name, f in entry.files.items() if not self.has_model or name.endswith((".stream", "detail.json")))
        return {file.digest for file in data if file.size}

    def public(self, entry: Entry) -> Entry | None:
        return None if self.whole else Entry(entry.files, without_pictures(entry.data))


def without_pictures(value: Any) -> Any:
    """Return a result or a report's figures with None for each picture, which is always under the key `png`."""
    if isinstance(value, dict):
        return {key: None if key == "png" else without_pictures(item) for key, item in value.items()}
    return [without_pictures(item) for item in value] if isinstance(value, list) else value

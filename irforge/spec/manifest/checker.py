"""`validate.accuracy_checker`: a configuration of Accuracy Checker's, and what its command line would have added."""

from irforge.spec.manifest.files import FileSpec
from irforge.spec.manifest.values import NonNegative, Positive, Table


class AccuracyChecker(Table):
    config: FileSpec
    definitions: FileSpec | None = None
    source: FileSpec = "."
    annotations: FileSpec | None = None
    model_attributes: FileSpec | None = None
    model: str | None = None
    dataset: str | None = None
    launcher: str | Positive | None = None
    """The launcher's framework, one of its tags, or its position."""
    files: dict[str, FileSpec] = {}
    """What to take for a path that the configuration names."""
    packages: str | None = None
    optional: bool = False
    """Whether the data set may be absent. The artifact is then compared with its source on seeded inputs."""
    reference: bool = True
    max_drop: NonNegative | dict[str, NonNegative] | None = None

    def paths(self) -> dict[str, FileSpec | None]:
        keys = ("config", "definitions", "source", "annotations", "model_attributes", "packages")
        return {key: getattr(self, key) for key in keys}

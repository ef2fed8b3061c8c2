"""The words for what goes wrong in Accuracy Checker. The host puts the configuration's name in front."""

from __future__ import annotations

from ...contracts import Failure, Note, uncoloured

_DISTRIBUTIONS = {"sklearn": "scikit-learn", "skimage": "scikit-image", "cv2": "opencv-python-headless"}


class ComponentNeeds(Failure):
    def __init__(self, component: str, module: str) -> None:
        name = _DISTRIBUTIONS.get(package := module.split(".")[0], package)
        super().__init__(
            f"{component} needs the package {name}, which Accuracy Checker's toolchain lacks. Run\n"
            f"pip install --target checker-packages --python-version 3.12 --only-binary :all: {name}\n"
            'and add packages = "checker-packages" to accuracy_checker.'
        )


class CheckerRefused(Failure):
    """`text` is Accuracy Checker's own error."""

    def __init__(self, doing: str, text: str, sample: str | None) -> None:
        self.text, cause = text, " ".join(uncoloured(text).split())[:600].rstrip(".")
        advice = "Check that sample and its annotation." if sample else "Correct the configuration or the data."
        super().__init__(f"Accuracy Checker failed while {doing}{f' {sample}' * bool(sample)}: {cause}. {advice}")


class DataIsNoText(Failure):
    def __init__(self, path: str) -> None:
        super().__init__(f"in/data/{path} is not UTF-8 text. Save it as UTF-8.", "validate.accuracy_checker.source")


class ReadOutside(Failure):
    def __init__(self, path: str) -> None:
        super().__init__(
            f"the annotation names {path}, so a change to that file would go unseen. Move it below source, and name "
            "it by a relative path."
        )


class NotRecorded(Failure):
    def __init__(self, kind: str) -> None:
        super().__init__(f"its annotation holds a {kind}, which irforge cannot store. Please report the converter.")


class CheckerWarned(Note):
    text: str

    def __str__(self) -> str:
        return f"Accuracy Checker warns: {uncoloured(self.text)}"

"""A MYRIAD blob on its own, with no manifest and no device: what it holds, and what it computes."""

import functools
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from irforge.base.errors import BlobError, TaskError, suggest
from irforge.base.files import StrPath
from irforge.converters.targets.myriad.blob import superblob
from irforge.rules.tensors import with_memory_shape
from irforge.targets.myriad.blob import layers, reading, unpacking
from irforge.targets.myriad.shaves import shave_warning

if TYPE_CHECKING:
    import numpy as np

    from irforge.targets.myriad.blob.running import Runs


class Blob:
    """Reads a blob of version 6.0, also inside an NN Archive or a superblob, of whose blobs `shaves` picks one.

    Raises BlobError if the file is anything else, or is damaged.
    """

    def __init__(self, path: StrPath, *, shaves: int | None = None) -> None:
        self.path = self._file = Path(path)
        if shaves is not None and shaves not in superblob.SHAVES:
            raise BlobError(f"A blob has 1 to 16 shaves, not {shaves}.")
        try:
            if unpacking.is_packed(self.path):
                weakref.finalize(self, shutil.rmtree, scratch := tempfile.mkdtemp(prefix="irforge-"), True)
                self._file = unpacking.blob_of(self.path, os.fspath(path), Path(scratch), shaves)
            self._facts, self._stages = reading.facts(self._file, os.fspath(path))
        except TaskError as error:
            raise BlobError(str(error)) from None
        except OSError as error:
            raise BlobError(f"{path} cannot be read: {error.strerror}. Give the path of a .blob file.") from None
        if shaves not in (None, held := self._facts["summary"]["shaves"]):
            raise BlobError(f"{path} holds one blob, for {held} shaves. Only a superblob has others.")

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """The inputs, each with its `name`, `shape`, `layout`, `memory_order`, `memory_shape` and `precision`."""
        return [with_memory_shape(tensor) for tensor in self._facts["tensors"]["inputs"]]

    @property
    def outputs(self) -> list[dict[str, Any]]:
        return [with_memory_shape(tensor) for tensor in self._facts["tensors"]["outputs"]]

    def inspect(self) -> dict[str, Any]:
        """Return what `irforge inspect --json` prints."""
        facts = self._facts
        problem = facts["problem"] and f"It {facts['problem']}."
        fit = [problem, shave_warning(facts["summary"]["shaves"])]
        return {
            **{key: value for key, value in facts["summary"].items() if key != "stages"},
            "fits": not facts["problem"],
            "warnings": [text for text in fit if text],
            "inputs": self.inputs,
            "outputs": self.outputs,
            **layers.by_layer(self.path, facts["summary"], self._stages),
        }

    @functools.cached_property
    def _runs(self) -> "Runs":
        from irforge.targets.myriad.blob.running import Runs  # Late, as only running needs numpy.

        return Runs(self._file, self.path, self._facts["tensors"])

    def run(self, inputs: Mapping[str, Any] | None = None, *, rgb: bool = False) -> "dict[str, np.ndarray[Any, Any]]":
        """Emulates one inference, and gives the outputs by name. An FP16 overflow is a RuntimeWarning.

        An input is an array, or the path of a `.npy` file or a picture. Pictures are resized to fit, and fed as BGR
        unless `rgb` is set. Inputs that are not given get seeded values.
        """
        names = [tensor["name"] for tensor in self.inputs]
        if not isinstance(inputs, Mapping | None):
            raise BlobError(
                f"Give the inputs of {self.path} by name, as in {{{''.join(map(repr, names[:1]))}: value}}."
            )
        for name in (name for name in inputs or () if name not in names):
            raise BlobError(f'{self.path} has no input "{name}". {suggest(name, names)}')
        outputs, overflow = self._runs.run(inputs or {}, rgb)
        if overflow:
            warnings.warn(overflow, RuntimeWarning, stacklevel=2)
        return outputs

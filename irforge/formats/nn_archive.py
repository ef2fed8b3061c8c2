"""The config.json of DepthAI's NN Archive, as far as irforge reads it."""

import os
from pathlib import Path
from typing import Any

import msgspec

from irforge.base.errors import TaskError
from irforge.base.files import stays_inside
from irforge.rules.context import Context
from irforge.rules.products import Source

MAX_UNPACKED = 4 << 30


class Preprocessing(msgspec.Struct):
    mean: list[float] | None = None
    scale: list[float] | None = None
    dai_type: str | None = None
    reverse_channels: bool | None = None
    """What earlier archives say for RGB."""
    resize_mode: str | None = None


class Input(msgspec.Struct):
    name: str
    input_type: str = "image"
    shape: list[int] = []
    layout: str | None = None
    preprocessing: Preprocessing = msgspec.field(default_factory=Preprocessing)

    def takes_rgb(self, *, compiled: bool = False) -> bool:
        """Return whether the model needs RGB.

        Where the archive does not say, modelconverter takes a model for RGB, and DepthAI feeds a `compiled` one BGR.
        """
        steps, layout = self.preprocessing, self.layout or ("NHWC" if self.shape[-1:] == [3] else "NCHW")
        if self.input_type != "image" or dict(zip(layout, self.shape, strict=False)).get("C", 3) != 3:
            return False
        if steps.dai_type:
            return not steps.dai_type.startswith(("BGR", "GRAY"))
        return not compiled if steps.reverse_channels is None else steps.reverse_channels


class Head(msgspec.Struct):
    parser: str
    metadata: dict[str, Any] = {}
    outputs: list[str] | None = None


class _Metadata(msgspec.Struct):
    path: str


class Described(msgspec.Struct):
    metadata: _Metadata
    inputs: list[Input] = []
    heads: list[Head] | None = None


class _Config(msgspec.Struct):
    model: Described


def read(folder: Path, label: str) -> tuple[Path, Described]:
    """Return the model's file and the config of an archive that is unpacked in this folder."""
    try:
        model = msgspec.json.decode((folder / "config.json").read_bytes(), type=_Config).model
    except FileNotFoundError:
        message = (
            f"{label} has no config.json at its root, so it is no NN Archive. Unpack it, and name the model inside."
        )
        raise TaskError(message, key="model") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError, OSError) as error:
        raise TaskError(
            f"The config.json of {label} cannot be read: {error}. Get the archive again.", key="model"
        ) from None
    if not stays_inside(name := model.metadata.path) or not os.path.isfile(folder / name):
        raise TaskError(f"{label} does not hold {name!r}, which its config.json names. Get it again.", key="model")
    return folder / name, model


def config_of(ctx: Context, source: Source) -> Described | None:
    """Return what the archive that a source came in says of it."""
    return read(ctx.unpacked(source.archive, "model"), source.archive.label)[1] if source.archive else None


def suffix_inside(path: Path) -> str:
    """Return the suffix of an archive's model without unpacking it, or nothing if it cannot be told."""
    import tarfile

    from irforge.base import packed

    try:
        with tarfile.open(path) as tar:
            for member in tar:
                if Path(member.name) == Path("config.json") and member.isfile() and (file := tar.extractfile(member)):
                    config = msgspec.json.decode(file.read(1 << 24), type=_Config)
                    return Path(config.model.metadata.path).suffix.lower()
    except Exception as error:
        if not (isinstance(error, msgspec.DecodeError) or packed.is_damage(error)):
            raise
    return ""

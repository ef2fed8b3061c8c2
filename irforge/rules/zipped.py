"""Tells PyTorch's and Keras's zip files apart, and says how to export a checkpoint, which is never loaded."""

import zipfile
from pathlib import Path, PurePosixPath

from irforge.base import packed

KERAS_FOLDER = ("config.json", "metadata.json", "model.weights.h5")
"""What `model.save(folder, zipped=False)` writes."""
_RUN_ON_LOADING = ("data/aotinductor/", "opaque_obj_")
"""The parts of a program that run as it loads: libraries, and pickles that torch reads with no limit."""
_PICKLE_HEAD = 1 << 20
_EXPORT = (
    "  program = torch.export.export(model.eval(), (torch.zeros(1, 3, 224, 224),))  # With your own input's shape.\n"
    '  torch.export.save(program, "model.pt2")\n'
    "Then add that file"
)
LONE_WEIGHTS = (
    "has weights and no graph, and no config.json of transformers or timm is beside it. Build the model, and export it:"
    f"\n  model.load_state_dict(safetensors.torch.load_file(FILE))\n{_EXPORT}"
)


def checkpoint(pickle: bytes) -> str:
    """Return the end of a sentence about a file from torch.save. The names of its classes show its kind."""
    start = "is a PyTorch checkpoint"
    never = "It is a pickle, which can run any code, so irforge never loads it."
    if b"ultralytics." in pickle:
        return f"{start} from Ultralytics. {never} Export it, and add the .onnx:\n  yolo export format=onnx model=FILE"
    if b"models.yolo" in pickle:
        command = "python export.py --include onnx --weights FILE"
        return f"{start} from YOLOv5 or a fork. {never} Export it in that repository, and add the .onnx:\n  {command}"
    if b"torch.nn.modules." in pickle:
        loading = "  model = torch.load(FILE, map_location='cpu', weights_only=False)"
        return f"{start} of a whole model. {never} If you trust it, export it where its code is:\n{loading}\n{_EXPORT}"
    loading = "  model.load_state_dict(torch.load(FILE, map_location='cpu'))"
    what = "with a state dict, which has weights and no graph"
    return f"{start} {what}. {never} Build the model, and export it:\n{loading}\n{_EXPORT}"


def examine(path: Path) -> tuple[str | None, str | None]:
    """Return the kind of model that a zip file is, or else what is wrong with it. Any other archive has neither."""
    try:
        with zipfile.ZipFile(path) as file:
            names = file.namelist()
            inside = {"/".join(PurePosixPath(name).parts[1:]): name for name in names}
            if {"config.json", "metadata.json"} <= set(names):
                return "keras", None
            if "models/model.json" in inside or "serialized_exported_program.json" in names:
                if held := next(
                    (name for name in names if any(part in name.lower() for part in _RUN_ON_LOADING)), None
                ):
                    what = f"holds {held}, which PyTorch would run as it loads it, so irforge never does"
                    return None, f"{what}. Save a program of tensors alone with torch.export.save"
                return "pt2", None
            if "data.pkl" in inside and "constants.pkl" in inside:
                return "torchscript", None
            if "archive_format" in inside:
                return None, "is a compiled PyTorch package, with no graph. Save the program with torch.export.save"
            if "data.pkl" in inside:
                with file.open(inside["data.pkl"]) as pickle:
                    return None, checkpoint(pickle.read(_PICKLE_HEAD))
    except Exception as error:
        if not packed.is_damage(error):
            raise
        return None, "is a zip file that is cut short or damaged, like half a download. Download or copy it again"
    return None, None

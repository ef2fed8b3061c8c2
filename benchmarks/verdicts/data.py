"""Samples for the models, made from the corpus's photographs and speech and the example's digits."""

import wave
from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageOps

from tests.project import CORPUS, ROOT

_PHOTOGRAPHS = ("astronaut.png", "camera.png", "chelsea.png", "coffee.png", "rocket.jpg")
# The centre and side of the face in each photograph that has one.
_FACES = {"astronaut.png": (224, 120, 104), "camera.png": (228, 158, 76)}
_RATE = 16000


def _photograph(name: str) -> Image.Image:
    return Image.open(CORPUS / "data/photos" / name).convert("RGB")


def _stack(images: Iterable[Image.Image], height: int, width: int, grey: bool) -> np.ndarray:
    """As NCHW, in BGR."""
    resized = (image.resize((width, height), Image.Resampling.BILINEAR) for image in images)
    arrays = [np.atleast_3d(image.convert("L") if grey else image)[..., ::-1] for image in resized]
    return np.stack(arrays).transpose(0, 3, 1, 2)


def photographs(count: int, height: int, width: int, *, grey: bool = False) -> np.ndarray:
    """Each photograph whole, and then seeded crops of them, every other one mirrored."""
    random, whole = np.random.default_rng(0), [_photograph(name) for name in _PHOTOGRAPHS]
    images = whole[:count]
    for index in range(count - len(whole)):
        image = whole[index % len(whole)]
        size = np.array(image.size) * random.uniform(0.5, 0.8)
        corner = (image.size - size) * random.uniform(0, (1, 0.3))
        crop = image.crop((*corner, *(corner + size)))
        images.append(crop if index % 2 else ImageOps.mirror(crop))
    return _stack(images, height, width, grey)


def faces(count: int, side: int, *, grey: bool = False) -> np.ndarray:
    """Seeded crops about the faces, as an earlier stage would propose them."""
    random, images = np.random.default_rng(0), []
    for index in range(count):
        name, (*centre, size) = list(_FACES.items())[index % 2]
        middle, half = centre + size * random.uniform(-0.12, 0.12, 2), size * random.uniform(0.45, 0.65)
        crop = _photograph(name).crop((*(middle - half), *(middle + half)))
        images.append(ImageOps.mirror(crop) if index // 2 % 2 else crop)
    return _stack(images, side, side, grey)


def windows(side: int) -> np.ndarray:
    """Faces, and other things."""
    return np.concatenate([faces(12, side), photographs(8, side, side)])


def standardised(pictures: np.ndarray) -> np.ndarray:
    return ((pictures - pictures.mean((1, 2, 3), keepdims=True)) / pictures.std((1, 2, 3), keepdims=True)).astype("f4")


def channels_last(pictures: np.ndarray) -> np.ndarray:
    return pictures.transpose(0, 2, 3, 1)


def signed_rgb(pictures: np.ndarray) -> np.ndarray:
    return (channels_last(pictures)[..., ::-1].astype(int) - 128).astype(np.int8)


def digits(count: int) -> np.ndarray:
    """At 20 pixels in a field of 28, as MNIST has them."""
    images = map(Image.fromarray, np.load(ROOT / "models/digits-images.npy")[:count, 0])
    return np.pad(_stack(images, 20, 20, grey=True), [(0, 0), (0, 0), (4, 4), (4, 4)])


def _sound(word: str) -> np.ndarray:
    with wave.open(str(CORPUS / f"data/speech-commands/{word}_1000ms.wav")) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768


def _frames(sound: np.ndarray, size: int, hop: int) -> np.ndarray:
    return sliding_window_view(sound, size)[::hop]


def speech() -> np.ndarray:
    return _frames(_sound("yes"), 576, 512).astype("f4")


def spectra(count: int) -> np.ndarray:
    """Frames of a word in noise."""
    frames = _frames((_sound("yes") + _sound("noise"))[_RATE // 4 :], 512, 256)[:count]
    spectrum = np.fft.rfft(frames * np.sqrt(np.hanning(513)[:-1]))
    return np.stack([spectrum.real, spectrum.imag], -1)[:, :, None].astype("f4")


def cepstra() -> np.ndarray:
    """TensorFlow's MFCCs of each recording, a little early, on time and a little late."""
    mel = 1127 * np.log1p(np.array([20, 4000, *np.fft.rfftfreq(1024, 1 / _RATE)]) / 700)
    edges = np.linspace(mel[0], mel[1], 42)
    filters = (1 - np.abs(mel[2:, None] - edges[1:-1]) / (edges[1] - edges[0])).clip(0)
    cosines = np.sqrt(2 / 40) * np.cos(np.pi / 40 * np.outer(np.arange(40) + 0.5, np.arange(10)))
    sounds = [np.roll(_sound(word), by) for word in ("yes", "no", "noise", "silence") for by in (-1600, 0, 1600)]
    frames = np.stack([_frames(sound, 640, 640) for sound in sounds]) * np.hanning(641)[:-1]
    return (np.log((np.abs(np.fft.rfft(frames, 1024)) @ filters).clip(1e-12)) @ cosines).astype("f4")


def features(model: str) -> np.ndarray:
    """The one matrix beside a Kaldi model. It is noise: the corpus has no real features of these sizes."""
    body = (CORPUS / f"kaldi/{model}/generated/input.ark").read_bytes().partition(b"\0BFM ")[2]
    rows, columns = (int.from_bytes(body[start : start + 4], "little") for start in (1, 6))
    return np.frombuffer(body, "<f4", rows * columns, 10).reshape(rows, columns)

"""Lists the kinds of file that hold samples, by suffix, and the toolchain that reading them takes."""

from collections.abc import Iterable

PICTURES = tuple(".png .ppm .pgm .pnm .tif .tiff .jpg .jpeg .jpe .jfif .bmp .pbm .webp .gif .avif .jp2".split())
SOUNDS = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff")
READ = (*PICTURES, *SOUNDS, ".npy", ".npz", ".ark")
UNREAD = tuple(
    ".heic .heif .jxl .svg .psd .tga .ico .exr .hdr .pfm .dcm .dng .cr2 .cr3 .nef .arw .orf .raf .raw "
    ".m4a .aac .wma .amr .au .sph .pcm .mp4 .mov .avi .mkv .webm".split()
)
"""These are counted, so that nobody takes a part of the data for the whole."""

BASE, WITH_LIBRARIES = "openvino", "openvino-data"


def is_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def toolchain(names: Iterable[str], *, libraries: bool = False) -> str:
    """Return the toolchain, with its add-on only if `libraries` or one of these inputs asks for it."""
    needed = libraries or any(is_yaml(name) or name.lower().endswith((*SOUNDS, ".avif")) for name in names)
    return WITH_LIBRARIES if needed else BASE

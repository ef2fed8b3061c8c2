"""The one place that reads what a vendor's tool said. Everything else decides by the type of a failure."""

import re
from typing import Literal, NamedTuple

_NOISE = re.compile(
    r"^(?:Errors during|Graph execution error|Detected at node|Original stack trace|Model wasn't fully).*"
    r"|^While validating.*"
    r"|^Exception from .*|Check '.*?' failed at \S+"
    r"|^FrontEnd API failed with \w+:|^-+$|^-{5,} .*|^Summary:|^\S+\.[ch]pp:\d+:?"
    r"|For more information please refer to .*|Exception occurred during running replacer .*?'>\)\"?:",
    re.MULTILINE,
)

ConverterCause = Literal[
    "no rule",
    "unknown layer",
    "caffe fork",
    "no name",
    "mxnet weights",
    "ir weights",
    "kaldi ends",
    "no shape",
    "denied",
]
_CONVERTERS: dict[ConverterCause, str] = {
    "denied": r"\[Errno 13\] Permission denied: '([^\n]+)'",
    "no rule": r"No translator found for (\S+) node"
    r"|(?:No conversion rule found for operations?|[Nn]o translator found for(?: operation\(s\))?"
    r"|does not support the following ONNX operations):? ([^\n]+)|No creator found for (\S+) node",
    "unknown layer": r"Found custom layer \"([^\"]+)\"|Unsupported operations?:? ?([^\n]*)"
    r"|Operation '([^']+)' not supported",
    "caffe fork": r"has no field named \"(\w+)\"",
    "no name": r"(?:No node with name|Cannot find (?:a )?(?:tensor|node)[^\n]*? name|Input with name) \"?([^\s\"]+)",
    "mxnet weights": r"Invalid NDArray file format",
    "ir weights": r"Incorrect weights in bin file",
    "kaldi ends": r"Unexpected end of Kaldi model",
    "no shape": r"Shape is not defined for output|Not all output shapes were inferred|shape for input node .* is not|"
    r"Cannot infer shapes? .*? for node \"data\"|Stopped shape/value propagation at \"data\"",
}


class Unrecognised(NamedTuple):
    gist: str
    operation: str | None
    about_shapes: bool


def out_of_memory(text: str) -> bool:
    said = r"std::bad_alloc|Failed to allocate (\d+ bytes of )?memory|Unable to allocate .* for an array"
    return bool(re.search(rf"{said}|OOM when allocating|DefaultCPUAllocator: (can't allocate|not enough)", text))


def gist(text: str, lines: int = 6) -> str:
    """The few lines of a tool's error that say something about the model."""
    kept = [line.strip()[:400] for line in _NOISE.sub("", text).splitlines() if line.strip(" :")]
    return "\n".join(list(dict.fromkeys(kept))[:lines]) or "see the log"


def last_lines(text: str, count: int) -> str:
    return "\n".join([line.strip()[:300] for line in text.splitlines() if line.strip()][-count:])


def dying_words(text: str) -> str:
    """A further sentence. Paddle says why before its account of the signal."""
    words = last_lines("\n".join(re.findall(r"(?<=\[ERROR\]).*", text)) or text, 1)
    return f" Its last words: {words}" if words else ""


def _group(match: re.Match[str]) -> str:
    return next((group for group in match.groups() if group), "").strip(" .")


def converter(text: str) -> tuple[ConverterCause, str] | Unrecognised:
    """A known cause, with the name that it is about."""
    for cause, pattern in _CONVERTERS.items():
        if match := re.search(pattern, text):
            return cause, _group(match)
    summary = gist(text, lines=4)
    if operation := re.search(r"failed for (\S+) operation|^-- (\S+) with a message|<Node\((\w+)\)", text, re.M):
        summary = "\n".join(line for line in summary.split("\n") if "with a message" not in line)
    return Unrecognised(summary, operation and _group(operation), bool(re.search("(?i)shape|dimension|rank", summary)))


def nodes(text: str) -> list[str]:
    """Those that a converter names as it fails."""
    return [_group(match) for match in re.finditer(r"<Node\(\w+\): (.+?)>|TensorFlow node '(.+?)'", text)]


def quoted(text: str) -> list[str]:
    return re.findall(r'"([^"]+)"', text)


def lowered_layers(text: str) -> list[str]:
    """Those that the MYRIAD compiler speaks of, without the numbers that lowering gave them."""
    return re.findall(r"""([^\s"'\[(]+?)~\d+""", text)


def kaldi(text: str) -> str:
    errors: list[str] = re.findall(r"^(?:ERROR|ASSERTION_FAILED) \(.*?\d\) (.*)", text, re.MULTILINE)
    return errors[0][:300] if errors else "see the log"


def python_error(text: str) -> str:
    return gist(text.rpartition("Error:")[2] or text, 3)


def refused_setting(text: str, settings: list[str]) -> str | None:
    return next((key for key in settings if key in gist(text, 3)), None)


def myriad_memory(text: str) -> bool:
    """A size of 2 GB or more turns negative in the compiler."""
    return bool(re.search(r"(?i:allocat)|CMX|value >= 0-\d{7}", gist(text, 3)))


def full_disk(text: str) -> bool:
    """A process that cannot write leaves no words at all."""
    return not text.strip() or "space" in last_lines(text, 1)

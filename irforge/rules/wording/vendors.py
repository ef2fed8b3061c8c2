"""The one place that reads what a vendor's tool said. Everything else decides by the type of a failure."""

import re

_NOISE = re.compile(
    r"^(?:Errors during|Graph execution error|Detected at node|Original stack trace|Model wasn't fully).*"
    r"|^While validating.*"
    r"|^Exception from .*|Check '.*?' failed at \S+"
    r"|^FrontEnd API failed with \w+:|^-+$|^-{5,} .*|^Summary:|^\S+\.[ch]pp:\d+:?"
    r"|For more information please refer to .*|Exception occurred during running replacer .*?'>\)\"?:",
    re.MULTILINE,
)


def gist(text: str, lines: int = 6) -> str:
    """The few lines of a tool's error that say something about the model."""
    kept = [line.strip()[:400] for line in _NOISE.sub("", text).splitlines() if line.strip(" :")]
    return "\n".join(list(dict.fromkeys(kept))[:lines]) or "see the log"


def last_lines(text: str, count: int) -> str:
    return "\n".join([line.strip()[:300] for line in text.splitlines() if line.strip()][-count:])


def lowered_layers(text: str) -> list[str]:
    """Those that the MYRIAD compiler speaks of, without the numbers that lowering gave them."""
    return re.findall(r"""([^\s"'\[(]+?)~\d+""", text)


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

"""Keeps credentials out of messages, logs and reports."""

import os
import re

_SECRET_NAME = re.compile(r"SECRET|TOKEN|PASSWORD|ACCESS_KEY|_S3_KEY")


def redact(text: str) -> str:
    """Hides the user, password and query of every URL, and the values of secret environment variables."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    text = re.sub(r"(://[^\s?'\"]*)\?[^\s'\"]*", r"\1", text)
    for name, value in os.environ.items():
        if len(value) >= 6 and _SECRET_NAME.search(name.upper()):
            text = text.replace(value, "***")
    return text


def uncoloured(text: str) -> str:
    """Without the codes with which a tool colours a terminal, or sets its title."""
    return re.sub(r"\x1b(?:\[[0-?]*[ -/]*[@-~]?|\][^\x07\x1b]*(?:\x07|\x1b\\)?|\(B)", "", text)

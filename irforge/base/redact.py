"""Keeps credentials out of messages, logs and reports."""

import os
import re

_SECRET_NAME = re.compile(r"SECRET|TOKEN|PASSWORD|ACCESS_KEY|_S3_KEY")
_USER = re.compile(r"(?<=://)[^/\s]*@")
_SESSION = re.compile(r";[\w.-]+=[^/?#\s'\"]*")
_SECRET_PARAMETER = re.compile(
    r"sig|token|key|secret|pass|pwd|auth|cred|sess|jwt|hmac|^(sid|code|policy)$", re.IGNORECASE
)
_PLAIN_PARAMETERS = set(
    "id download dl raw export format file filename name path ref revision version versionid".split()
)
_SHORTEST_TOKEN = 16

SECRET_URLS = "IRFORGE_SECRET_URLS"
"""The environment variable that lists addresses with their secrets, for the manifest to name without them."""


def without_secrets(url: str) -> str:
    """Return an address that is fit for a file. Its query stays, unless a part of that looks like a secret."""
    address, _, query = _USER.sub("", url, count=1).partition("?")
    query, mark, fragment = query.partition("#")
    pairs = [part.partition("=") for part in query.split("&") if part]
    unknown = [(name, value) for name, _, value in pairs if name.lower() not in _PLAIN_PARAMETERS]
    if any(_SECRET_PARAMETER.search(name) or len(value or name) >= _SHORTEST_TOKEN for name, value in unknown):
        query = "&".join("".join(pair) for pair in pairs if pair[0].lower() in _PLAIN_PARAMETERS)
    return _SESSION.sub("", address) + f"?{query}" * bool(query) + mark + fragment


def with_secrets(url: str) -> str:
    return next((whole for whole in os.environ.get(SECRET_URLS, "").split() if without_secrets(whole) == url), url)


def redact(text: str) -> str:
    """Hide the user, password, session and query of every URL, and the values of secret environment variables."""
    text = re.sub(r"://[^\s'\"]*", lambda url: _SESSION.sub("", url[0]), _USER.sub("", text))
    text = re.sub(r"(://[^\s?'\"]*)\?[^\s'\"]*", r"\1", text)
    for name, value in os.environ.items():
        if len(value) >= 6 and _SECRET_NAME.search(name.upper()):
            text = text.replace(value, "***")
    return text

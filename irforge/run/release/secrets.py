"""Keeps private keys out of a bundle, whichever key signs it."""

import base64
import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from irforge.base.errors import TaskError
from irforge.converters.base import protobuf
from irforge.converters.base.encoding import decoded
from irforge.engine.action import File

_TEXT = re.compile(
    rb"BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?[- ]+(?s:.){0,300}?[A-Za-z0-9+/]{40}"
    rb"|PuTTY-User-Key-File-\d: |AGE-SECRET-KEY-1[A-Z0-9]{50}"
    rb'|"kty"[^{}]{0,2000}?"d":\s*"[\w-]{40}|"d":\s*"[\w-]{40}[^{}]{0,4000}?"kty"'
)
"""A private key of PEM, OpenSSH, PGP, PuTTY, age or JWK, also where JSON or a script quotes it."""
_PEM_IN_BASE64 = re.compile(rb"LS0tLS1CRUdJ(?:\s*[A-Za-z0-9+/]{4})+")
"""A PEM file in Base64, which is how CI services and Kubernetes hold a key."""
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_KEY_STORES = (".p12", ".pfx", ".jks", ".keystore")
_LONGEST_DER = 1 << 14


def _is_der(content: protobuf.Buffer) -> bool:
    if content[:1] != b"\x30" or len(content) > _LONGEST_DER:
        return False
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_der_private_key

    with contextlib.suppress(ValueError):
        with contextlib.suppress(TypeError, UnsupportedAlgorithm):  # It has a password, or is of a rare kind.
            load_der_private_key(content[:], None)
        return True
    return False


def _is_text(content: protobuf.Buffer) -> bool:
    if content[:2] in _UTF16_MARKS:
        content = (decoded(content[:]) or "").encode() or content
    return any(map(_TEXT.search, [content, *map(base64.b64decode, _PEM_IN_BASE64.findall(content))]))


def refuse_keys(files: Iterable[File]) -> None:
    """Fail if any of the user's own files holds a private key."""
    for file in files:
        with protobuf.mapped(path := Path(str(file.path))) as content:
            if path.suffix.lower() in _KEY_STORES or _is_text(content) or _is_der(content):
                raise TaskError(
                    f"Nothing was released, as {path} holds a private key. Move it out of what the bundle takes, "
                    "such as the folders in release.files."
                )

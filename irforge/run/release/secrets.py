"""Keeps private keys out of a bundle, whichever key signs it."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from irforge.base.errors import TaskError
from irforge.base.readers import protobuf
from irforge.engine.action import File

_TEXT = re.compile(
    rb"BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?[- ]+(?s:.){0,300}?[A-Za-z0-9+/]{40}"
    rb"|PuTTY-User-Key-File-\d: |AGE-SECRET-KEY-1[A-Z0-9]{50}"
)
"""PEM, OpenSSH, PGP, PuTTY and age, also where JSON or a script quotes one."""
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


def refuse_keys(files: Iterable[File]) -> None:
    """These are the user's own files, so each has a path."""
    for file in files:
        with protobuf.mapped(path := Path(str(file.path))) as content:
            if path.suffix.lower() in _KEY_STORES or _TEXT.search(content) or _is_der(content):
                raise TaskError(
                    f"Nothing was released, as {path} holds a private key. Move it out of what the bundle takes, "
                    "such as the folders in release.files."
                )

"""Signs a statement in a DSSE envelope with the user's own key, and checks one. securesystemslib does both, offline."""

import contextlib
import itertools
import os
from pathlib import Path

import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import UnverifiedSignatureError
from securesystemslib.signer import CryptoSigner, Signature, SSlibKey

from irforge.base.errors import ConfigError

_PAYLOAD_TYPE = "application/vnd.in-toto+json"
_PASSWORD = "IRFORGE_SIGNING_PASSWORD"
_LONGEST_KEY = 1 << 16
_RSA = ("rsa-pkcs1v15-sha256", "rsassa-pss-sha256")
"""The schemes for RSA. irforge signs in the first, which is the one that cosign checks."""


class _Signature(msgspec.Struct):
    sig: bytes


class Signed(msgspec.Struct, rename="camel"):
    """An envelope from an unknown source."""

    payload: bytes
    payload_type: str
    signatures: list[_Signature]


def _read(path: Path) -> bytes:
    if "-----BEGIN" in str(path):
        raise ConfigError("Give the path of the key's file, and not the key itself.")
    try:
        with open(path, "rb") as file:
            return file.read(_LONGEST_KEY)
    except OSError as error:
        raise ConfigError(f"The key {path} cannot be read: {error.strerror}. Check the path.") from None


def signer(path: Path) -> CryptoSigner:
    text, password = _read(path), os.environb.get(_PASSWORD.encode()) or None
    load = serialization.load_ssh_private_key if b"BEGIN OPENSSH" in text else serialization.load_pem_private_key
    try:
        key = load(text, password)
        scheme = _RSA[0] if isinstance(key, rsa.RSAPrivateKey) else None
        return CryptoSigner(key, SSlibKey.from_crypto(key.public_key(), scheme=scheme))
    except (TypeError, ValueError, UnsupportedAlgorithm):
        if b"PRIVATE KEY" not in text:
            cause = "is no private key in PEM or OpenSSH form. `openssl genpkey -algorithm ed25519` makes one"
        else:
            lock = f"that {_PASSWORD} is its password" if password else f"that it has no password, or set {_PASSWORD}"
            cause = f"cannot be used. Check that it is a whole Ed25519, ECDSA or RSA key, and {lock}"
        raise ConfigError(f"{path} {cause}.") from None


def public_key(path: Path) -> SSlibKey:
    text = _read(path)
    load = serialization.load_pem_public_key if b"-----BEGIN" in text else serialization.load_ssh_public_key
    try:
        return SSlibKey.from_crypto(load(text))
    except (ValueError, UnsupportedAlgorithm):
        advice = "`openssl pkey -pubout -in PRIVATE` prints that of a private key."
        raise ConfigError(f"{path} is no Ed25519, ECDSA or RSA public key in PEM or OpenSSH form. {advice}") from None


def sign(statement: bytes, key: CryptoSigner) -> bytes:
    envelope = Envelope(statement, _PAYLOAD_TYPE, {})
    envelope.sign(key)
    return msgspec.json.encode(envelope.to_dict()) + b"\n"


def public_text(key: CryptoSigner) -> str:
    return str(key.public_key.keyval["public"])


def stated_key(text: str) -> SSlibKey | None:
    """Read what `public_text` wrote: PEM, or the bytes of an Ed25519 key in hexadecimal."""
    try:
        if text.startswith("-----"):
            return SSlibKey.from_crypto(serialization.load_pem_public_key(text.encode()))
        return SSlibKey.from_crypto(ed25519.Ed25519PublicKey.from_public_bytes(bytes.fromhex(text)))
    except (ValueError, UnsupportedAlgorithm):
        return None


def is_by(signed: Signed, key: SSlibKey) -> bool:
    """Tell whether this key has signed an envelope. An earlier irforge signed with RSA in the PSS scheme."""
    message = Envelope(signed.payload, signed.payload_type, {}).pae()
    keys = [SSlibKey(key.keyid, key.keytype, scheme, key.keyval) for scheme in _RSA] if key.keytype == "rsa" else [key]
    for signature, tried in itertools.product(signed.signatures[:16], keys):
        with contextlib.suppress(UnverifiedSignatureError):
            tried.verify_signature(Signature(key.keyid, signature.sig.hex()), message)
            return signed.payload_type == _PAYLOAD_TYPE
    return False


def is_blank(signed: Signed) -> bool:
    """Tell, with no key, whether an envelope holds nothing that any key could have made."""
    return not any(len(signature.sig) >= 64 and len(set(signature.sig)) > 16 for signature in signed.signatures)

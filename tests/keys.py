"""Signing keys, as people have them."""

from cryptography.hazmat.primitives import serialization


def write_key(path, key, form=serialization.PrivateFormat.PKCS8, password=None):
    lock = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    path.write_bytes(key.private_bytes(serialization.Encoding.PEM, form, lock))
    ssh = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    pem = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    public = key.public_key().public_bytes(*(ssh if form == serialization.PrivateFormat.OpenSSH else pem))
    path.with_suffix(".pub").write_bytes(public)
    return path

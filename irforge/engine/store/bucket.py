"""Reaches S3 through obstore, with those of fsspec's methods that a shared store uses."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

_CONFIGURED_ELSEWHERE = ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "AWS_USE_")
_REGION = "x-amz-bucket-region"


def _from_variables() -> dict[str, Any] | None:
    """Return the settings if the variables hold them all, as on most runners. Then botocore need not be imported."""
    variable = os.environ.get
    key, secret = variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")
    server = {
        "endpoint": variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL"),
        "region": variable("AWS_DEFAULT_REGION") or variable("AWS_REGION"),
        "authority": variable("AWS_CA_BUNDLE"),
    }
    if variable("AWS_SKIP_SIGNATURE", "").lower() in ("1", "true"):
        return server | {"skip_signature": True}
    elsewhere = any(name.startswith(_CONFIGURED_ELSEWHERE) for name in os.environ)
    if elsewhere or not (key and secret) or Path(variable("AWS_CONFIG_FILE", "~/.aws/config")).expanduser().exists():
        return None
    return server | {"access_key_id": key, "secret_access_key": secret, "session_token": variable("AWS_SESSION_TOKEN")}


def _from_botocore() -> dict[str, Any]:
    """Return the settings of a profile or a role. obstore reads no profile, so botocore finds them for it."""
    import botocore.session

    session = botocore.session.get_session()
    if not (credentials := session.get_credentials()):
        raise OSError("no AWS credentials were found. For a public bucket, set AWS_SKIP_SIGNATURE=true.")

    def current() -> dict[str, Any]:
        key, secret, token, *_ = credentials.get_frozen_credentials()
        expires = datetime.now(UTC) + timedelta(minutes=9)  # botocore renews any that have under ten left.
        return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": expires}

    client = session.create_client("s3").meta
    return {
        "credential_provider": current,
        "endpoint": client.endpoint_url,
        "region": client.region_name,
        "authority": session.get_config_variable("ca_bundle"),
    }


@contextlib.contextmanager
def _briefly() -> Iterator[None]:
    """Raise obstore's errors as OSError, without the page of Rust's structures that ends them."""
    try:
        yield
    except FileNotFoundError:
        raise
    except Exception as error:
        from obstore.exceptions import AlreadyExistsError, PermissionDeniedError

        kinds: dict[type, type[OSError]] = {PermissionDeniedError: PermissionError, AlreadyExistsError: FileExistsError}
        raise kinds.get(type(error), OSError)(str(error).partition("\n\nDebug source")[0]) from error


class Bucket:
    protocol = ("s3",)
    async_impl = True

    def __init__(self, name: str, settings: dict[str, Any], seconds: float | None) -> None:
        from obstore.store import S3Store

        self._name, self._settings, self._seconds = name, settings, seconds
        settings = {key: value for key, value in settings.items() if value}
        deadline = timedelta(seconds=seconds) if seconds else timedelta(days=1)
        options: Any = {"allow_http": True, "timeout": deadline}
        if authority := settings.pop("authority", None):
            options["root_certificate"] = Path(authority).expanduser().read_bytes()
        retries: Any = {"max_retries": 2, "retry_timeout": deadline}
        self._store = S3Store(name, client_options=options, retry_config=retries, **settings)

    @classmethod
    def named(cls, name: str, seconds: float) -> "Bucket":
        return cls(name, _from_variables() or _from_botocore(), seconds)

    def in_its_region(self) -> "Bucket":
        """Return this bucket in the region that S3 names in any answer about it. obstore follows no such redirect."""
        import httpx2

        endpoint = self._settings["endpoint"] or "https://s3.amazonaws.com"
        region = httpx2.head(f"{endpoint.rstrip('/')}/{self._name}", timeout=self._seconds).headers.get(_REGION)
        if not region:
            return self
        endpoint = re.sub(r"(\.[a-z]+-[a-z0-9-]+)?(?=\.amazonaws\.com)", f".{region}", endpoint, count=1)
        return Bucket(self._name, self._settings | {"endpoint": endpoint, "region": region}, self._seconds)

    def with_deadline(self, seconds: float | None) -> "Bucket":
        return Bucket(self._name, self._settings, seconds)

    def cat_file(self, path: str) -> bytes:
        with _briefly():
            return bytes(self._store.get(path.lstrip("/")).bytes())

    def exists(self, path: str) -> bool:
        with contextlib.suppress(FileNotFoundError), _briefly():
            return bool(self._store.head(path.lstrip("/")))
        return False

    def get_file(self, path: str, destination: str) -> None:
        with open(destination, "wb") as file, _briefly():
            file.writelines(self._store.get(path.lstrip("/")).stream(1 << 20))

    def create(self, path: str, content: bytes) -> None:
        """Write a file unless it exists."""
        with contextlib.suppress(FileExistsError), _briefly():
            self._store.put(path.lstrip("/"), content, mode="create")

    def put_file(self, source: str, path: str) -> None:
        with _briefly():
            self._store.put(path.lstrip("/"), Path(source), max_concurrency=2)

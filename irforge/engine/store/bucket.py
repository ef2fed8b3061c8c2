"""S3 through obstore, whose requests cost a twentieth of s3fs's. It has those of fsspec's methods that a store uses."""

import contextlib
import os
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

_CONFIGURED_ELSEWHERE = ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "AWS_USE_")


def _configured_for_s3fs() -> bool:
    """fsspec takes options from variables, from files and from a dodo.py, and only s3fs knows what they mean."""
    folder = os.path.expanduser("~/.config/fsspec")
    if "fsspec" in sys.modules or os.path.exists(folder) or any(name.startswith("FSSPEC_") for name in os.environ):
        from fsspec.config import conf

        return bool(conf.get("s3") or conf.get("s3a"))
    return False


def _from_variables() -> dict[str, Any] | None:
    """If they say it all, as on most runners, botocore need not be imported."""
    given = os.environ.get
    key, secret = given("AWS_ACCESS_KEY_ID"), given("AWS_SECRET_ACCESS_KEY")
    elsewhere = any(name.startswith(_CONFIGURED_ELSEWHERE) for name in os.environ)
    if (
        elsewhere
        or not (key and secret)
        or os.path.exists(os.path.expanduser(given("AWS_CONFIG_FILE", "~/.aws/config")))
    ):
        return None
    return {
        "access_key_id": key,
        "secret_access_key": secret,
        "session_token": given("AWS_SESSION_TOKEN"),
        "endpoint": given("AWS_ENDPOINT_URL_S3") or given("AWS_ENDPOINT_URL"),
        "region": given("AWS_DEFAULT_REGION") or given("AWS_REGION"),
    }


def _from_botocore() -> dict[str, Any] | None:
    import botocore.session

    session = botocore.session.get_session()
    if not (credentials := session.get_credentials()):
        return None

    def current() -> dict[str, Any]:
        key, secret, token, *_ = credentials.get_frozen_credentials()
        expires = datetime.now(UTC) + timedelta(minutes=9)  # botocore renews any that have under ten left.
        return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": expires}

    found = session.create_client("s3").meta
    return {"credential_provider": current, "endpoint": found.endpoint_url, "region": found.region_name}


@contextlib.contextmanager
def _briefly() -> Iterator[None]:
    """obstore's errors end with a page of Rust's structures."""
    try:
        yield
    except FileNotFoundError:
        raise
    except Exception as error:
        from obstore.exceptions import PermissionDeniedError

        kind = PermissionError if isinstance(error, PermissionDeniedError) else OSError
        raise kind(str(error).partition("\n\nDebug source")[0]) from error


class Bucket:
    protocol = ("s3",)
    async_impl = True

    def __init__(self, name: str, settings: dict[str, Any], seconds: float | None) -> None:
        from obstore.store import S3Store

        self._name, self._settings = name, {key: value for key, value in settings.items() if value}
        deadline = timedelta(seconds=seconds) if seconds else timedelta(days=1)
        self._store = S3Store(
            name,
            client_options={"allow_http": True, "timeout": deadline},
            retry_config={"max_retries": 2, "retry_timeout": deadline},
            **self._settings,
        )

    @classmethod
    def named(cls, name: str, seconds: float) -> "Bucket | None":
        """None if this machine has settings that only s3fs can follow."""
        settings = None if _configured_for_s3fs() else _from_variables() or _from_botocore()
        return cls(name, settings, seconds) if settings else None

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

    def put_file(self, source: str, path: str) -> None:
        with _briefly():
            self._store.put(path.lstrip("/"), Path(source), max_concurrency=2)

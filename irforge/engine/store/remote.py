"""A shared store on S3 or at an fsspec URL. It only saves time: a fault costs one warning, and the build goes on."""

import hashlib
import os
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from irforge.base.errors import ConfigError
from irforge.base.files import copy_hashed, hash_file, published
from irforge.base.once import Once
from irforge.base.redact import redact
from irforge.engine.store import entry as layout
from irforge.engine.store.bucket import Bucket
from irforge.engine.store.entry import Entry, Stored
from irforge.engine.store.local import Store

T = TypeVar("T")

TRANSFERS = 16
_SLOWEST_BYTES_PER_SECOND = 200_000
_ONE_REQUEST_BYTES = 8 << 20


class Remote:
    def __init__(self, url: str, store: Store, *, writable: bool, timeout: float, warn: Callable[[str], None]) -> None:
        self.url = url
        self.writable = writable and urlsplit(url).scheme not in ("http", "https")
        self.down = False
        self._store = store
        self._timeout = timeout
        self._warn = warn
        self._connection = Once[None, tuple[Any, str]](keep_errors=True)
        self._prompt: tuple[Bucket, str] | None = None
        """A connection that keeps the deadline of a small transfer by itself."""
        self._uploads = ThreadPoolExecutor(TRANSFERS, thread_name_prefix="upload")
        self._offered: set[str] = set()
        self._sending: dict[str, threading.Lock] = {}
        self._damaged = False
        """Whether any damage was seen. If so, nothing that is there is taken on trust, and uploads overwrite it."""
        self._warnings = Once[str, None]()
        self._may_read = False

    def entry(self, key: str) -> Entry | None:
        name = layout.entry_name(key)
        raw = self._call(lambda fs, root: fs.cat_file(f"{root}/{name}"))
        entry = None if raw is None or len(raw) > layout.MAX_ENTRY_BYTES else layout.decode(key, raw)
        if raw is not None and entry is None:
            self._report_damage(name)
        if entry:
            self._offered.add(key)
        return entry

    def has(self, file: Stored) -> bool:
        name = layout.object_name(file.digest)
        return not self._damaged and bool(self._call(lambda fs, root: fs.exists(f"{root}/{name}")))

    def download(self, file: Stored) -> bool:
        """Bring an object into the local store, if the remote has it whole."""
        name = layout.object_name(file.digest)
        if file.size <= _ONE_REQUEST_BYTES:
            content = self._call(lambda fs, root: fs.cat_file(f"{root}/{name}"), file.size)
            if (actual := None if content is None else hashlib.sha256(content).hexdigest()) == file.digest:
                self._store.put_object(content or b"", file.digest)
        else:
            temporary = self._store.workspace() / os.urandom(8).hex()

            def fetch(fs: Any, root: str) -> str:
                fs.get_file(f"{root}/{name}", str(temporary))
                return hash_file(temporary)

            if (actual := self._call(fetch, file.size)) == file.digest:
                self._store.take(temporary, actual)
        if actual and actual != file.digest:
            self._report_damage(name)
        return actual == file.digest

    def offer(self, key: str, entry: Entry, *, replace: bool, without: Collection[str] = ()) -> Future[None] | None:
        """Upload an entry in the background, its objects first, but for those whose hashes are in `without`."""
        if not self.writable or self.down or (key in self._offered and not replace):
            return None
        self._offered.add(key)
        files = [file for file in entry.files.values() if file.digest not in without]
        return self._uploads.submit(self._upload, key, files, replace)

    def upload_object(self, file: Stored, source: Path) -> bool:
        name = layout.object_name(file.digest)

        def send(fs: Any, root: str) -> bool:
            try:
                if not self._damaged and fs.exists(f"{root}/{name}"):
                    return True
            except Exception as error:
                if not self._means_absent(error):
                    raise
            if hash_file(source) != file.digest:
                return False
            _put(fs, source, f"{root}/{name}")
            return True

        with self._sending.setdefault(file.digest, threading.Lock()):  # Servers make writers of one name queue.
            return bool(self._call(send, file.size, writing=True))

    def close(self, *, wait: bool = True) -> None:
        self.down = self.down or not wait
        self._uploads.shutdown(cancel_futures=not wait)

    def _upload(self, key: str, files: list[Stored], replace: bool) -> None:
        name = layout.entry_name(key)
        if not replace and self._call(lambda fs, root: fs.exists(f"{root}/{name}")):
            return
        if all(self.upload_object(file, self._store.path(file.digest)) for file in files):
            self._call(lambda fs, root: _put(fs, self._store.folder / name, f"{root}/{name}"), writing=True)

    def _report_damage(self, name: str) -> None:
        self._damaged = True
        self._warn_once(
            "damage", f"The shared store {self.url} holds damaged data ({name}); building that here instead."
        )

    def _warn_once(self, topic: str, message: str) -> None:
        self._warnings.get(topic, lambda: self._warn(redact(message)))

    def _means_absent(self, error: Exception) -> bool:
        """Tell whether a 403 is a miss, as S3 and web servers answer so to a reader who may not list the bucket."""
        refused = isinstance(error, PermissionError) and "://" in self.url and not self.url.startswith("file:")
        return self._may_read and (refused or getattr(error, "status", None) == 403)

    def _connect(self) -> tuple[Any, str]:
        scheme, _, path = self.url.partition("://")
        if scheme in ("s3", "s3a"):
            return self._connect_to_s3(path)
        import fsspec

        options: dict[str, Any] = {}
        if scheme in ("http", "https"):
            options = {"client_kwargs": {"trust_env": True}} | _overlooked_proxy(self.url)
        fs, root = fsspec.core.url_to_fs(self.url, **options)
        self._check_format(fs, root := root.rstrip("/"))
        return fs, root

    def _connect_to_s3(self, path: str) -> tuple[Any, str]:
        name, _, root = path.rstrip("/").partition("/")
        try:
            self._check_format(bucket := Bucket.named(name, self._timeout + 1), root)
        except OSError as error:
            if "region" not in str(error):
                raise
            self._check_format(bucket := Bucket.named(name, self._timeout + 1).in_its_region(), root)
        self._prompt = bucket, root
        return bucket.with_deadline(None), root

    def _check_format(self, fs: Any, root: str) -> None:
        """Refuse a store of a newer format, and mark a new store with this one."""
        marker = f"{root}/FORMAT"
        try:
            layout.check_format(fs.cat_file(marker), redact(self.url))
        except FileNotFoundError:
            if self.writable:
                self._store.workspace()
                try:
                    _put(fs, self._store.folder / "FORMAT", marker)
                except FileNotFoundError:
                    raise ConfigError("its bucket does not exist. Make it, or correct the name.") from None
        except PermissionError:
            if not (self.writable and isinstance(fs, Bucket)):
                raise
            fs.create(marker, b"%d\n" % layout.FORMAT)  # It may be a new store that this writer may not list.
            layout.check_format(fs.cat_file(marker), redact(self.url))
        self._may_read = True

    def _call(self, operation: Callable[[Any, str], T], size: int = 0, *, writing: bool = False) -> T | None:
        """Run one operation against a deadline. Return None if the file is absent or the store is given up."""
        if self.down or (writing and not self.writable):
            return None
        try:
            if self._prompt and size <= _SLOWEST_BYTES_PER_SECOND:
                return operation(*self._prompt)
            deadline = self._timeout + size / _SLOWEST_BYTES_PER_SECOND
            return _aside(lambda: operation(*self._connection.get(None, self._connect))).result(deadline)
        except FileNotFoundError:
            return None
        except Exception as error:
            if writing or not self._means_absent(error):
                self._give_up(error, writing)
            return None

    def _give_up(self, error: Exception, writing: bool) -> None:
        cause = str(error) or ("it is too slow" if isinstance(error, TimeoutError) else type(error).__name__)
        if isinstance(error, ImportError):
            cause += " (for S3, install irforge's s3 extra)"
        if writing and not isinstance(error, TimeoutError | ConfigError):
            self.writable = False
            self._warn_once("fault", f"The shared store {self.url} cannot be written, so it is only read: {cause}")
        else:
            self.down = True
            self._warn_once("fault", f"Building without the shared store {self.url}: {cause}")


def _overlooked_proxy(url: str) -> dict[str, str]:
    """Return the proxy that aiohttp would miss: `all_proxy`, or one with no scheme. Downloads follow both."""
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    for_scheme = proxies.get(parts.scheme, "")
    proxy = for_scheme or proxies.get("all", "")
    if not proxy or "://" in for_scheme or proxy.startswith("socks") or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return {}
    return {"proxy": proxy if "://" in proxy else f"http://{proxy}"}


def _aside(operation: Callable[[], T]) -> Future[T]:
    """Start an operation on a thread that may be left behind."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(operation())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome


def _put(fs: Any, source: Path, destination: str) -> None:
    if "file" in fs.protocol:  # An object store publishes atomically; a folder needs a rename.
        with published(Path(destination)) as temporary:
            copy_hashed(source, temporary)
    else:
        if not fs.async_impl:
            fs.makedirs(destination.rpartition("/")[0], exist_ok=True)
        fs.put_file(str(source), destination)

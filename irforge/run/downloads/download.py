"""Downloads one URL, resuming where an earlier try stopped."""

import time
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from irforge.base.errors import TaskError
from irforge.base.files import naming
from irforge.base.redact import SECRET_URLS, redact, with_secrets, without_secrets
from irforge.base.version import __version__
from irforge.run.downloads import hub

if TYPE_CHECKING:
    import httpx2

TRIES = 4
SILENCE_SECONDS = 30
_PROGRESS_SECONDS = 3
_WORTH_RETRYING = (408, 416, 425, 429, 500, 502, 503, 504)


def file_name(url: str) -> str:
    name = urllib.parse.unquote(urllib.parse.urlsplit(without_secrets(url)).path).replace("\\", "/").rpartition("/")[2]
    return "".join(c if c.isprintable() and c != ":" else "_" for c in name).lstrip(".")[-100:] or "download"


def _client(url: str) -> "httpx2.Client":
    """Return a client that hands a token on to a redirect within the same origin, and to no other."""
    import httpx2

    try:
        return httpx2.Client(follow_redirects=True)
    except OSError as error:
        cause, advice = error.strerror or error, "Check SSL_CERT_FILE and SSL_CERT_DIR."
    except (ValueError, httpx2.InvalidURL):  # Its words may hold a part of the proxy's password.
        cause = "a proxy's address cannot be read"
        advice = "Start http_proxy, https_proxy and all_proxy with http:// or socks5://, and %-encode a password."
    raise TaskError(f"{redact(url)} could not be downloaded: {cause}. {advice}")


def _attempt(url: str, path: Path, size: int | None, deadline: float, tell: Callable[[str], None]) -> None:
    address, headers = hub.request(on_the_hub) if (on_the_hub := hub.address(url)) else (with_secrets(url), {})
    headers |= {"User-Agent": f"irforge/{__version__}", "Accept-Encoding": "identity"}
    if have := path.stat().st_size if path.exists() else 0:
        headers["Range"] = f"bytes={have}-"
    patience = max(0.1, min(SILENCE_SECONDS, deadline - time.monotonic()))
    with _client(url) as client, client.stream("GET", address, headers=headers, timeout=patience) as response:
        response.raise_for_status()
        have = have if response.status_code == 206 else 0
        length = response.headers.get("Content-Length", "")
        total, told = f" of {(have + int(length)) / 1e6:.0f}" if length.isdigit() else "", time.monotonic()
        with naming(path), open(path, "ab" if have else "wb") as file:
            for block in response.iter_raw():  # A checksum is of the bytes as they are served.
                have += file.write(block)
                if size and have > size:
                    path.unlink()
                    raise TaskError(
                        f"{redact(url)} is larger than its stated size of {size:,} bytes. Check url and size."
                    )
                if (now := time.monotonic()) > deadline:
                    raise TimeoutError("timed out")
                if now - told > _PROGRESS_SECONDS:
                    told = now
                    tell(f"  {file_name(url)}: {have / 1e6:.0f}{total} MB")


def download(url: str, path: Path, *, size: int | None, timeout: float, tell: Callable[[str], None]) -> None:
    """Download a URL, or a repository's listing. `path` keeps what has arrived, for the next try or the next build."""
    import httpx2

    deadline, advice = time.monotonic() + timeout, "Check the address and the network."
    tell(f"Downloading {redact(url)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    if (on_the_hub := hub.address(url)) and not on_the_hub.file:
        path.write_bytes(hub.listing(on_the_hub, min(timeout, SILENCE_SECONDS)))
        return None
    for attempt in range(1, TRIES + 1):
        try:
            return _attempt(url, path, size, deadline, tell)
        except httpx2.HTTPStatusError as error:
            status = error.response.status_code
            cause, final = f"HTTP {status} {error.response.reason_phrase}", status not in _WORTH_RETRYING
            if status == 416:  # What is here already is no part of this file.
                path.unlink(missing_ok=True)
            if status in (401, 403):
                advice = hub.WHEN_REFUSED if on_the_hub else f"Give its address with a valid secret in {SECRET_URLS}."
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, ValueError) as error:
            cause = str(error).rstrip(".") or type(error).__name__
            final = not isinstance(error, httpx2.TransportError) or isinstance(error, httpx2.UnsupportedProtocol)
        if time.monotonic() > deadline:
            raise TaskError(
                f"{redact(url)} passed the time-out of {timeout:g} s. Build again to resume, or raise timeout."
            )
        if final or attempt == TRIES:
            tries = f" after {attempt} tries" if attempt > 1 else ""
            raise TaskError(redact(f"{url} could not be downloaded{tries}: {cause}. {advice}"))
        time.sleep(0.25 * 2**attempt)
    return None

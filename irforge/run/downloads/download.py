"""Downloads one URL, resuming where an earlier try stopped."""

import base64
import http.client
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from pathlib import Path

from irforge.base.errors import TaskError
from irforge.base.redact import redact
from irforge.base.version import __version__
from irforge.run.downloads import hub

TRIES = 4
SILENCE_SECONDS = 30
_PROGRESS_SECONDS = 3
_WORTH_RETRYING = (408, 416, 425, 429, 500, 502, 503, 504)


def file_name(url: str) -> str:
    name = urllib.parse.unquote(urllib.parse.urlsplit(url).path).replace("\\", "/").rpartition("/")[2]
    return "".join(c if c.isprintable() and c != ":" else "_" for c in name).lstrip(".")[-100:] or "download"


def _request(url: str) -> urllib.request.Request:
    url, token = hub.request(on_the_hub) if (on_the_hub := hub.address(url)) else (url, None)
    split = urllib.parse.urlsplit(url)
    if split.username:
        login = urllib.parse.unquote(f"{split.username}:{split.password or ''}")
        token, split = (
            f"Basic {base64.b64encode(login.encode()).decode()}",
            split._replace(netloc=split.netloc.rpartition("@")[2]),
        )
    address = urllib.parse.quote(split.geturl(), safe="%/:?&=@+,;#[]!$'()*~")
    request = urllib.request.Request(address, headers={"User-Agent": f"irforge/{__version__}"})
    if token:
        request.add_unredirected_header("Authorization", token)  # Not for the host that a redirect names.
    return request


def _attempt(url: str, path: Path, size: int | None, deadline: float, tell: Callable[[str], None]) -> None:
    request, have = _request(url), path.stat().st_size if path.exists() else 0
    if have:
        request.add_header("Range", f"bytes={have}-")
    patience = max(0.1, min(SILENCE_SECONDS, deadline - time.monotonic()))
    with urllib.request.urlopen(request, timeout=patience) as response:
        have = have if response.status == 206 else 0
        total = None if response.length is None else have + response.length
        told = time.monotonic()
        with open(path, "ab" if have else "wb") as file:
            while block := response.read1(1 << 18):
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
                    tell(f"  {file_name(url)}: {have / 1e6:.0f}{f' of {total / 1e6:.0f}' if total else ''} MB")
        if total and have < total:
            raise ConnectionError(f"the connection closed after {have:,} of {total:,} bytes")


def download(url: str, path: Path, *, size: int | None, timeout: float, tell: Callable[[str], None]) -> None:
    """`path` keeps what has arrived, for the next try or the next build. A repository gives its listing."""
    deadline = time.monotonic() + timeout
    tell(f"Downloading {redact(url)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    if (on_the_hub := hub.address(url)) and not on_the_hub.file:
        path.write_bytes(hub.listing(on_the_hub, min(timeout, SILENCE_SECONDS)))
        return None
    for attempt in range(1, TRIES + 1):
        try:
            return _attempt(url, path, size, deadline, tell)
        except urllib.error.HTTPError as error:
            cause, final = f"HTTP {error.code} {error.reason}", error.code not in _WORTH_RETRYING
            if error.code == 416:  # What is here already is no part of this file.
                path.unlink(missing_ok=True)
        except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError, ValueError) as error:
            cause, final = str(getattr(error, "reason", error)), isinstance(error, ValueError)
        if time.monotonic() > deadline:
            raise TaskError(
                f"{redact(url)} passed the time-out of {timeout:g} s. Build again to resume, or raise timeout."
            )
        if final or attempt == TRIES:
            tries = f" after {attempt} tries" if attempt > 1 else ""
            raise TaskError(
                redact(f"{url} could not be downloaded{tries}: {cause}. Check the address and the network.")
            )
        time.sleep(0.25 * 2**attempt)
    return None

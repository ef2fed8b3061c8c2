"""hf:// addresses. huggingface_hub knows the endpoint, the user's token and a repository's files."""

import json
import os
import re
from typing import NamedTuple

from irforge.base.errors import TaskError
from irforge.base.version import __version__

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_ADDRESS = re.compile(r"hf://([^/@]+/[^/@]+)(?:@([^/]+))?(?:/(.*))?")


class Address(NamedTuple):
    repository: str
    revision: str | None
    file: str | None
    """None for the whole repository."""

    def __str__(self) -> str:
        return "".join(
            ["hf://", self.repository, f"@{self.revision}" * bool(self.revision), f"/{self.file}" * bool(self.file)]
        )


def address(url: str) -> Address | None:
    if not url.startswith("hf://"):
        return None
    if not (parts := _ADDRESS.fullmatch(url)):
        raise TaskError(f"{url} names no repository. Write hf://owner/repo, with @revision and /file if need be.")
    return Address(parts[1], parts[2], parts[3] or None)


def is_repository(url: str) -> bool:
    return bool((found := address(url)) and not found.file)


def request(file: Address) -> tuple[str, str | None]:
    """The file's URL, and the Authorization header for it."""
    import urllib.parse

    from huggingface_hub import get_token, hf_hub_url

    name, revision = (text and urllib.parse.unquote(text) for text in (file.file, file.revision))
    url = hf_hub_url(file.repository, name or "", revision=revision)
    return url, (token := get_token()) and f"Bearer {token}"


def listing(repository: Address, timeout: float) -> bytes:
    """Its commit and the names of its files, as JSON that is the same whenever it is asked for."""
    from huggingface_hub import HfApi, errors

    api = HfApi(library_name="irforge", library_version=__version__)
    try:
        found = api.model_info(repository.repository, revision=repository.revision, timeout=timeout)
    except errors.RevisionNotFoundError:
        raise TaskError(f"{repository} has no such revision. Check it on the repository's page.") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        advice = "Check its name; for a private or gated one, set HF_TOKEN." if status < 500 else "Try again later."
        raise TaskError(f"{repository} could not be read: HTTP {status}. {advice}") from None
    except Exception as error:  # Those of its HTTP library, which differs between its versions.
        raise TaskError(f"{repository} could not be read: {error}. Check its name, and the network.") from None
    return json.dumps({"revision": found.sha, "files": sorted(own.rfilename for own in found.siblings or ())}).encode()

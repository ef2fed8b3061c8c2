"""hf:// addresses. huggingface_hub knows the endpoint, the user's token and a repository's files."""

import json
import os
import urllib.parse
from typing import NamedTuple

from irforge.base.errors import TaskError
from irforge.base.version import __version__

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

WHEN_REFUSED = "Check its name; for a private or gated one, set HF_TOKEN."


class Address(NamedTuple):
    repository: str
    revision: str | None
    file: str | None
    """The file in the repository, or None for the whole of it."""
    kind: str = "model"

    def __str__(self) -> str:
        """Return the address of a model at a commit. models.lock pins its files under these names."""
        return "".join(
            ["hf://", self.repository, f"@{self.revision}" * bool(self.revision), f"/{self.file}" * bool(self.file)]
        )


def address(url: str) -> Address | None:
    if not url.startswith("hf://"):
        return None
    from huggingface_hub import errors, parse_hf_uri

    try:
        uri = parse_hf_uri(url)
    except errors.HfUriError as error:
        form = "Write hf://owner/repo or hf://datasets/owner/repo, with @revision and /file if need be."
        raise TaskError(f"{url} names no repository: {error.msg.rstrip('.')}. {form}") from None
    if uri.is_bucket:
        raise TaskError(f"{url} is in a bucket, which has no revisions. Give its https:// address and its sha256.")
    if uri.type != "model" and not uri.path_in_repo:
        raise TaskError(f"{url} is a whole {uri.type}. Name one file in it; an archive's member may be a folder.")
    return Address(uri.id, uri.revision, uri.path_in_repo or None, uri.type)


def is_repository(url: str) -> bool:
    return bool((parsed := address(url)) and not parsed.file)


def _token() -> str | None:
    """Return the user's token. A malformed one is refused here, as an HTTP library would print it."""
    from huggingface_hub import get_token

    if (token := get_token()) and not (token.isascii() and token.isprintable()):
        raise TaskError("The Hugging Face token has a character that no token has. Set HF_TOKEN, or log in, again.")
    return token


def request(file: Address) -> tuple[str, dict[str, str]]:
    """Return the file's URL, and the headers for it."""
    from huggingface_hub import hf_hub_url

    url = hf_hub_url(
        file.repository, urllib.parse.unquote(file.file or ""), repo_type=file.kind, revision=file.revision
    )
    return url, {"Authorization": f"Bearer {token}"} if (token := _token()) else {}


def listing(repository: Address, timeout: float) -> bytes:
    """Return a repository's commit and the names of its files, as JSON that is the same whenever it is asked for."""
    from huggingface_hub import HfApi, errors

    _token()
    api = HfApi(library_name="irforge", library_version=__version__)
    try:
        info = api.model_info(repository.repository, revision=repository.revision, timeout=timeout)
    except errors.RevisionNotFoundError:
        raise TaskError(f"{repository} has no such revision. Check it on the repository's page.") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        advice = WHEN_REFUSED if status < 500 else "Try again later."
        raise TaskError(f"{repository} could not be read: HTTP {status}. {advice}") from None
    except Exception as error:  # Those of its HTTP library, which differs between its versions.
        raise TaskError(f"{repository} could not be read: {error}. Check its name, and the network.") from None
    return json.dumps({"revision": info.sha, "files": sorted(file.rfilename for file in info.siblings or ())}).encode()

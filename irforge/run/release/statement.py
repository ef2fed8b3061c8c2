"""A bundle's provenance: an in-toto statement with a SLSA predicate, and irforge's results as an extension of that."""

from collections.abc import Mapping
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from irforge.base.version import __version__
from irforge.run.about import Digest
from irforge.run.results.entries import Entry

PROVENANCE, ENVELOPE, SUMS = "provenance.json", "provenance.dsse.json", "SHA256SUMS"
MAX_BYTES = 32 << 20
"""The largest size of a statement. An artifact takes about 5 kB."""

Predicate = TypeVar("Predicate")


class Digests(Struct):
    sha256: Digest


class Subject(Struct):
    name: str
    digest: Digests


class Statement(Struct, Generic[Predicate], rename={"type": "_type", "predicate_type": "predicateType"}):
    type: Literal["https://in-toto.io/Statement/v1"]
    subject: list[Subject]
    predicate_type: str
    predicate: Predicate


class Release(Struct, kw_only=True):
    schema: Literal[1] = 1
    project: str
    version: str
    commit: str | None
    dirty: list[str]
    """The files that differed from that commit."""
    artifacts: list[Entry]
    left_out: list[Entry]
    """The artifacts that nothing could validate, and the candidates that did not win."""
    signer: str | None = None
    """The public key that signs the bundle, so that its signature can be checked with no key given."""


class OfIrforge(Struct):
    irforge_release: Release


def timeless(entry: Entry) -> Entry:
    """Return an entry without what differs from one run to the next, so that a rebuild gives the same bundle."""
    trial = entry.trial and replace(entry.trial, spread_ms=None, machine=None)
    return replace(entry, latency_ms=None, trial=trial, reason=entry.reason.partition("\n")[0])


def encode(
    release: Release, files: Mapping[str, str], sources: Mapping[str, str], asked: Any, toolchains: Any
) -> bytes:
    """Return the statement. `files` and `sources` have hashes by name, and `asked` is what the user asked for."""
    needed: list[Any] = [{"name": name, "digest": {"sha256": digest}} for name, digest in sorted(sources.items())]
    if release.commit:
        state = {"digest": {"gitCommit": release.commit}, "annotations": {"dirty": bool(release.dirty)}}
        needed.insert(0, {"name": "repository", **state})
    predicate = {
        "buildDefinition": {
            "buildType": "urn:irforge:release:1",
            "externalParameters": asked,
            "internalParameters": {"toolchains": toolchains},
            "resolvedDependencies": needed,
        },
        "runDetails": {"builder": {"id": "urn:irforge", "version": {"irforge": __version__}}},
        "irforge_release": release,
    }
    subjects = [Subject(name, Digests(digest)) for name, digest in sorted(files.items())]
    whole = Statement("https://in-toto.io/Statement/v1", subjects, "https://slsa.dev/provenance/v1", predicate)
    return msgspec.json.format(msgspec.json.encode(whole)) + b"\n"


def sums(files: Mapping[str, str]) -> bytes:
    """Return the hashes as `sha256sum --check` reads them."""
    return "".join(f"{digest}  {name}\n" for name, digest in sorted(files.items())).encode()

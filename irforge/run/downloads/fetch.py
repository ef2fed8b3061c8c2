"""Makes a `{ url = … }` a local file. It is cached like an action, but needs no toolchain."""

import json
import os
import re
from pathlib import Path
from typing import Any

from irforge.base.errors import TaskError, suggest
from irforge.base.files import digest_of, hash_file
from irforge.base.redact import redact
from irforge.converters.base import protobuf
from irforge.engine.action import File, Files, Result
from irforge.engine.engine import WouldRun
from irforge.engine.privacy import Private
from irforge.engine.store.entry import Entry
from irforge.engine.store.local import file_lock
from irforge.formats import nn_archive
from irforge.formats.hub import repositories
from irforge.rules import archives, sniff
from irforge.run.downloads import hub
from irforge.run.downloads.download import download, file_name
from irforge.run.observed import Observed
from irforge.run.placing import place
from irforge.spec.manifest.schema import Download


def _check(path: Path, spec: Download, sha256: str | None) -> None:
    if not (sha256 or spec.sha384):  # Whatever came would be pinned, and the right file then refused for ever.
        with protobuf.mapped(path) as content:
            is_page = sniff.is_web_page(content)
        if is_page:
            path.unlink()
            raise TaskError(
                f"{redact(spec.url)} gave a web page in place of the file. Check HF_ENDPOINT, and whether a proxy or "
                "the network wants a login. If the file is such a page, give its sha256."
            )
    for algorithm, wanted in (("sha256", sha256), ("sha384", spec.sha384)):
        if wanted and (actual := hash_file(path, algorithm)) != wanted.lower():
            with protobuf.mapped(path) as content:
                problem = None if archives.is_archive(path) else sniff.impostor(content)
            path.unlink()
            where = "models.lock" if algorithm == "sha256" and not spec.sha256 else "the manifest"
            advice = f"It {problem}." if problem else f"If the file was meant to change, update {where}."
            raise TaskError(f"{redact(spec.url)} has the {algorithm} {actual}, and {where} says {wanted}. {advice}")


def _download(recorder: Observed, spec: Download, sha256: str | None, timeout: float) -> Entry:
    try:
        return _download_whole(recorder, spec, sha256, timeout)
    except TaskError:
        recorder.unfetched = True
        raise


def _download_whole(recorder: Observed, spec: Download, sha256: str | None, timeout: float) -> Entry:
    store = recorder.build.store
    store.workspace()
    partial = store.folder / "partial" / digest_of([spec.url, sha256, spec.sha384])
    with file_lock(partial.with_suffix(".lock")):
        if not (sha256 or spec.sha384):  # Nothing would show that an earlier part came from the same file.
            partial.unlink(missing_ok=True)
        for resumed in [True, False] if partial.exists() else [False]:
            download(spec.url, partial, size=spec.size, timeout=timeout, tell=recorder.build.tell)
            try:
                _check(partial, spec, sha256)
                break
            except TaskError:
                if not resumed:
                    raise
        return Entry({"file": store.take(partial)}, {})


def _fetched(recorder: Observed, spec: Download, timeout: float, private: Private | None) -> File:
    build, sha256 = recorder.build, spec.sha256 and spec.sha256.lower()
    if not (sha256 or spec.sha384):
        if not build.lock.pin(spec.url):
            if build.dry:
                raise WouldRun
            entry = _download(recorder, spec, None, timeout)
            build.lock.set_pin(spec.url, entry.files["file"].digest)
            build.engine.resolve(digest_of(["download", entry.files["file"].digest]), lambda _: entry, private=private)
        recorder.watch(f"pin:{spec.url}")
        sha256 = build.lock.pin(spec.url)
    key = digest_of(["download", sha256 or str(spec.sha384).lower()])
    result, ran = build.engine.resolve(key, lambda _: _download(recorder, spec, sha256, timeout), private=private)
    recorder.ran |= ran
    file = result.file("file", redact(spec.url))
    if sha256 and file.digest != sha256:
        raise TaskError(f"The store holds other content for {file.label} than its sha256. Do not trust that store.")
    recorder.sources[file.label] = file.digest
    return file


def _unpacked(recorder: Observed, spec: Download, file: File, private: Private | None = None) -> Result[Any]:
    def unpack(_: str) -> Entry:
        with recorder.build.store.scratch() as folder:
            names = archives.unpack(recorder.build.engine.readable(file), folder, spec.max_unpacked, file.label)
            return Entry({name: recorder.build.store.take(folder / name) for name in names}, {})

    return recorder.build.engine.resolve(
        digest_of(["unpack", file.digest, spec.max_unpacked]), unpack, private=private
    )[0]


def _replaced(recorder: Observed, spec: Download, file: File) -> bytes:
    text = recorder.build.engine.readable(file).read_text("utf-8", "surrogateescape")
    for edit in spec.replace:
        try:
            text, count = re.subn(edit.pattern, edit.replacement, text, count=edit.count)
        except re.error as error:
            raise TaskError(f'"{edit.pattern}" in replace is not a regular expression: {error}. Correct it.') from None
        if not count or count < edit.count:
            raise TaskError(f'"{edit.pattern}" occurs {count} times in {file.label}, too few. Correct replace.')
    return text.encode("utf-8", "surrogateescape")


def _repository(recorder: Observed, url: str, listing: File, timeout: float) -> Files:
    """Return the files of a repository's model, from the commit that the listing names."""
    listed, whole = json.loads(recorder.build.engine.readable(listing).read_bytes()), hub.address(url)
    assert whole
    pinned = whole._replace(revision=listed["revision"])
    names = repositories.needed(listed["files"], redact(url))
    return {name: _fetched(recorder, Download(url=str(pinned._replace(file=name))), timeout, None) for name in names}


def fetch(recorder: Observed, spec: Download, key: str, timeout: float) -> Path:
    """Return the file, or with `member` that file or folder of the archive, with its side files around it."""
    private = Private() if recorder.build.is_private(spec.url) else None
    try:
        file = _fetched(recorder, spec, timeout, private)
        files, wanted = {file_name(spec.url): file}, file_name(spec.url)
        if hub.is_repository(spec.url):
            files, wanted = _repository(recorder, spec.url, file, timeout), "."
        elif spec.member is not None:
            result, wanted = _unpacked(recorder, spec, file, private), os.path.normpath(spec.member.replace("\\", "/"))
            files = {name: result.file(name, f"{file.label} ({name})") for name in result.entry.files}
            if wanted != "." and not any(name == wanted or name.startswith(f"{wanted}/") for name in files):
                raise TaskError(f'{file.label} has no member "{spec.member}". {suggest(wanted, files)}')
        edits = [wanted, spec.replace] if spec.replace else None
        folder = recorder.build.places.cache / "downloads" / digest_of([file.digest, spec.member is None, edits])[:16]
        for name, content in files.items():
            place(recorder, folder / name, _replaced(recorder, spec, content) if edits and name == wanted else content)
    except TaskError as error:
        raise TaskError(str(error), key=key) from None
    return folder / wanted


def unpacked(recorder: Observed, file: File, key: str) -> Path:
    """Return the folder into which a user's own archive is unpacked."""
    folder = recorder.build.places.cache / "downloads" / digest_of([file.digest, "unpacked"])[:16]
    try:
        result = _unpacked(recorder, Download(url="", max_unpacked=nn_archive.MAX_UNPACKED), file)
    except TaskError as error:
        raise TaskError(str(error), key=key) from None
    for name in result.entry.files:
        place(recorder, folder / name, result.file(name, f"{file.label} ({name})"))
    return folder

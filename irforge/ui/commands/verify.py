"""Checks a release bundle, packed or unpacked, and names each file that is changed, missing or added.

It needs no project and no toolchain, and unpacks nothing. Only a signature shows who made the bundle.
"""

import json
from pathlib import Path

from irforge.base import words
from irforge.base.arguments import Parser
from irforge.base.errors import ConfigError
from irforge.run.release.verifying import Verified, verify
from irforge.spec.settings import Settings

_SHOWN = 1000


def _sound(verified: Verified, key: Path | None) -> list[str]:
    release = verified.release
    assert release
    commit = f"commit {release.commit}" if release.commit else "no commit"
    state = ", with uncommitted changes (dirty)" if release.dirty else ""
    lines = [
        f"{release.project} {release.version}: all {verified.files:,} files are as its provenance says.",
        f"{words.count(len(release.artifacts), 'artifact')}, from {commit}{state}.",
    ]
    if key:
        return [*lines, f"It is signed by {key}."]
    if release.signer:
        return [*lines, "Its signature is valid for the key that it states. To show who made it, give theirs: --key."]
    if verified.signed:
        return [*lines, "It is signed, but states no key to check that with. Give the public key with --key."]
    return [*lines, "It is not signed, so this shows that it is whole, and not who made it."]


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("verify", __doc__)
    parser.add_argument("bundle", type=Path, help="a .tar.gz, or its unpacked folder")
    parser.add_argument("--key", type=Path, help="a public key, in PEM or OpenSSH form, that must have signed it")
    parser.add_argument("--json", action="store_true")
    options, key = parser.parse_args(arguments), None
    if not options.bundle.exists():
        raise ConfigError(f"{options.bundle} does not exist. Check the path.")
    if options.key:
        from irforge.run.release import signing

        key = signing.public_key(options.key)
    verified = verify(options.bundle, key)
    if options.json:
        about = {name: getattr(verified.release, name, None) for name in ("project", "version", "commit", "dirty")}
        wrong = any(problem.what == "signature" for problem in verified.problems)
        keyless = "intact" if verified.release and verified.release.signer else "unchecked"
        signature = "wrong" if wrong else "none" if not verified.signed else "checked" if key else keyless
        problems = [problem._asdict() for problem in verified.problems]
        print(json.dumps({"schema": 1, "ok": not problems, **about, "signature": signature, "problems": problems}))
    elif verified.problems:
        for what, name, detail in verified.problems[:_SHOWN]:
            print(words.one_line(f"{what:>9}  {name}{f' ({detail})' if detail else ''}"))
        print(words.one_line(f"{options.bundle} has {words.count(len(verified.problems), 'problem')}. Do not use it."))
    else:
        print(*(words.one_line(line[:500]) for line in _sound(verified, options.key)), sep="\n")
    return int(bool(verified.problems))

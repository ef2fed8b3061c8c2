import argparse
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import verdicts
from benchmarks.verdicts import report, revisions
from benchmarks.verdicts.faults import KINDS
from benchmarks.verdicts.models import MODELS, SLOW_ON_MYRIAD
from benchmarks.verdicts.slips import SLIPS
from benchmarks.verdicts.trial import PLACES, Trial
from tests.project import CORPUS


def main() -> int:
    slow = ", ".join(sorted(SLOW_ON_MYRIAD))
    parser = argparse.ArgumentParser(description=verdicts.__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, help="keep the builds here, to run again incrementally")
    parser.add_argument("--models", default="*", help="names or patterns, comma separated")
    parser.add_argument("--kinds", default="*", help=f"the same, of: {', '.join([*KINDS, *SLIPS])}")
    parser.add_argument("--places", default="*", help=f"the same, of the IRs to plant in: {', '.join(PLACES)}")
    parser.add_argument("--sites", type=int, default=1, help="for each kind of fault in each model; 0 plants none")
    parser.add_argument("--against", metavar="REV", help="examine this git revision, or the irforge at this path")
    parser.add_argument("--slow", action="store_true", help=f"also build the blobs of {slow}, at minutes each")
    parser.add_argument("--cases", action="store_true", help="list every case")
    options = parser.parse_args()
    if not CORPUS.is_dir():
        parser.error(f"the corpus is not at {CORPUS}; set IRFORGE_CORPUS")

    def chosen(patterns: str, names: list[str]) -> list[str]:
        for pattern in patterns.split(","):
            if not any(fnmatch(name, pattern) for name in names):
                parser.error(f"{pattern} matches none of {', '.join(names)}")
        return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns.split(","))]

    names, kinds = chosen(options.models, [model.name for model in MODELS]), chosen(options.kinds, [*KINDS, *SLIPS])
    with tempfile.TemporaryDirectory() as scratch:
        irforge, folder = revisions.executable(options.against, (options.folder or Path(scratch)).absolute())
        trial = Trial(irforge, folder, [model for model in MODELS if model.name in names], slow=options.slow)
        sound = trial.sound()
        faults = trial.faulty(chosen(options.places, list(PLACES)), kinds, options.sites)
    print(f"{options.against or 'This checkout'}: {len(names)} models, --sites {options.sites}.")
    if not options.slow and SLOW_ON_MYRIAD.intersection(names):
        print(f"{slow} ran on the CPU only; --slow adds MYRIAD.")
    if options.folder:
        print(f"To repeat a case: cd {folder}/PROJECT && {irforge} model=MODEL target=TARGET")
    return 0 if report.show(sound, faults, every_case=options.cases) else 1


if __name__ == "__main__":
    sys.exit(main())

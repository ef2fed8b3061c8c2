"""What the rules can build, for the manifest's reader."""

from irforge.engine.toolchains import table
from irforge.rules import targets
from irforge.rules.formats import FORMATS
from irforge.spec.manifest.catalogue import Catalogue

CATALOGUE = Catalogue(
    FORMATS, targets.find, targets.kinds, targets.provider, table.files, targets.preset, targets.PRESETS
)

"""What the rules can build, for the manifest's reader."""

from irforge.engine.toolchains.table import EXTRAS, SPECS
from irforge.rules import targets
from irforge.rules.formats import FRAMEWORKS
from irforge.spec.manifest.catalogue import Catalogue

CATALOGUE = Catalogue(FRAMEWORKS, targets.find, targets.kinds, targets.provider, (*SPECS, *EXTRAS))

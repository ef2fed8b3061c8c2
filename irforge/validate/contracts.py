"""The contracts of this folder's workers. They are installed under irforge.converters, which mypy cannot see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from converters.validate.accuracy_checker.contracts import *
    from converters.validate.compare.contracts import *
    from converters.validate.data.contracts import *
    from converters.validate.scoring.contracts import *
else:
    from irforge.converters.validate.accuracy_checker.contracts import *
    from irforge.converters.validate.compare.contracts import *
    from irforge.converters.validate.data.contracts import *
    from irforge.converters.validate.scoring.contracts import *

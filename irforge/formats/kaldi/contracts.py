"""The contracts of this folder's workers. They are installed under irforge.converters, which mypy cannot see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from converters.formats.kaldi.contracts import *
else:
    from irforge.converters.formats.kaldi.contracts import *

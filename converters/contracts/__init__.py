"""What the host and the workers say to each other, as far as all formats and targets share it.

Each folder declares its own actions in its `contracts.py`. Both sides import those, so mypy checks one against the
other. Requests and results are TypedDicts, which are JSON already and need no package in a toolchain.
"""

from .core import *
from .failures import *
from .running import *
from .sources import *
from .tensors import *

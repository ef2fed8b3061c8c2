"""What the host and the workers say to each other: each action's request and result, its failures and its notes.

Both sides import these, so mypy checks one against the other. They are TypedDicts, which are JSON already and need no
package in a toolchain. Nothing here computes a result, so no key covers it, and nothing here has words for the user.
"""

from .advice import *
from .annotations import *
from .blobs import *
from .cameras import *
from .checker import *
from .converting import *
from .core import *
from .data import *
from .devices import *
from .exporting import *
from .firmware import *
from .gains import *
from .metrics import *
from .references import *
from .scoring import *
from .tensors import *
from .zoo import *

"""The failures and notes that this folder still words."""

# ruff: noqa: F403
from irforge.base.contracts import *
from irforge.formats.hub.contracts import *
from irforge.formats.ir.contracts import *
from irforge.formats.zoo.contracts import *
from irforge.targets.myriad.contracts import *
from irforge.validate.contracts import *

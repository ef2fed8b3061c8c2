"""The failures and notes that this folder still words."""

# ruff: noqa: F403
from irforge.base.contracts import *
from irforge.targets.myriad.contracts import *

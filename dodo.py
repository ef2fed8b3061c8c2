"""Builds the models in models.toml. Add tasks of your own below."""

from irforge.tasks import *  # noqa: F403

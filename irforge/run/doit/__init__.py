"""Presents a build to doit: its tasks, its up-to-date check and its reporter."""

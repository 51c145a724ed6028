"""The `reciprocity` command. Verbs import what they need when run, so that `--help` is quick."""

from .app import main

__all__ = ["main"]

"""Reading researchers' files as they are."""

from .account import Imported
from .importing import import_log

__all__ = ["Imported", "import_log"]

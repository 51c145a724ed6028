"""Decision rules, and the players and Mesa agents that hold them.

The public names are listed in `__init__.pyi`, and each is imported on first use.
"""

import lazy_loader

from ..runtime.errors import InputError, ResultWarning

__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ += ["InputError", "ResultWarning"]
__dir__ = __all__.copy

# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Physics-informed plant models: load, train, roll out, linearise and run them in a loop."""

# ruff: noqa: F403
from . import control, errors, importing, loop, model, symbolic, training
from ._core import version as __version__
from .control import *
from .errors import *
from .importing import *
from .loop import *
from .model import *
from .symbolic import *
from .training import *

__all__ = ["__version__"]
__all__ += control.__all__
__all__ += errors.__all__
__all__ += importing.__all__
__all__ += loop.__all__
__all__ += model.__all__
__all__ += symbolic.__all__
__all__ += training.__all__

# A function of a model is also its method.
for _name in __all__:
    if next(iter(getattr(globals()[_name], "__annotations__", {})), None) == "model":
        setattr(model.Model, _name, globals()[_name])

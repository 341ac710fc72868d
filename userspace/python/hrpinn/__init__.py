# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Physics-informed plant models: load, train, roll out, linearise and run them in a loop."""

from ._core import version as __version__
from .errors import (
    BlowUpError,
    Error,
    InputError,
    Note,
    NotFoundError,
    OutOfMemoryError,
    RangeWarning,
    ResourceError,
)
from .model import Batch, Model, Variable, Verification, load, parse, unload

__all__ = [
    "Batch",
    "BlowUpError",
    "Error",
    "InputError",
    "Model",
    "NotFoundError",
    "Note",
    "OutOfMemoryError",
    "RangeWarning",
    "ResourceError",
    "Variable",
    "Verification",
    "__version__",
    "load",
    "parse",
    "unload",
]
